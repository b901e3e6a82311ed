"""Ionization equilibrium of primordial gas. Units are cgs; abundances are per hydrogen nucleus."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Floats
from ..common.jit import jit
from . import recombination
from .constants import BOLTZMANN, ELECTRON_VOLT, GAS_HYDROGEN_FRACTION, PROTON_MASS

HELIUM_PER_HYDROGEN = (1 - GAS_HYDROGEN_FRACTION) / (4 * GAS_HYDROGEN_FRACTION)

#: Of HI, HeI and HeII.
IONIZATION_ENERGIES_EV = (13.6, 24.6, 54.4)

_LOG_STEP = 0.02
_ROWS = 1100

#: The temperatures of the rows of every table of coefficients, from 1 K to 3.5e9 K.
TEMPERATURES = np.exp(_LOG_STEP * np.arange(_ROWS))

_KELVIN_PER_ENERGY = 2 / 3 * PROTON_MASS / (BOLTZMANN * GAS_HYDROGEN_FRACTION)
_FEWEST_ELECTRONS = 1e-9
_MOST_ELECTRONS = 1 + 2 * HELIUM_PER_HYDROGEN

# Equation 14 of Rahmati et al. (2013), against the log of the density over its threshold.
_SHIELD_LOGS = np.linspace(-10, 14, 1201)
_UNSHIELDED = (
    0.98 * (1 + np.exp(1.64 * _SHIELD_LOGS)) ** -2.28 + 0.02 * (1 + np.exp(_SHIELD_LOGS)) ** -0.84
)


class Ions(NamedTuple):
    """Abundances in equilibrium. `row` is the temperature's place in a table of coefficients."""

    electrons: float
    hi: float
    hei: float
    heii: float
    temperature: float
    row: float


def collisional_ionization(temperature: ArrayLike) -> Floats:
    """Coefficients of HI, HeI and HeII along a last axis, in cm^3/s (Voronov 1997)."""
    energies = np.multiply(IONIZATION_ENERGIES_EV, ELECTRON_VOLT / BOLTZMANN)
    u = energies / np.asarray(temperature)[..., None]
    a, p = np.array([2.91e-8, 1.75e-8, 2.05e-9]), np.array([0, 0, 1])
    x, k = np.array([0.232, 0.18, 0.265]), np.array([0.39, 0.35, 0.25])
    return np.asarray(a * (1 + p * np.sqrt(u)) / (x + u) * u**k * np.exp(-u))


def ionization_table() -> Floats:
    """At `TEMPERATURES`: recombination to HI, HeI and HeII, then their collisional ionization."""
    return np.column_stack(
        [
            recombination.hii_recombination(TEMPERATURES),
            recombination.heii_recombination(TEMPERATURES)
            + recombination.heii_dielectronic_recombination(TEMPERATURES),
            recombination.heiii_recombination(TEMPERATURES),
            collisional_ionization(TEMPERATURES),
        ]
    )


def shielding_density(photoionization: ArrayLike, z: Floats, baryon_fraction: float) -> Floats:
    """The n_H in 1/cm^3 at which gas of 1e4 K shields itself (Rahmati et al. 2013, equation 13).

    The grey cross-section is that of their table 2, and keeps its last value above z = 5.
    """
    cross_section = np.interp(z, range(6), [2.59, 2.37, 2.27, 2.15, 2.02, 1.94])
    scaling = (np.divide(photoionization, 1e-12) * 2.49 / cross_section) ** (2 / 3)
    return np.asarray(6.73e-3 * scaling * (baryon_fraction / 0.17) ** (-1 / 3))


@jit(fastmath=True)
def temperature_of(energy: float, electrons: float) -> float:
    """The temperature of gas with so many erg/g of internal energy."""
    return _KELVIN_PER_ENERGY * energy / (1 + HELIUM_PER_HYDROGEN + electrons)


def neutral_energy(temperature: float) -> float:
    """The internal energy of neutral gas, in erg/g."""
    return temperature * (1 + HELIUM_PER_HYDROGEN) / _KELVIN_PER_ENERGY


@jit(fastmath=True)
def coefficient(table: Floats, row: float, column: int) -> float:
    """A column of a table at `TEMPERATURES`, between two rows."""
    below = np.uint32(row)
    low: float = table[below, column]
    high: float = table[below + np.uint32(1), column]
    return low + (row - float(below)) * (high - low)


@jit(fastmath=True)
def equilibrium(
    table: Floats,
    energy: float,
    hydrogen: float,
    photoionization: tuple[float, float, float],
    log_shielding: float,
    electrons: float,
) -> Ions:
    """The ions of gas with `energy` erg/g and `hydrogen` nuclei per cm^3.

    `table` starts with the columns of `ionization_table`. `log_shielding` is the log of `hydrogen`
    over `shielding_density`, and very negative for transparent gas. `electrons` is a first guess,
    improved by secants within a bracket: the temperature and the abundances depend on each other.
    """
    low, high = 0.0, _MOST_ELECTRONS
    guess, last_guess, last_excess = max(electrons, _FEWEST_ELECTRONS), 0.0, 0.0
    for attempt in range(60):
        temperature = temperature_of(energy, guess)
        log_temperature = math.log(temperature)
        row = min(max(log_temperature / _LOG_STEP, 0.0), _ROWS - 1.001)
        light = 1 / (hydrogen * guess)
        place = (log_shielding - 0.17 * (log_temperature - math.log(1e4)) + 10) * 50
        if place > 0:
            below = min(int(place), len(_UNSHIELDED) - 2)
            step = _UNSHIELDED[below + 1] - _UNSHIELDED[below]
            light *= _UNSHIELDED[below] + min(place - below, 1.0) * step
        to_hi = coefficient(table, row, 0)
        hi = to_hi / (to_hi + coefficient(table, row, 3) + photoionization[0] * light)
        to_hei, to_heii = coefficient(table, row, 1), coefficient(table, row, 2)
        from_hei = coefficient(table, row, 4) + photoionization[1] * light
        from_heii = coefficient(table, row, 5) + photoionization[2] * light
        share = HELIUM_PER_HYDROGEN / (to_hei * to_heii + from_hei * (to_heii + from_heii))
        hei, heii = share * to_hei * to_heii, share * from_hei * to_heii
        found = max(1 - hi + heii + 2 * share * from_hei * from_heii, _FEWEST_ELECTRONS)
        excess = found - guess
        if abs(excess) < 1e-3 * guess:
            break
        if excess > 0:
            low = guess
        else:
            high = guess
        better = found
        if attempt and excess != last_excess:
            better = guess - excess * (guess - last_guess) / (excess - last_excess)
        if not low < better < high or attempt % 5 == 4:
            better = math.sqrt(max(low, _FEWEST_ELECTRONS) * high)
        last_guess, last_excess, guess = guess, excess, max(better, _FEWEST_ELECTRONS)
    return Ions(found, hi, hei, heii, temperature, row)
