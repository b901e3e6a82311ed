"""Rates that reionize the gas at a chosen redshift with a chosen heat (Onorbe et al. 2017).

A standard background, used in ionization equilibrium, ionizes and heats the gas as soon as it is
switched on. These effective rates make the gas follow a given ionized fraction Q(z) instead, and
join the standard background when reionization is complete.
"""

import numpy as np
from scipy.special import gamma, gammaincc

from ..common.arrays import Floats
from ..common.errors import InputError
from .background import Cosmology
from .constants import BOLTZMANN, CMB_TEMPERATURE_K, HELIUM_FRACTION, PROTON_MASS
from .recombination import (
    heii_dielectronic_recombination,
    heii_recombination,
    heiii_recombination,
    hii_recombination,
)
from .treecool import UVTable

HYDROGEN_FRACTION = 1 - HELIUM_FRACTION
HELIUM_PER_HYDROGEN = HELIUM_FRACTION / (4 * HYDROGEN_FRACTION)
#: Electrons per hydrogen ion, where helium is singly ionized along with it.
ELECTRONS_PER_ION = 1 + HELIUM_PER_HYDROGEN

#: Hydrogen reionization ends this long after its midpoint, in redshift.
DURATION = 1.07
HEII_END = 3.0
HEII_HEAT_K = 1.5e4

# The columns of a UV table that belong to each reionization.
_FIRST, _SECOND = np.array([0, 1, 3, 4]), np.array([2, 5])
_SHARPNESS = 50
_SMALLEST_RATE = 1e-18
# Eight redshifts before the midpoint, Q is 2e-4 and the rates are far below the smallest.
_LEAD = 8.0
_ROW_SPACING = 0.01


def reionization_table(
    background: UVTable, cosmology: Cosmology, *, z_rei: float, heat_k: float
) -> UVTable:
    """The rates for an ionized fraction of 1/2 at `z_rei` and a total heat input of `heat_k`."""
    z_end = z_rei - DURATION
    at_join = background.at(z_end)
    if not at_join[_FIRST].all():
        raise InputError(
            f"With z_rei = {z_rei:g} reionization ends at z = {z_end:.2f}, where the UV table has "
            "no rates. Lower z_rei, or name a table that reaches that redshift."
        )
    z: Floats = np.arange(round((z_rei + _LEAD) / _ROW_SPACING), dtype=float) * _ROW_SPACING
    z = np.sort(np.append(z[abs(z - z_end) > _ROW_SPACING / 10], z_end))
    rates = background.at(z)

    early = z > z_end
    first = _hydrogen_rates(z[early], cosmology, z_rei, heat_k)
    rates[np.ix_(early, _FIRST)] = np.minimum(first, at_join[_FIRST])
    early = z > HEII_END
    second = _heii_rates(z[early], cosmology)
    rates[np.ix_(early, _SECOND)] = np.minimum(second, background.at(HEII_END)[_SECOND])

    rates[:, :2][rates[:, :2] < _SMALLEST_RATE] = 0
    rates[:, 3:][rates[:, :3] == 0] = 0
    return UVTable(z, rates)


def heiii_fraction(z: Floats) -> Floats:
    """The doubly ionized share of helium, 1 - arctan(z - 3) where that lies in [0, 1]."""
    return np.asarray(np.clip(1 - np.arctan(z - HEII_END), 0, 1))


def hydrogen_density(z: Floats, cosmology: Cosmology) -> Floats:
    """The physical mean number density in 1/cm^3."""
    return HYDROGEN_FRACTION * cosmology.baryon_density(z) / PROTON_MASS


def _hydrogen_rates(z: Floats, cosmology: Cosmology, z_rei: float, heat_k: float) -> Floats:
    """Photoionization and heating of HI and HeI. All the heat is given through HI."""
    distance, before = abs(z - z_rei), z >= z_rei
    power = np.where(before, 0, distance) ** _SHARPNESS
    neutral = np.where(before, 1 - np.exp(-distance) / 2, gammaincc(1 / _SHARPNESS, power) / 2)
    ionized = 1 - neutral
    slope = np.where(before, np.exp(-distance), np.exp(-power) / gamma(1 + 1 / _SHARPNESS)) / 2

    temperature = np.maximum(ionized * heat_k, CMB_TEMPERATURE_K * (1 + z))
    clumping = np.where(z < 10, 2.0, 1.5)
    balance = ELECTRONS_PER_ION * hydrogen_density(z, cosmology) * ionized**2 / neutral
    hi = balance * clumping * hii_recombination(temperature)
    hei = balance * (
        clumping * heii_recombination(temperature) + heii_dielectronic_recombination(temperature)
    )
    power_per_mass = _heating(z, cosmology, heat_k * slope, electrons=ELECTRONS_PER_ION * ionized)
    heating = power_per_mass / (HYDROGEN_FRACTION * neutral)
    return np.column_stack([hi, hei, heating, np.zeros_like(z)])


def _heii_rates(z: Floats, cosmology: Cosmology) -> Floats:
    ionized = heiii_fraction(z)
    slope = 1 / (1 + (z - HEII_END) ** 2)
    electrons = ELECTRONS_PER_ION + HELIUM_PER_HYDROGEN * ionized
    recombination = 1.5 * heiii_recombination(1e4 + HEII_HEAT_K * ionized)
    rate = recombination * electrons * hydrogen_density(z, cosmology) * ionized / (1 - ionized)
    power_per_mass = _heating(z, cosmology, HEII_HEAT_K * slope, electrons=electrons)
    return np.column_stack([rate, 4 * power_per_mass / (HELIUM_FRACTION * (1 - ionized))])


def _heating(z: Floats, cosmology: Cosmology, kelvin_per_z: Floats, *, electrons: Floats) -> Floats:
    """(3/2) k |dT/dt| / mu in erg/s per proton mass, with so many electrons per hydrogen."""
    mu = (1 + 4 * HELIUM_PER_HYDROGEN) / (1 + HELIUM_PER_HYDROGEN + electrons)
    return np.asarray(1.5 * BOLTZMANN * kelvin_per_z * cosmology.hubble_rate(z) * (1 + z) / mu)
