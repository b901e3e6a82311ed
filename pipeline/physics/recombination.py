"""Recombination coefficients in cm^3/s, named for the ion that recombines."""

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Floats


def _radiative(temperature: ArrayLike, a: float, b: float, t0: float, t1: float) -> Floats:
    """The case A fit of Verner & Ferland (1996), their equation 4."""
    low, high = np.sqrt(np.divide(temperature, t0)), np.sqrt(np.divide(temperature, t1))
    return np.asarray(a / (low * (1 + low) ** (1 - b) * (1 + high) ** (1 + b)))


def hii_recombination(temperature: ArrayLike) -> Floats:
    return _radiative(temperature, 7.982e-11, 0.748, 3.148, 7.036e5)


def heii_recombination(temperature: ArrayLike) -> Floats:
    """Radiative only, by the fit for temperatures below 1e6 K."""
    return _radiative(temperature, 3.294e-11, 0.691, 15.54, 3.676e7)


def heii_dielectronic_recombination(temperature: ArrayLike) -> Floats:
    """Aldrovandi & Pequignot (1973)."""
    t = np.asarray(temperature, dtype=float)
    return np.asarray(1.9e-3 * t**-1.5 * np.exp(-4.7e5 / t) * (1 + 0.3 * np.exp(-9.4e4 / t)))


def heiii_recombination(temperature: ArrayLike) -> Floats:
    return _radiative(temperature, 1.891e-10, 0.7524, 9.370, 2.774e6)
