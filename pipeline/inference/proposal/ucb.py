"""The paper's rule for the next simulations: batched GP-UCB with a random displacement."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from ...common.arrays import Floats
from ...common.errors import DarkforestError
from ..posterior import Posterior
from ..settings import ProposalSettings
from .design import Design, Proposal
from .inverse import InverseMap

_CANDIDATE_STARTS = 500
_STARTS_WANTED = 2
_STARTS_TRIED = 12
# In posterior standard deviations: the step of the gradient, and the margin kept from any wall.
_STEP = 1e-3
_MARGIN = 0.05
_DISPLACEMENTS = 2000
_DISPLACEMENT_ATTEMPTS = 100


def propose_batch(
    posterior: Posterior,
    samples: Floats,
    design: Design,
    settings: ProposalSettings,
    *,
    size: int,
    rng: np.random.Generator,
) -> list[Proposal]:
    """Each member sees the emulator's errors as they will be once the earlier ones have run."""
    names = [quantity.name for quantity in posterior.prior.sampled]
    inverse, spread = InverseMap(posterior, design), samples.std(axis=0)
    pending, batch = posterior, []
    for _ in range(size):
        starts = samples[rng.choice(len(samples), _CANDIDATE_STARTS)]
        acquisition = Acquisition(posterior, pending, settings.exploration_weight, spread)
        optimum = acquisition.maximum(starts)
        target = _displaced(optimum, settings.displacement_sigma * spread, posterior, inverse, rng)
        values = posterior.prior.expand(target[None])
        inputs = inverse.inputs(target[None])[0]
        batch.append(
            Proposal(
                inputs={name: float(column[0]) for name, column in inputs.items()},
                target=_without_tau0(names, target),
                exploration=float(acquisition.exploration(values)[0]),
            )
        )
        pending = replace(pending, likelihood=pending.likelihood.with_pending(values[0]))
    return batch


@dataclass(frozen=True, eq=False)
class Acquisition:
    """A = ln posterior + weight sigma^T C^-1 sigma, with sigma from the `pending` emulator."""

    posterior: Posterior
    pending: Posterior
    weight: float
    spread: Floats
    stiffness: float = 2e3

    def exploration(self, values: Floats) -> Floats:
        return self.weight * self.pending.likelihood.exploration(values)

    def __call__(self, points: Floats) -> Floats:
        """Continued smoothly past the walls of the prior, with a penalty that keeps off them."""
        prior = self.posterior.prior
        values = prior.expand(points)
        scale = np.zeros(len(prior.quantities))
        scale[prior.free] = self.spread
        for law in prior.power_laws:
            scale[law.target] = scale[law.first]
        excess = prior.excess(values)
        width = np.linalg.norm(prior.inequalities[0] * scale, axis=1)
        overlap = np.maximum(excess[:, width > 0] / width[width > 0] + _MARGIN, 0)
        density = prior.log_density(values) + self.posterior.likelihood.log_likelihood(values)
        walls = self.stiffness * (overlap**2).sum(axis=1)
        return np.asarray(density + self.exploration(values) - walls)

    def maximum(self, starts: Floats) -> Floats:
        """By truncated Newton from the best starts. A failed search is never used."""
        found = []
        for start in starts[np.argsort(-self(starts))[:_STARTS_TRIED]]:
            # A steep exploration term pushes through soft walls, so they are hardened in turn.
            for hardening in (1, 1e2, 1e4, 1e6):
                start, result = replace(self, stiffness=hardening * self.stiffness)._climb(start)
                if inside := self.posterior.allows(start[None])[0]:
                    break
            if inside and result.success:
                found.append((result.fun, start))
            if len(found) == _STARTS_WANTED:
                break
        if not found:
            raise DarkforestError(
                f"No search for the acquisition's maximum converged inside the prior (the last: "
                f"{result.message}). Try another propose.seed."
            )
        return np.asarray(min(found, key=lambda pair: pair[0])[1])

    def _climb(self, start: Floats) -> tuple[Floats, OptimizeResult]:
        ranges = np.array([[each.low, each.high] for each in self.posterior.prior.sampled])
        bounds = ((ranges.T - start) / self.spread).T + np.array([2 * _STEP, -2 * _STEP])
        zeros, axes = np.zeros(len(start)), np.eye(len(start))
        steps = _STEP * np.vstack([zeros, axes, -axes])

        def descent(scaled: Floats) -> tuple[float, Floats]:
            value = -self(start + (scaled + steps) * self.spread)
            ahead, behind = value[1:].reshape(2, -1)
            return value[0], (ahead - behind) / (2 * _STEP)

        # Given a scale and no offset, SciPy's TNC reads uninitialised memory.
        options = {"maxfun": 3000, "ftol": 1e-2, "scale": zeros + 1, "offset": zeros}
        first = zeros.clip(*bounds.T)
        result = minimize(descent, first, jac=True, method="TNC", bounds=bounds, options=options)
        return start + result.x * self.spread, result


def _displaced(
    optimum: Floats,
    widths: Floats,
    posterior: Posterior,
    inverse: InverseMap,
    rng: np.random.Generator,
) -> Floats:
    """A Gaussian draw, repeated until it lies in the prior and its inputs lie in their ranges."""
    varied = np.array([quantity.parameter != "tau0" for quantity in posterior.prior.sampled])
    allowed = optimum[None]
    for _ in range(_DISPLACEMENT_ATTEMPTS):
        points = optimum + varied * widths * rng.standard_normal((_DISPLACEMENTS, len(optimum)))
        if (inside := posterior.allows(points)).any():
            allowed = points[inside]
            runnable = inverse.inputs(allowed)[1]
            if runnable.any():
                return np.asarray(allowed[runnable.argmax()])
    if len(allowed) == 1 and inverse.inputs(allowed)[1].all():
        raise DarkforestError(
            "No displaced point stays within the prior. Lower propose.displacement_sigma."
        )
    raise inverse.refusal(allowed)


def _without_tau0(names: list[str], point: Floats) -> dict[str, float]:
    """Rescaling gives every tau0 from any run, so it is maximised over and then dropped."""
    named = zip(names, point.tolist(), strict=True)
    return {name: value for name, value in named if not name.startswith("tau0_")}
