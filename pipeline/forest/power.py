"""What is measured from one snapshot."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from ..common.arrays import Floats
from ..common.errors import InputError

#: The sizes of tau0 grid that are tried, until one interpolates to the tolerance.
GRID_SIZES = (9, 17, 33, 65)
INTERPOLATION_TOLERANCE = 1e-4

_ROUNDING = 1e-9
_NO_POWER = 1e-13


@dataclass(frozen=True)
class FluxPower:
    """Flux statistics at each tau0, and the thermal state of the gas.

    `p1d[tau0, k]` and its sampling error `p1d_error` are in km/s, corrected for the pixel window.
    `flux_pdf[tau0, bin]` is a density over equal bins of flux from 0 to 1. `tau_scale[tau0]` is the
    factor applied to the optical depths. The two counts are of gas particles.
    """

    z: float
    T0: float
    gamma_igm: float
    mean_flux_raw: float
    tau0: Floats
    tau_scale: Floats
    k_h_mpc: Floats
    k_s_km: Floats
    p1d: Floats
    p1d_error: Floats
    flux_pdf: Floats
    code_version: str
    sightlines: int
    zero_temperature: int
    zero_density: int

    def at(self, tau0: ArrayLike) -> Floats:
        """`p1d[len(tau0), k]`: anywhere within a `tau0_grid`, or else at the measured values."""
        wanted = np.atleast_1d(np.asarray(tau0, np.float64))
        low, high = self.tau0.min(), self.tau0.max()
        outside = wanted[~((wanted >= low - _ROUNDING) & (wanted <= high + _ROUNDING))]
        if len(outside):
            raise InputError(
                f"tau0 = {outside[0]:g} is outside the measured range [{low:g}, {high:g}]. "
                "Widen tau0_range and measure the spectra again."
            )
        distance = np.abs(wanted[:, None] - self.tau0)
        if np.all(distance.min(axis=1) <= _ROUNDING):
            return np.asarray(self.p1d[distance.argmin(axis=1)])
        count = len(self.tau0)
        if count < GRID_SIZES[0] or not np.allclose(self.tau0, tau0_grid(low, high, count)):
            raise InputError(
                f"The power was measured only at tau0 = {self.tau0.tolist()}, which is no grid "
                "to interpolate on. Measure it on the default grid, or at the values you need."
            )
        points = 2 * np.log(wanted / low) / math.log(high / low) - 1
        return np.asarray(np.exp(chebyshev.chebval(points, _series(self.p1d)).T))


def tau0_grid(low: float, high: float, count: int = GRID_SIZES[0]) -> Floats:
    """Chebyshev points in log tau0, on which a polynomial interpolates log P best."""
    grid = low * (high / low) ** ((1 + chebyshev.chebpts2(count)) / 2)
    grid[-1] = high
    return np.asarray(grid)


def interpolation_error(p1d: Floats) -> float:
    """A generous estimate of the relative error of `at`, from the power on a `tau0_grid`.

    Modes that hold only rounding error, as in a tiled box, do not count.
    """
    real = np.all(p1d > _NO_POWER * p1d.max(), axis=0)
    return 3 * float(np.abs(_series(p1d[:, real])[-2:]).max(initial=0))


def _series(p1d: Floats) -> Floats:
    logs = np.log(np.maximum(p1d, np.finfo(float).tiny))
    return np.asarray(chebyshev.chebfit(chebyshev.chebpts2(len(p1d)), logs, len(p1d) - 1))
