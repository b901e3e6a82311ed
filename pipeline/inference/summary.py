"""What a chain says: the limit, the marginals and the goodness of fit."""

import math
from typing import Any

import numpy as np
from scipy.special import chdtrc

from ..common.arrays import Floats
from .chain import Chain
from .limit import CONFIDENCE, one_sided_limit
from .posterior import Posterior
from .prior import Quantity
from .settings import SamplerSettings

# The posterior meets a wall if this share of it lies within so many standard deviations of it.
_SHARE_AT_WALL, _NEAR_WALL = 0.025, 0.1


def summarize(
    chain: Chain | None, posterior: Posterior, settings: SamplerSettings
) -> dict[str, Any]:
    """The content of summary.json. `limit` is None, with `no_limit` saying why, unless it holds.

    With every parameter fixed there is no chain, and only the fit to report.
    """
    summary: dict[str, Any] = {
        "converged": chain is None or chain.converged(settings),
        "model": posterior.model.name,
        "limit": None,
        "no_limit": "every parameter is fixed",
        "parameters": {},
        "fixed": {q.name: q.low for q in posterior.prior.quantities if q.low == q.high},
        "prior_cuts": [],
    }
    if chain is None:
        return summary | {"fit": _goodness_of_fit(np.empty(0), np.empty((1, 0)), posterior)}
    summary |= {
        "steps": chain.steps,
        "walkers": chain.points.shape[1],
        "autocorrelation_steps": chain.autocorrelation_steps,
        "effective_samples": chain.effective_samples,
    }
    if not summary["converged"]:
        return summary | {"no_limit": _unconverged(chain, settings)}
    samples = chain.samples()
    some = samples[:: -(-len(samples) // 2000)]
    best = chain.points.reshape(-1, len(chain.names))[chain.log_posterior.argmax()]
    marginals = zip(posterior.prior.sampled, samples.T, strict=True)
    return summary | {
        "parameters": {each.name: _marginal(each, column) for each, column in marginals},
        "prior_cuts": _prior_cuts(posterior, some),
        "fit": _goodness_of_fit(best, some, posterior),
        "no_limit": None,
        **_limit(chain, some, posterior),
    }


def _unconverged(chain: Chain, settings: SamplerSettings) -> str:
    reason = (
        f"the chain has not converged: it has {chain.steps} steps and needs about "
        f"{chain.steps_needed(settings):.0f} or more. Raise sampler.max_steps to continue it"
    )
    if chain.steps > 5000 and chain.autocorrelation_steps > chain.steps / 5:
        reason += (
            ". Its walkers seem stuck in separate modes, as when the model cannot fit the data"
        )
    return reason


def _limit(chain: Chain, some: Floats, posterior: Posterior) -> dict[str, Any]:
    if (limit := posterior.model.limit) is None:
        return {"no_limit": f"the {posterior.model.name} model defines none"}
    if limit.parameter not in chain.names:
        return {"no_limit": f"{limit.parameter} is fixed"}
    column = chain.names.index(limit.parameter)
    quantity, coldest = posterior.prior.sampled[column], some.copy()
    coldest[:, column] = quantity.high if limit.cdm_like == "high" else quantity.low
    if posterior.check_shapes and posterior.allows(coldest).mean() < CONFIDENCE:
        return {
            "no_limit": f"the simulations do not cover the CDM-like end of {quantity.name}. "
            "Add a CDM run to the design"
        }
    return one_sided_limit(chain.points[chain.burn_in :, :, column], quantity, limit)


def _marginal(quantity: Quantity, samples: Floats) -> dict[str, Any]:
    levels = np.array([0.025, 0.16, 0.5, 0.84, 0.975])
    found, prior = np.quantile(samples, levels).tolist(), quantity.quantiles(levels).tolist()
    return {
        "mean": float(samples.mean()),
        "std": float(samples.std()),
        "median": found[2],
        "interval_68": [found[1], found[3]],
        "interval_95": [found[0], found[4]],
        "prior_range": [quantity.low, quantity.high],
        "prior_interval_95": [prior[0], prior[4]],
    }


def _prior_cuts(posterior: Posterior, some: Floats) -> list[str]:
    """Where the training set, not the user, ends the prior short of a limit or in the posterior."""
    prior, cuts, pressed = posterior.prior, [], []
    values = prior.expand(some)
    for quantity, column in zip(prior.sampled, some.T, strict=True):
        ends = (quantity.low, quantity.high)
        for word, end, asked in zip(("starts", "ends"), ends, quantity.asked, strict=True):
            if end != asked and math.isfinite(asked):
                cuts.append(f"{quantity.name} {word} at {end:.5g}, not {asked:g}")
            elif end != asked and _meets_wall(abs(column - end)):
                pressed.append(quantity.name)
    for normal, offset in zip(prior.normals, prior.offsets, strict=True):
        involved = [prior.quantities[i] for i in np.flatnonzero(normal)]
        is_hull = len({each.parameter for each in involved}) > 1
        if is_hull and _meets_wall(offset - values @ normal):
            pressed.append(f"the hull of {' and '.join(each.name for each in involved)}")
    if pressed:
        cuts.append(f"the posterior reaches its edge in {', '.join(dict.fromkeys(pressed))}")
    if posterior.check_shapes:
        cuts.append("the model keeps to the envelope of the simulated transfer functions")
    return cuts


def _meets_wall(distances: Floats) -> bool:
    return bool(np.mean(distances < _NEAR_WALL * distances.std()) > _SHARE_AT_WALL)


def _goodness_of_fit(best: Floats, some: Floats, posterior: Posterior) -> dict[str, Any]:
    """At the best sample. Only parameters that the data constrain take a degree of freedom."""
    likelihood, prior = posterior.likelihood, posterior.prior
    values, spread = prior.expand(best[None]), prior.expand(some)
    chi_squared = float(likelihood.chi_squared(values)[0])
    # The Bayesian model dimensionality of Handley & Lemos (2019).
    fitted = 2 * float(likelihood.log_likelihood(spread).var())
    freedom = len(likelihood.k) - min(fitted, len(best))
    terms = likelihood.exploration_by_redshift(spread)
    scatter = terms * likelihood.theory.scatter_share(spread)
    return {
        "chi_squared": chi_squared,
        "chi_squared_without_emulator_error": float(
            likelihood.chi_squared(values, emulator_error=False)[0]
        ),
        "emulator_error_term": float(np.median((terms - scatter).sum(axis=1))),
        "scatter_term": float(np.median(scatter.sum(axis=1))),
        "points": len(likelihood.k),
        "degrees_of_freedom": freedom,
        "p_value": float(chdtrc(freedom, chi_squared)) if freedom > 0 else None,
        "best_sample": {
            q.name: value for q, value in zip(prior.sampled, best.tolist(), strict=True)
        },
    }
