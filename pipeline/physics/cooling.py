"""Heating and cooling of primordial gas in ionization equilibrium, in cgs units."""

import math
from typing import NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..common.jit import jit
from .constants import (
    BOLTZMANN,
    CMB_TEMPERATURE_K,
    ELECTRON_VOLT,
    GAS_HYDROGEN_FRACTION,
    PROTON_MASS,
)
from .ionization import (
    HELIUM_PER_HYDROGEN,
    IONIZATION_ENERGIES_EV,
    TEMPERATURES,
    coefficient,
    equilibrium,
    ionization_table,
)
from .recombination import heii_dielectronic_recombination

#: Inverse Compton cooling today, per electron and kelvin, in erg/s.
_COMPTON = 5.65e-36

#: The relative change of energy over which the net heating is taken to be linear, far from the
#: balance of heating and cooling and close to it.
_LINEAR_RANGE = 0.12
_LINEAR_RANGE_NEAR_BALANCE = 0.03

#: More than any finite energy needs. One that is not a number is passed on for the caller to find.
_MOST_PIECES = 3000


class Exposure(NamedTuple):
    """What sets the net heating of gas, apart from its energy. See `equilibrium`."""

    hydrogen: float
    photoionization: tuple[float, float, float]
    photoheating: tuple[float, float, float]
    log_shielding: float
    one_plus_z: float


def rate_table() -> Floats:
    """`ionization_table`, then cooling by HI, HII, HeI, HeII and HeIII in erg cm^3/s.

    The processes are those of Bolton et al. (2017): collisional excitation (Cen 1992), collisional
    ionization, recombination and bremsstrahlung (with the Gaunt factor of Spitzer 1978).
    """
    t, table = TEMPERATURES, ionization_table()
    ionization = table[:, 3:] * IONIZATION_ENERGIES_EV * ELECTRON_VOLT
    dielectronic = heii_dielectronic_recombination(t)
    recombination = 0.75 * BOLTZMANN * t[:, None] * table[:, :3]
    saturation = 1 + np.sqrt(t / 5e7)
    hi_excitation = 7.5e-19 * np.exp(-118348 / t) / saturation
    heii_excitation = 5.54e-17 * t**-0.397 * np.exp(-473638 / t) / saturation

    def bremsstrahlung(charge: int) -> Floats:
        log = np.log10(t / charge**2)
        gaunt = np.where(t < 3.2e5 * charge**2, 0.79464 + 0.1243 * log, 2.13164 - 0.124 * log)
        return np.asarray(1.426e-27 * np.sqrt(t) * charge**2 * gaunt)

    heii_recombination = recombination[:, 1] + 6.526e-11 * dielectronic
    return np.column_stack(
        [
            table,
            hi_excitation + ionization[:, 0],
            recombination[:, 0] + bremsstrahlung(1),
            ionization[:, 1],
            heii_excitation + ionization[:, 2] + heii_recombination + bremsstrahlung(1),
            recombination[:, 2] + bremsstrahlung(2),
        ]
    )


@jit(fastmath=True)
def net_heating(
    table: Floats, energy: float, gas: Exposure, electrons: float
) -> tuple[float, float]:
    """Heating less cooling in erg/g/s, and the electron abundance, of which one gives a guess.

    As in MP-Gadget, self-shielding lowers the photoionization rates but not the heating per atom.
    """
    ions = equilibrium(
        table, energy, gas.hydrogen, gas.photoionization, gas.log_shielding, electrons
    )
    per_atom = gas.photoheating
    heating = ions.hi * per_atom[0] + ions.hei * per_atom[1] + ions.heii * per_atom[2]
    collisions = (
        coefficient(table, ions.row, 6) * ions.hi
        + coefficient(table, ions.row, 7) * (1 - ions.hi)
        + coefficient(table, ions.row, 8) * ions.hei
        + coefficient(table, ions.row, 9) * ions.heii
        + coefficient(table, ions.row, 10) * (HELIUM_PER_HYDROGEN - ions.hei - ions.heii)
    )
    above_cmb = ions.temperature - CMB_TEMPERATURE_K * gas.one_plus_z
    cooling = collisions * gas.hydrogen + _COMPTON * gas.one_plus_z**4 * above_cmb
    rate = (heating - cooling * ions.electrons) * (GAS_HYDROGEN_FRACTION / PROTON_MASS)
    return rate, ions.electrons


@jit(fastmath=True)
def energy_after(
    table: Floats, energy: float, gas: Exposure, electrons: float, seconds: float, floor: float
) -> tuple[float, float]:
    """The energy, at least `floor`, and the electron abundance after a time at fixed exposure.

    The net heating is taken as piecewise linear in the energy and each piece is integrated
    exactly, so the result is stable however short the cooling time is.
    """
    energy = max(energy, floor)
    rate, electrons = net_heating(table, energy, gas, electrons)
    linear_range = _LINEAR_RANGE
    for _ in range(_MOST_PIECES):
        change, limit = rate * seconds, linear_range * energy
        if abs(change) < 0.01 * energy:
            return max(energy + change, floor), electrons
        probe = min(max(change, -limit), limit)
        next_rate, electrons = net_heating(table, energy + probe, gas, electrons)
        if next_rate * rate < 0 and abs(probe) > 1.01 * _LINEAR_RANGE_NEAR_BALANCE * energy:
            linear_range = _LINEAR_RANGE_NEAR_BALANCE
            continue
        exponent = (next_rate - rate) / probe * seconds
        if abs(exponent) > 1e-6:
            change *= math.expm1(min(exponent, 30.0)) / exponent
        if abs(change) <= max(abs(probe), min(1.2 * abs(probe), limit)):
            return max(energy + change, floor), electrons
        speedup = next_rate / rate - 1
        seconds -= probe / rate * (math.log1p(speedup) / speedup if abs(speedup) > 1e-6 else 1.0)
        energy, rate = energy + probe, next_rate
        if not energy > floor:
            return floor, electrons
    return math.nan, electrons
