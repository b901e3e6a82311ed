"""What is measured from one snapshot."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import chebyshev
from numpy.typing import ArrayLike

from ..common.arrays import Floats
from ..common.errors import InputError

_ROUNDING = 1e-9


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
        grid = tau0_grid(low, high)
        if grid.shape != self.tau0.shape or not np.allclose(grid, self.tau0):
            raise InputError(
                f"The power was measured only at tau0 = {self.tau0.tolist()}, too few to "
                "interpolate. Measure it on the default grid, or at the values that you need."
            )
        nodes, points = (2 * np.log(t / low) / math.log(high / low) - 1 for t in (grid, wanted))
        series = chebyshev.chebfit(nodes, np.log(self.p1d), len(nodes) - 1)
        return np.asarray(np.exp(chebyshev.chebval(points, series).T))


def tau0_grid(low: float, high: float) -> Floats:
    """Chebyshev points in log tau0, enough to interpolate log P to well within 1e-4."""
    span = math.log(high / low)
    count = 4 + math.ceil(8 * span)
    grid = low * np.exp(span * (1 - np.cos(np.linspace(0, np.pi, count))) / 2)
    grid[-1] = high
    return np.asarray(grid)
