"""The one-sided limit on a model's parameter, and the cases in which there is none to quote."""

import math
from typing import Any

import numpy as np

from ..common.arrays import Floats
from ..physics.models.base import Limit
from .chain import autocorrelation_time
from .prior import Quantity

CONFIDENCE = 0.95

# An end of the prior is excluded if the likelihood there is below e^-2 of its peak: two sigma.
_EXCLUDED = math.exp(-2)
_BINS = 30
_SAMPLES_FOR_A_PEAK = 20


def one_sided_limit(series: Floats, quantity: Quantity, limit: Limit) -> dict[str, Any]:
    """The `limit` from `series[step, walker]`, or `no_limit` with the reason."""
    lower = limit.cdm_like == "high"
    ends, asked = (quantity.low, quantity.high), quantity.asked
    if ends[lower] != asked[lower]:
        return {
            "no_limit": f"the simulations cover {quantity.name} only to {ends[lower]:.3f}, short "
            f"of the prior's CDM-like end at {asked[lower]:g}. Add a CDM run to the design"
        }
    # Bins run towards the CDM-like end. The posterior over the prior is the marginal likelihood.
    edges, towards_cdm = np.linspace(*ends, _BINS + 1), slice(None, None, 1 if lower else -1)
    posterior = np.histogram(series, edges)[0][towards_cdm] / series.size
    prior = np.diff(quantity.cumulative(edges))[towards_cdm] + 1e-300
    one_sample = autocorrelation_time(series[:, :, None])[0] / series.size
    likelihood = posterior / prior
    peak = likelihood[posterior >= min(_SAMPLES_FOR_A_PEAK * one_sample, posterior.max())].max()
    if not _first_is_excluded(posterior, prior, peak, one_sample):
        return {
            "no_limit": f"the data do not constrain {quantity.name}: they allow "
            f"{ends[not lower]:.3f}, the end of its prior, so a limit would only restate the prior"
        }
    if likelihood[-1] == peak > math.e * likelihood[-2]:
        return {
            "no_limit": f"the posterior piles up at {quantity.name} = {ends[lower]:g}, the "
            "CDM-like end of its prior, so the data reject the whole range. Widen the prior"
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
            "prior_flat_in": ("log", "value", "inverse")[int(np.sign(quantity.tilt))],
            "cut_off_detected": _first_is_excluded(posterior[::-1], prior[::-1], peak, one_sample),
        }
    }


def _first_is_excluded(posterior: Floats, prior: Floats, peak: float, one_sample: float) -> bool:
    """Over the fewest bins that hold enough of the prior for an absence of samples to tell."""
    threshold = _EXCLUDED * peak * np.cumsum(prior)
    telling = np.flatnonzero(threshold > 4 * one_sample)
    return bool(len(telling) and np.cumsum(posterior)[telling[0]] < threshold[telling[0]])
