"""Heating, cooling and ionization of the gas particles under the UV table."""

import math
from typing import NamedTuple

import numpy as np

from ...common.arrays import Floats, Ints
from ...common.jit import jit
from ...common.workers import Workers
from ...physics.constants import GAS_HYDROGEN_FRACTION, KM, KPC, PROTON_MASS
from ...physics.cooling import Exposure, energy_after, rate_table
from ...physics.ionization import equilibrium, neutral_energy, shielding_density
from ..snapshot import CRITICAL_DENSITY
from .model import GasModel, Model
from .particles import Gas

#: The spacing in ln a of the rows of the history.
_ROW_STEP = 2e-4

#: A time step is cut where the log of any rate has moved by this much.
_RATE_CHANGE = 0.25

#: Expansion counts as a change of this much per ln a, so that no piece is long.
_LEAST_PACE = 4.5

#: Photoionization (1/s) and heating (erg/s) below which a rate's changes do not matter.
_FAINT = np.repeat([1e-17, 1e-27], 3)

# Columns of the history after the six rates.
_LOG_SHIELDING, _ONE_PLUS_Z, _SECONDS, _PIECE_END = 6, 7, 8, 9


class Thermal(NamedTuple):
    """All that the gas is exposed to. `hydrogen` is the mean n_H today; `floor` is in erg/g."""

    table: Floats
    history: Floats
    log_a_start: float
    mean_density: float
    hydrogen: float
    heat_amplitude: float
    heat_slope: float
    log_heat_threshold: float
    floor: float


def make_thermal(model: Model, gas: GasModel) -> Thermal:
    cosmology, log_a_start = model.cosmology, math.log(model.a_start)
    log_a = np.arange(log_a_start, math.log(model.outputs[-1]) + 3 * _ROW_STEP, _ROW_STEP)
    z = np.expm1(-log_a)
    rates = gas.uv.at(z) if gas.uv else np.zeros((len(z), 6))
    # MP-Gadget's neutral fractions show that it counts baryons against dark matter alone here.
    baryon_fraction = cosmology.omega_b / (cosmology.omega_m - cosmology.omega_b)
    threshold = shielding_density(rates[:, 0], z, baryon_fraction)
    threshold = np.where(gas.self_shielding & (threshold > 0), threshold, 1e30)
    hydrogen = float(cosmology.baryon_density(0)) * GAS_HYDROGEN_FRACTION / PROTON_MASS
    seconds = KPC / KM / cosmology.h / model.hubble(1 / (1 + z)) * bool(gas.uv)
    changes = np.abs(np.diff(np.log(rates + _FAINT), axis=0)).max(axis=1)
    moved = np.concatenate([[0], np.cumsum(np.maximum(changes, _LEAST_PACE * _ROW_STEP))])
    piece_end = np.searchsorted(moved, moved + _RATE_CHANGE) - 0.5
    log_shielding = np.log(hydrogen * (1 + z) ** 3 / threshold)
    return Thermal(
        table=rate_table(),
        history=np.column_stack([rates, log_shielding, 1 + z, seconds, piece_end]),
        log_a_start=log_a_start,
        mean_density=cosmology.omega_b * CRITICAL_DENSITY,
        hydrogen=hydrogen,
        heat_amplitude=gas.heat_amplitude,
        heat_slope=gas.heat_slope,
        log_heat_threshold=math.log(gas.heat_threshold),
        floor=neutral_energy(max(gas.least_temperature, 1e-6)),
    )


def radiate(
    thermal: Thermal, gas: Gas, which: Ints, steps: Floats, log_a: float, workers: Workers
) -> None:
    """Heat and cool some particles over their `steps`, which end at `log_a`."""
    workers.run(_radiate, len(which), 2048, which, gas, steps, log_a, thermal)


def ionization(thermal: Thermal, gas: Gas, which: Ints, a: float) -> tuple[Floats, Floats]:
    """The electron abundance and the neutral hydrogen fraction of some particles."""
    abundances = np.empty((2, len(which)))
    _ionize(which, gas, math.log(a), thermal, abundances)
    return abundances[0], abundances[1]


@jit(fastmath=True)
def _exposure(thermal: Thermal, place: float, log_overdensity: float) -> Exposure:
    """At a place between the rows of the history, which stand for the times nearest to them."""
    history, row = thermal.history, int(place + 0.5)
    one_plus_z = history[row, _ONE_PLUS_Z]
    boost = thermal.heat_amplitude
    if thermal.heat_slope:
        # MP-Gadget divides the overdensity in this factor by the hydrogen fraction.
        apparent = log_overdensity - math.log(GAS_HYDROGEN_FRACTION)
        boost *= math.exp(thermal.heat_slope * min(apparent, thermal.log_heat_threshold))
    return Exposure(
        thermal.hydrogen * one_plus_z**3 * math.exp(log_overdensity),
        (history[row, 0], history[row, 1], history[row, 2]),
        (boost * history[row, 3], boost * history[row, 4], boost * history[row, 5]),
        history[row, _LOG_SHIELDING] + log_overdensity,
        one_plus_z,
    )


@jit(fastmath=True)
def _radiate(
    first: int, last: int, which: Ints, gas: Gas, steps: Floats, log_a: float, thermal: Thermal
) -> None:
    """Each piece of a step sees the rates and the predicted density of its midpoint."""
    history, end = thermal.history, (log_a - thermal.log_a_start) / _ROW_STEP
    for target in range(first, last):
        i = which[target]
        start = place = max(end - steps[i] / _ROW_STEP, 0.0)
        log_overdensity = math.log(gas.density[i] / thermal.mean_density)
        while place < end:
            stop = min(history[int(place + 0.5), _PIECE_END], end)
            middle = (place + stop) / 2
            squeeze = gas.growth[i] * (middle - start) * _ROW_STEP
            exposure = _exposure(thermal, middle, log_overdensity + squeeze)
            to_cgs = (KM * exposure.one_plus_z) ** 2 * math.exp(2 / 3 * squeeze)
            seconds = history[int(middle + 0.5), _SECONDS] * (stop - place) * _ROW_STEP
            energy, gas.electrons[i] = energy_after(
                thermal.table,
                gas.energy[i] * to_cgs,
                exposure,
                gas.electrons[i],
                seconds,
                thermal.floor,
            )
            gas.energy[i], place = energy / to_cgs, stop


@jit()
def _ionize(which: Ints, gas: Gas, log_a: float, thermal: Thermal, abundances: Floats) -> None:
    place = (log_a - thermal.log_a_start) / _ROW_STEP
    for target in range(len(which)):
        i = which[target]
        seen = _exposure(thermal, place, math.log(gas.density[i] / thermal.mean_density))
        energy, guess = gas.energy[i] * (KM * seen.one_plus_z) ** 2, gas.electrons[i]
        ions = equilibrium(
            thermal.table, energy, seen.hydrogen, seen.photoionization, seen.log_shielding, guess
        )
        abundances[0, target], abundances[1, target] = ions.electrons, ions.hi
