"""The thermal history of gas that keeps its overdensity (Hui & Gnedin 1997)."""

import math
from collections.abc import Mapping

import numpy as np

from ..common.arrays import Floats
from ..common.jit import jit
from .background import Cosmology
from .constants import GAS_HYDROGEN_FRACTION, PROTON_MASS
from .cooling import Exposure, energy_after, rate_table
from .heat import cumulative_heat
from .ionization import neutral_energy, temperature_of
from .treecool import UVTable

#: The slope of the temperature is taken between gas of mean density and of this overdensity.
_DENSE = 2.0
_STEP_IN_LOG_A = 0.004
_LEAST_TEMPERATURE_K = 100.0
_TRANSPARENT = -30.0
#: u0 is computed for these values of T0, and is close to a power law between them.
_TEMPERATURES_K = np.geomspace(500, 1e5, 5)


def one_zone_states(
    table: UVTable,
    cosmology: Cosmology,
    windows: Mapping[float, tuple[float, float]],
    *,
    heat_amplitude: Floats,
    heat_slope: Floats,
) -> Floats:
    """[pair, z, (T0, gamma_igm, u0)] for pairs of amplitude and slope, without any structure.

    `windows` holds the redshifts, from the highest, each with its window of u0.
    """
    edges = -np.log1p([table.z[-1], *windows])
    edges = np.union1d(edges, np.arange(edges[0], edges[-1], _STEP_IN_LOG_A))
    z = np.expm1(-(edges[1:] + edges[:-1]) / 2)
    hydrogen = cosmology.baryon_density(z) * GAS_HYDROGEN_FRACTION / PROTON_MASS
    seconds = np.diff(edges) / cosmology.hubble_rate(z)
    steps = np.column_stack([table.at(z), hydrogen, 1 + z, seconds, np.exp(-np.diff(edges))])
    outputs = np.searchsorted(edges, -np.log1p(list(windows))) - 1
    rates, floor = rate_table(), neutral_energy(_LEAST_TEMPERATURE_K)

    def boost(overdensity: float) -> Floats:
        return np.asarray(heat_amplitude * (overdensity / GAS_HYDROGEN_FRACTION) ** heat_slope)

    mean, dense = (
        _temperatures(rates, steps, boost(overdensity), overdensity, floor)[:, outputs]
        for overdensity in (1.0, _DENSE)
    )
    heat = [
        cumulative_heat(table, cosmology, window=w, temperature_k=_TEMPERATURES_K)
        for w in windows.values()
    ]
    log_heat = [np.interp(np.log(mean[:, 0]), np.log(_TEMPERATURES_K), np.log(h)) for h in heat]
    slope = 1 + np.log(dense / mean) / math.log(_DENSE)
    return np.stack([mean, slope, (boost(1.0) * np.exp(log_heat)).T], axis=-1)


@jit(fastmath=True)
def _temperatures(
    rates: Floats, steps: Floats, boosts: Floats, overdensity: float, floor: float
) -> Floats:
    """After each step, which is half of its expansion, all of its heating, and the other half."""
    temperatures = np.empty((len(boosts), len(steps)))
    for zone, boost in enumerate(boosts):
        energy, electrons = floor, 0.0
        for i, step in enumerate(steps):
            ionizing = (step[0], step[1], step[2])
            heating = (boost * step[3], boost * step[4], boost * step[5])
            gas = Exposure(overdensity * step[6], ionizing, heating, _TRANSPARENT, step[7])
            energy, electrons = energy_after(
                rates, energy * step[9], gas, electrons, step[8], floor
            )
            energy *= step[9]
            temperatures[zone, i] = temperature_of(energy, electrons)
    return temperatures
