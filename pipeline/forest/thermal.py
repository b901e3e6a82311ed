"""The temperature-density relation T = T0 Delta^(gamma - 1), fitted from running sums."""

import math
from dataclasses import dataclass

import numpy as np

from ..common.arrays import Floats, Singles
from ..common.errors import InputError
from ..common.jit import jit
from ..simulation.snapshot import CRITICAL_DENSITY, Snapshot
from .gas import Gas

MAX_OVERDENSITY = 10.0
MAX_TEMPERATURE_K = 1e5


@dataclass(frozen=True)
class ThermalState:
    """The fit, and the counts of the particles that have no logarithm to fit."""

    T0: float
    gamma_igm: float
    zero_temperature: int
    zero_density: int


def thermal_sums(gas: Gas, snapshot: Snapshot) -> Floats:
    """What one chunk adds to the fit. The sums of several chunks add."""
    log_mean = math.log(snapshot.header.cosmology.omega_b * CRITICAL_DENSITY)
    with np.errstate(divide="ignore"):
        return _sums(np.log(gas.density), np.log(gas.temperature), log_mean)


def thermal_state(sums: Floats, snapshot: Snapshot) -> ThermalState:
    """Unweighted least squares of log T on log overdensity, over the diffuse gas."""
    count, x, y, xx, xy, zero_temperature, zero_density = sums
    spread = count * xx - x * x
    if not spread > 1e-10 * count * max(count, xx):
        raise InputError(
            f"In {snapshot.path}, the {count:.0f} gas particles below overdensity "
            f"{MAX_OVERDENSITY:g} and {MAX_TEMPERATURE_K:g} K span no range of density, so T0 "
            "cannot be fitted. Check the units in its header."
        )
    slope = float((count * xy - x * y) / spread)
    intercept = (y - slope * x) / count
    return ThermalState(math.exp(intercept), 1 + slope, int(zero_temperature), int(zero_density))


@jit(fastmath={"reassoc", "contract"})
def _sums(log_density: Singles, log_temperature: Singles, log_mean: float) -> Floats:
    count = sx = sy = sxx = sxy = zero_temperature = zero_density = 0.0
    for i in range(len(log_density)):
        x, y = log_density[i] - log_mean, np.float64(log_temperature[i])
        zero_density += x == -np.inf
        zero_temperature += y == -np.inf
        diffuse = (x > -np.inf) & (x < math.log(MAX_OVERDENSITY))
        fitted = diffuse & (y > -np.inf) & (y < math.log(MAX_TEMPERATURE_K))
        x, y = (x if fitted else 0.0), (y if fitted else np.float64(0.0))
        count += fitted
        sx += x
        sy += y
        sxx += x * x
        sxy += x * y
    return np.array((count, sx, sy, sxx, sxy, zero_temperature, zero_density))
