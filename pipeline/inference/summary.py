"""What a chain says: the limit, the marginals and the goodness of fit."""

import math
from typing import Any

import numpy as np
from scipy.special import chdtrc

from ..common.arrays import Floats
from ..physics.models.base import Limit
from .chain import Chain, autocorrelation_time
from .posterior import Posterior
from .prior import Quantity
from .settings import SamplerSettings

CONFIDENCE = 0.95

# An end of the prior is excluded if the likelihood there is below e^-2 of its peak: two sigma.
_EXCLUDED = math.exp(-2)
_PRIOR_BINS = 20


def summarize(chain: Chain, posterior: Posterior, settings: SamplerSettings) -> dict[str, Any]:
    """The content of summary.json. `limit` is None, with `no_limit` saying why, unless it holds."""
    converged = chain.converged(settings)
    samples = chain.samples()
    summary: dict[str, Any] = {
        "converged": converged,
        "steps": chain.steps,
        "walkers": chain.points.shape[1],
        "autocorrelation_steps": chain.autocorrelation_steps,
        "effective_samples": chain.effective_samples,
        "model": posterior.model.name,
        "limit": None,
        "no_limit": None,
        "parameters": {},
        "fixed": {q.name: q.low for q in posterior.prior.quantities if q.low == q.high},
        "prior_cuts": _prior_cuts(posterior),
    }
    if not converged:
        summary["no_limit"] = (
            f"the chain has not converged: it has {chain.steps} steps and needs about "
            f"{chain.steps_needed(settings):.0f} or more. Raise sampler.max_steps to continue it"
        )
        return summary
    for quantity, column in zip(posterior.prior.sampled, samples.T, strict=True):
        summary["parameters"][quantity.name] = _marginal(quantity, column)
    summary["fit"] = _goodness_of_fit(chain, posterior)
    limit = posterior.model.limit
    if limit is None or limit.parameter not in chain.names:
        summary["no_limit"] = "the model has no free parameter to bound"
    else:
        quantity = posterior.prior.sampled[chain.names.index(limit.parameter)]
        series = chain.points[chain.burn_in :, :, chain.names.index(limit.parameter)]
        summary.update(one_sided_limit(series, quantity, limit))
    return summary


def one_sided_limit(series: Floats, quantity: Quantity, limit: Limit) -> dict[str, Any]:
    """The limit from `series[step, walker]`, or the reason that there is none."""
    lower = limit.cdm_like == "high"
    ends, asked = (quantity.low, quantity.high), quantity.asked
    if ends[lower] != asked[lower]:
        return {
            "no_limit": f"the simulations cover {quantity.name} only to {ends[lower]:.3f}, short "
            f"of the prior's CDM-like end at {asked[lower]:g}. Add a CDM run to the design"
        }
    edges = quantity.quantiles(np.linspace(0, 1, _PRIOR_BINS + 1))
    likelihood = np.histogram(series, edges)[0][:: 1 if lower else -1]
    if likelihood[0] > _EXCLUDED * likelihood.max():
        return {
            "no_limit": f"the data do not constrain {quantity.name}: they allow "
            f"{ends[not lower]:.3f}, the end of its prior, so a limit would only restate the prior"
        }
    tail = 1 - CONFIDENCE if lower else CONFIDENCE
    value = float(np.quantile(series, tail))
    # The error of the tail's probability, carried to the limit through the quantile function.
    correlation_time = autocorrelation_time((series < value)[:, :, None].astype(float))[0]
    spread = math.sqrt(tail * (1 - tail) * correlation_time / series.size)
    below, above = np.quantile(series, np.clip([tail - spread, tail + spread], 0, 1))
    return {
        "limit": {
            "parameter": quantity.name,
            "side": "lower" if lower else "upper",
            "confidence": CONFIDENCE,
            "value": value,
            "monte_carlo_error": float(above - below) / 2,
            "symbol": limit.symbol,
            "unit": limit.unit,
            "prior_range": list(ends),
            "prior_shape": "flat" if quantity.sigma == math.inf else "Gaussian times flat",
            "prior_flat_in": "log"
            if not quantity.tilt
            else "value"
            if quantity.tilt > 0
            else "inverse",
            "cut_off_detected": bool(likelihood[-1] < _EXCLUDED * likelihood.max()),
        }
    }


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


def _prior_cuts(posterior: Posterior) -> list[str]:
    """Where the training set, not the user, ends a prior that the user bounded."""
    cuts = [
        f"{quantity.name} {word} at {end:.5g}, not {asked:g}"
        for quantity in posterior.prior.sampled
        for word, end, asked in zip(
            ("starts", "ends"), (quantity.low, quantity.high), quantity.asked, strict=True
        )
        if end != asked and math.isfinite(asked)
    ]
    if posterior.check_shapes:
        cuts.append("the model keeps to the envelope of the simulated transfer functions")
    return cuts


def _goodness_of_fit(chain: Chain, posterior: Posterior) -> dict[str, Any]:
    """At the best sample. Only parameters that the data constrain take a degree of freedom."""
    likelihood, expand = posterior.likelihood, posterior.prior.expand
    best = chain.points.reshape(-1, len(chain.names))[chain.log_posterior.argmax()]
    values = expand(best[None])
    chi_squared = float(likelihood.chi_squared(values)[0])
    samples = chain.samples()
    some = expand(samples[:: -(-len(samples) // 2000)])
    # The Bayesian model dimensionality of Handley & Lemos (2019).
    fitted = 2 * likelihood.log_likelihood(some).var()
    freedom = len(likelihood.k) - min(float(fitted), len(chain.names))
    return {
        "chi_squared": chi_squared,
        "chi_squared_without_emulator_error": float(
            likelihood.chi_squared(values, emulator_error=False)[0]
        ),
        "emulator_error_term": float(np.median(likelihood.exploration(some))),
        "points": len(likelihood.k),
        "degrees_of_freedom": freedom,
        "p_value": float(chdtrc(freedom, chi_squared)) if freedom > 0 else None,
        "best_sample": dict(zip(chain.names, best.tolist(), strict=True)),
    }
