"""The part of a report on the training runs."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..campaign.campaign import Campaign
from ..campaign.side_runs import mock_run
from ..campaign.survey import Survey
from ..common.arrays import Floats
from ..inference.theory import has_transfer
from ..physics.parameters import TRANSFER
from .page import Block, Note, Plate, Section
from .results import Result
from .run_figures import MOCK, design_figure, history_figure, hull_figure, transfer_figure
from .runs import Runs, training_runs

_MOST_INPUTS = 11


def simulation_section(campaign: Campaign, survey: Survey, result: Result | None) -> Section:
    """`result` is the steering analysis's, to lay over the runs."""
    if (runs := training_runs(campaign, survey)) is None:
        return Section("Simulations", [Note("There is no design to show.", warning=True)])
    return Section("Simulations", [*_inputs(runs, survey, result), *_thermal(runs, result)])


def design_plate(runs: Runs, remark: str = "") -> Iterator[Plate]:
    """None if no input varies."""
    caption = f"The {len(runs.round)} training runs.{remark}"
    caption += " Open points have not finished." * (not runs.done.all())
    if hidden := runs.varied[_MOST_INPUTS:]:
        caption += f" There is no room for {', '.join(hidden)}."
    if names := runs.varied[:_MOST_INPUTS]:
        yield Plate("design", "The design", caption, partial(design_figure, runs, names))


def _inputs(runs: Runs, survey: Survey, result: Result | None) -> Iterator[Block]:
    count, waiting = len(runs.round), not runs.done.all()
    if has_transfer(list(runs.inputs)):
        caption = f"Of the {count} training runs." + " Dotted ones have not finished." * waiting
        draw = partial(transfer_figure, runs, _marked_shapes(result) if result else {})
        yield Plate("transfer", "Transfer functions", caption, draw)
    else:
        yield Note("The table has no alpha, beta and gamma, so no transfer functions.")
    at = f" The table's parameters are those at z = {runs.z[0]:g}." * bool(survey.imported)
    yield from design_plate(runs, at)


def _thermal(runs: Runs, result: Result | None) -> Iterator[Block]:
    if not runs.thermal:
        yield Note("The table has no T0, gamma_igm or u0, so no thermal histories.")
        return
    if not runs.done.any():
        yield Note("No run has been measured, so there are no thermal histories.", warning=True)
        return
    sampled = result and any(name.startswith("T0_z") for name in result.summary["parameters"])
    overlay = ""
    if result and sampled:
        overlay = f" In orange, 68% and 95% of the posterior of `{result.name}`."
        overlay += " Stars mark the truth." * bool(result.summary["truth"])
    caption = f"Of each finished run, at its snapshots.{overlay}"
    yield Plate("thermal", "Thermal histories", caption, partial(history_figure, runs, result))
    if runs.thermal.keys() >= {"T0", "u0"}:
        caption = "The dotted line is the hull of all finished runs."
        caption += " The sampler keeps to the shaded one, of those within the priors." * bool(
            sampled
        )
        draw = partial(hull_figure, runs, result)
        yield Plate("hull", "The (T0, u0) hull", caption + overlay, draw)


def _marked_shapes(result: Result) -> dict[str, Floats]:
    """The model at its limit, with all else at the best sample; and the mock."""
    marked, prior = {}, result.posterior.prior
    if limit := result.summary["limit"]:
        point = result.summary["fit"]["best_sample"] | {limit["parameter"]: limit["value"]}
        values = prior.expand(np.array([[point[each.name] for each in prior.sampled]]))
        marked["At the 95% limit"] = result.posterior.likelihood.theory.shape(values)[0]
    for mock in [each.mock for each in result.analyst.settings.data if each.mock][:1]:
        run = result.survey.side_runs[mock_run(result.campaign.config, result.name, mock).key]
        marked[MOCK] = np.array([run.planned.parameters[name] for name in TRANSFER])
    return marked
