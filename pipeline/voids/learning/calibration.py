"""From an ensemble's output to error bars that hold, and to what the voids do not constrain."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ...common.arrays import Bools, Floats

#: A parameter is constrained if validation explains this much of its variance, and if chance
#: would give so high a correlation less often than this.
_LEAST_R2, _CHANCE = 0.1, 0.01
#: With this many simulations, how the variance changes between catalogues is half believed.
_HALF_BELIEVED = 100


@dataclass(frozen=True)
class Calibration:
    """For each parameter: how the ensemble's variance is corrected, and its R^2 in validation."""

    belief: float
    typical_variance: Floats
    factor: Floats
    r2: Floats
    constrained: Bools

    def sigma(self, outputs: Floats) -> Floats:
        """The error of the ensemble's mean, from [member, catalogue, 2, parameter]."""
        variance = _mixture_variance(outputs, self.belief, self.typical_variance)
        return self.factor * np.sqrt(variance)


def r_squared(truth: Floats, mean: Floats) -> Floats:
    r2: Floats = 1 - ((truth - mean) ** 2).mean(axis=0) / truth.var(axis=0)
    return r2


def calibrate(truth: Floats, held_out: Floats, outputs: Floats) -> Calibration:
    """From each simulation's mean by the member not trained on it, and all members' `outputs`.

    A small suite says little of which catalogues are the harder ones, so the variance is drawn
    towards its average. Its scale, estimated from n residuals, predicts the next one as Student's
    t does, whose variance is n / (n - 2) times larger.
    """
    freedom = max(len(truth) - 2, 1)
    belief = len(truth) / (len(truth) + _HALF_BELIEVED)
    typical = (outputs[:, :, 1] ** 2).mean(axis=(0, 1))
    pulls = (truth - held_out) ** 2 / _mixture_variance(outputs, belief, typical)
    covariance = ((truth - truth.mean(axis=0)) * held_out).mean(axis=0)
    t = stdtrit(freedom, 1 - _CHANCE)
    by_chance = t / np.sqrt(freedom + t**2) * truth.std(axis=0) * held_out.std(axis=0)
    r2 = r_squared(truth, held_out)
    constrained = (r2 > _LEAST_R2) & (covariance > by_chance)
    return Calibration(belief, typical, np.sqrt(pulls.sum(axis=0) / freedom), r2, constrained)


def _mixture_variance(outputs: Floats, belief: float, typical: Floats) -> Floats:
    means, sigmas = outputs[:, :, 0], outputs[:, :, 1]
    variance: Floats = (
        belief * (sigmas**2).mean(axis=0) + (1 - belief) * typical + means.var(axis=0)
    )
    return variance
