"""From an ensemble's output to error bars that hold, and to what the voids do not constrain."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from ...common.arrays import Bools, Floats

#: A parameter is constrained if validation explains this much of its variance, and if chance
#: would give so high a correlation less often than this.
_LEAST_R2, _CHANCE = 0.1, 0.01


@dataclass(frozen=True)
class Calibration:
    """For each parameter, the factor on the ensemble's error, and its R^2 in validation."""

    factor: Floats
    r2: Floats
    constrained: Bools


def combined(outputs: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean and standard deviation of the members' mixture, and the spread of their means."""
    means, sigmas = outputs[:, :, 0], outputs[:, :, 1]
    spread = means.std(axis=0)
    return means.mean(axis=0), np.sqrt((sigmas**2).mean(axis=0) + spread**2), spread


def r_squared(truth: Floats, mean: Floats) -> Floats:
    r2: Floats = 1 - ((truth - mean) ** 2).mean(axis=0) / truth.var(axis=0)
    return r2


def calibrate(truth: Floats, held_out: Floats, sigma: Floats) -> Calibration:
    """From predictions of simulations that were not trained on, and the errors claimed for them.

    A variance estimated from n residuals predicts the next one as Student's t does, whose variance
    is n / (n - 2) times larger.
    """
    freedom = max(len(truth) - 2, 1)
    factor = np.sqrt((((truth - held_out) / sigma) ** 2).sum(axis=0) / freedom)
    covariance = ((truth - truth.mean(axis=0)) * held_out).mean(axis=0)
    t = stdtrit(freedom, 1 - _CHANCE)
    by_chance = t / np.sqrt(freedom + t**2) * truth.std(axis=0) * held_out.std(axis=0)
    r2 = r_squared(truth, held_out)
    return Calibration(factor, r2, (r2 > _LEAST_R2) & (covariance > by_chance))
