"""Thermal relics: warm dark matter that was once in equilibrium."""

import math
from functools import partial

from ...common.arrays import Floats
from ..parameters import Parameter
from .base import Limit, Model, Shape

#: The lightest relic has the largest alpha of the paper's design; the heaviest is CDM to a forest.
MASS_RANGE_KEV = (0.5, 100.0)

#: Amplitude, power of the mass and nu, for each spin.
_VOGEL = {"1/2": (0.0437, -1.188, 1.049), "3/2": (0.0345, -1.195, 1.025)}


def thermal_relic(fit: str, spin: str) -> Model:
    low, high = map(math.log10, MASS_RANGE_KEV)
    viel = fit == "viel2005"
    return Model(
        name="wdm",
        parameters=(Parameter("log10_mass", "keV", r"\log_{10}(m_X/\mathrm{keV})", (low, high)),),
        formula=_viel if viel else partial(_vogel, spin),
        limit=Limit("log10_mass", "high", "m_X", "keV"),
        reference="Viel et al. 2005" if viel else f"Vogel & Abazajian 2023, spin {spin}",
    )


def _viel(log10_mass: Floats, h: Floats, omega_dm: Floats) -> Shape:
    alpha = 0.049 * 10 ** (-1.11 * log10_mass) * (omega_dm / 0.25) ** 0.11 * (h / 0.7) ** 1.22
    return _with_nu(alpha, 1.12)


def _vogel(spin: str, log10_mass: Floats, h: Floats, omega_dm: Floats) -> Shape:
    amplitude, power, nu = _VOGEL[spin]
    cosmology = (omega_dm * h**2 / 0.12) ** 0.2463 * (h / 0.6736) ** 2.012
    return _with_nu(amplitude * 10 ** (power * log10_mass) * cosmology, nu)


def _with_nu(alpha: Floats, nu: float) -> Shape:
    return alpha, 2 * nu, -5 / nu
