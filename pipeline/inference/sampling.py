"""Running emcee until the chain has converged."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol

import emcee
import numpy as np

from ..common.arrays import Floats
from ..common.errors import InputError
from ..common.progress import progress, tracked
from .chain import THINNING, Chain
from .moves import SubspaceMove, guided_move
from .prior import Prior, Quantity
from .settings import SamplerSettings

_STARTS_PER_WALKER = 50
_WARM_UP_STAGES = 3
_STAGE_STEPS = 250
_CHECKPOINT_S = 30
_GUIDED = 0.85


class Target(Protocol):
    @property
    def prior(self) -> Prior: ...

    def log_density(self, points: Floats) -> Floats: ...

    def scatter(self, count: int, rng: np.random.Generator) -> Floats: ...


def sample(
    target: Target,
    settings: SamplerSettings,
    *,
    resume: Chain | None = None,
    checkpoint: Callable[[Chain], None] = lambda chain: None,
) -> Chain:
    """A chain that has converged or has reached `max_steps`.

    The chain grows in legs, each seeded by its first step, and a leg's length and guide follow
    from the chain so far. So a resumed chain equals one that was never stopped.
    """
    sampled = target.prior.sampled

    def leg(start: Floats, past: Floats | None, steps: int, *seed: int) -> tuple[Floats, Floats]:
        guide = None if past is None else past[len(past) // 2 :]
        return walk(target, start, steps, [settings.seed, *seed], guide=guide)

    chain = resume
    if chain is None:
        walkers = max(settings.walkers, 4 * len(sampled))
        rng = np.random.default_rng(settings.seed)
        start, past = _best_of_prior(target, walkers, rng), None
        for stage in tracked(range(_WARM_UP_STAGES), "Warm-up stages"):
            past, density = leg(start, past, _STAGE_STEPS, 0, stage)
            start = _without_stragglers(past, density, rng)
        names = tuple(quantity.name for quantity in sampled)
        chain = Chain(names, *leg(start, past, min(4 * _STAGE_STEPS, settings.max_steps), 1, 0))
    saved = time.monotonic()
    with progress("Sampling") as advance:
        while not chain.converged(settings) and chain.steps < settings.max_steps:
            if time.monotonic() - saved > _CHECKPOINT_S:
                checkpoint(chain)
                saved = time.monotonic()
            needed = chain.steps_needed(settings)
            advance(chain.steps, needed, f"{chain.steps} steps of about {needed:.0f}")
            steps = min(max(needed - chain.steps, chain.steps / 10), chain.steps / 2, 5000)
            steps = min(int(steps) + 1, settings.max_steps - chain.steps)
            points, density = leg(chain.points[-1], chain.points, steps, 1, chain.steps)
            chain = Chain(
                chain.names,
                np.vstack([chain.points, points]),
                np.vstack([chain.log_posterior, density]),
            )
    checkpoint(chain)
    return chain


def walk(
    target: Target, start: Floats, steps: int, seed: Sequence[int], *, guide: Floats | None = None
) -> tuple[Floats, Floats]:
    """The kept steps of walkers from `start`, and their log densities.

    `guide` holds earlier samples, from whose shape most steps are then drawn.
    """
    groups = _groups(target.prior.sampled)
    moves = [(SubspaceMove(groups), 1 - _GUIDED)]
    if guide is not None:
        moves.append((guided_move(groups, guide.reshape(-1, start.shape[1])), _GUIDED))
    sampler = emcee.EnsembleSampler(*start.shape, target.log_density, moves=moves, vectorize=True)
    state = emcee.State(start, random_state=np.random.RandomState(seed).get_state())
    sampler.run_mcmc(state, -(-steps // THINNING), thin_by=THINNING)
    return sampler.get_chain(), sampler.get_log_prob()


def _groups(sampled: Sequence[Quantity]) -> Floats:
    """All parameters, then those that redshifts share, then those of each redshift."""
    shared = np.array([each.z is None for each in sampled])
    groups = [np.ones(len(sampled), dtype=bool), shared]
    for z in sorted({each.z for each in sampled if each.z is not None}):
        groups.append(np.array([each.z == z for each in sampled]))
    return np.array([group for group in groups if group.any()], dtype=float)


def _best_of_prior(target: Target, walkers: int, rng: np.random.Generator) -> Floats:
    points = target.scatter(_STARTS_PER_WALKER * walkers, rng)
    if len(points) < walkers:
        raise InputError(
            f"The simulations cover only {len(points) / (_STARTS_PER_WALKER * walkers):.1%} of the "
            "model's prior. Narrow the priors of its parameters."
        )
    return points[np.argsort(-target.log_density(points))[:walkers]]


def _without_stragglers(points: Floats, density: Floats, rng: np.random.Generator) -> Floats:
    """The last step, with walkers that are trapped far below the rest moved to where others were.

    This is the rule of Vrugt et al. (2009). It breaks detailed balance, so serves only to warm up.
    """
    half = len(points) // 2
    level = density[half:].mean(axis=0)
    lower, upper = np.quantile(level, [0.25, 0.75])
    trapped = level < lower - 2 * (upper - lower) - 1
    start = points[-1].copy()
    start[trapped] = points[half, rng.choice(np.flatnonzero(~trapped), trapped.sum(), False)]
    return np.asarray(start)
