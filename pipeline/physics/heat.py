"""u0, the heat that gas of mean density has received (Nasir et al. 2016)."""

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Floats
from .background import Cosmology
from .constants import ELECTRON_VOLT, GAS_HYDROGEN_FRACTION, HELIUM_FRACTION
from .recombination import heii_dielectronic_recombination, heii_recombination, hii_recombination
from .reionization import ELECTRONS_PER_ION, HYDROGEN_FRACTION, heiii_fraction, hydrogen_density
from .treecool import UVTable

_CLUMPING = 1.5


def cumulative_heat(
    table: UVTable,
    cosmology: Cosmology,
    *,
    window: tuple[float, float],
    temperature_k: ArrayLike,
    heat_amplitude: float = 1.0,
    heat_slope: float = 0.0,
) -> Floats:
    """u0, the integral of sum_i n_i epsilon_i / rho dt over a window of z, in eV per proton mass.

    This is equation 2 of Rogers & Peiris (2021), with the abundances in ionization equilibrium at
    each `temperature_k`. MP-Gadget multiplies the table's heating by H_A (overdensity / 0.76)^H_S,
    so the slope counts even at mean density.
    """
    z, temperature_k = np.linspace(*window, 8001), np.asarray(temperature_k)[..., None]
    rates = table.at(z)
    electrons = _CLUMPING * ELECTRONS_PER_ION * hydrogen_density(z, cosmology)
    helium = heii_recombination(temperature_k) + heii_dielectronic_recombination(temperature_k)
    hi = _neutral_fraction(rates[:, 0], electrons * hii_recombination(temperature_k))
    hei = _neutral_fraction(rates[:, 1], electrons * helium)
    heii = np.maximum(1 - hei - heiii_fraction(z), 0)
    power = HYDROGEN_FRACTION * hi * rates[:, 3]
    power += HELIUM_FRACTION / 4 * (hei * rates[:, 4] + heii * rates[:, 5])
    heat = np.trapezoid(power / (cosmology.hubble_rate(z) * (1 + z)), z) / ELECTRON_VOLT
    return np.asarray(heat * heat_amplitude * GAS_HYDROGEN_FRACTION**-heat_slope)


def _neutral_fraction(photoionization: Floats, recombination: Floats) -> Floats:
    """The root of Gamma x = R (1 - x)^2, in a form that keeps its precision at small x."""
    half = photoionization / (2 * recombination)
    return np.asarray(1 / (1 + half + np.sqrt(half * (half + 2))))
