"""Corrections to the emulator from runs at other resolutions, box sizes and seeds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..common.arrays import Floats
from ..common.errors import InputError
from ..emulator.table import REDSHIFT_TOLERANCE

_ROUNDING = 1e-4


@dataclass(frozen=True, eq=False)
class Spectrum:
    """The flux power of one run at one redshift, with k in s/km."""

    z: float
    k: Floats
    p1d: Floats


Run = Sequence[Spectrum]


@dataclass(frozen=True, eq=False)
class Calibration:
    """Runs that repeat others with one numerical choice changed.

    Each entry of `corrections` is one such choice, as pairs of (training-like run, better run).
    The mean ratio of its pairs corrects the emulator. Its error is the scatter between the pairs,
    plus `residual` times the correction for what the better runs have yet to converge.
    `realisations` differ only in their seed, and give the sample variance of one box.
    """

    corrections: Sequence[Sequence[tuple[Run, Run]]] = ()
    realisations: Sequence[Run] = ()
    residual: float = 0.5

    def at(self, z: Floats, k: Floats) -> tuple[Floats, Floats]:
        """The factor for each point, and the covariance of its logarithm."""
        log_factor, covariance = np.zeros(len(k)), np.zeros((len(k), len(k)))
        for pairs in self.corrections:
            ratios = np.array([_log_power(b, z, k) - _log_power(a, z, k) for a, b in pairs])
            mean = ratios.mean(axis=0)
            log_factor += mean
            covariance += _scatter(ratios) + self.residual**2 * np.outer(mean, mean)
        if self.realisations:
            covariance += _scatter(np.array([_log_power(run, z, k) for run in self.realisations]))
        return np.exp(log_factor), covariance


def _scatter(rows: Floats) -> Floats:
    offsets = rows - rows.mean(axis=0)
    return np.asarray(offsets.T @ offsets / max(len(rows) - 1, 1))


def _log_power(run: Run, z: Floats, k: Floats) -> Floats:
    values = np.full(len(k), np.nan)
    for spectrum in run:
        here = abs(z - spectrum.z) < REDSHIFT_TOLERANCE
        here &= (k >= spectrum.k[0] * (1 - _ROUNDING)) & (k <= spectrum.k[-1] * (1 + _ROUNDING))
        values[here] = np.interp(np.log(k[here]), np.log(spectrum.k), np.log(spectrum.p1d))
    for missed in np.flatnonzero(np.isnan(values))[:1]:
        raise InputError(
            f"A calibration run does not reach k = {k[missed]:.4g} s/km at z = {z[missed]:g}. "
            "Cut the data, or give that run a box and modes that do."
        )
    return values
