"""What follows a round: the verdict, and the next batch unless it has converged."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from ...common.arrays import Floats
from ..posterior import Posterior
from ..settings import ProposalSettings
from .convergence import verdict
from .design import Design
from .planner import Planner
from .ucb import propose_batch


def decide(
    posterior: Posterior,
    samples: Floats,
    design: Design,
    settings: ProposalSettings,
    *,
    summaries: Sequence[Mapping[str, Any]],
    runs: Sequence[int],
    size: int,
    rng: np.random.Generator,
) -> dict[str, Any]:
    """The verdict on the last `summaries`, from training sets of so many `runs`, and a `batch`.

    The paper's rule never leaves the training set's region. So once both of its locks are open,
    the default rule looks at the edges, and moves any that the posterior presses on.
    """
    judged = partial(verdict, summaries, tolerances=settings.convergence, runs=runs)
    planning = partial(Planner, posterior, samples, design, settings.convergence, rng)
    if settings.rule == "paper":
        batch = propose_batch(posterior, samples, design, settings, size=size, rng=rng)
        exploration = max(member.exploration for member in batch)
        judgement = judged(exploration, edges={})
        if judgement["converged"] and (edges := (planner := planning()).movable_edges()):
            judgement, batch = judged(exploration, edges=edges), planner.batch(size)
    else:
        planner = planning()
        judgement = judged(planner.exploration, edges=planner.movable_edges())
        judgement["thermal_errors"], batch = planner.forward.errors, planner.batch(size)
    return judgement | {"batch": [asdict(member) for member in batch]}
