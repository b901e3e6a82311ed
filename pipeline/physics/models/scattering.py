"""Dark matter that scatters off protons, with a cross-section independent of velocity."""

import math
from functools import partial

import numpy as np

from ...common.arrays import Floats
from ...common.errors import InputError
from ..parameters import Parameter
from .base import FIDUCIAL_H, Limit, Model, Shape

#: The hull of the fitted points: log10(m / eV) and log10(sigma / cm^2) along two of its edges.
_WEAKEST = ((4, 5, 6, 10, 11), (-30, -31, -31, -30, -29))
_STRONGEST = ((4, 5, 11), (-29, -28, -24))


def proton_scattering(mass_ev: float) -> Model:
    """The model of the cross-section at one mass."""
    x = math.log10(mass_ev)
    if not 4 <= x <= 11:
        raise InputError(
            f"mass_ev = {mass_ev:g} is outside [1e4, 1e11], where the scattering model holds. "
            "Give a mass in that range, in eV."
        )
    valid = (float(np.interp(x, *_WEAKEST)), float(np.interp(x, *_STRONGEST)))
    return Model(
        name="scattering",
        parameters=(Parameter("log10_sigma", "cm^2", r"\log_{10}(\sigma/\mathrm{cm}^2)", valid),),
        formula=partial(_shape, x),
        limit=Limit("log10_sigma", "low", "sigma", "cm^2"),
        reference=f"Rogers, Dvorkin & Peiris 2022, at a mass of {mass_ev:g} eV",
    )


def _shape(x: float, log10_sigma: Floats, h: Floats, omega_dm: Floats) -> Shape:
    s = log10_sigma
    from_mass = ((-7.51459969e-3 * x + 0.128202462) * x - 0.896963581) * x
    from_sigma = ((-2.30695833e-3 * s - 0.184144080) * s - 4.22663264) * s
    beta = (-2.32142859e-4 * x - 8.21964286e-2) * x + 2.425875
    return 10 ** (from_mass + from_sigma - 24.1323815) * h / FIDUCIAL_H, beta, -4.46
