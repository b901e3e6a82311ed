"""The flat background universe."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Floats
from .constants import CMB_TEMPERATURE_K, GRAVITY, KM, LIGHT_SPEED, MPC

#: Physical densities, the same in every run. Neutrinos are massless.
OMEGA_B_H2 = 0.022126
OMEGA_M_H2 = 0.14345
NEUTRINO_SPECIES = 3.046

_RADIATION_CONSTANT = 7.565733e-15
_HUBBLE_100 = 100 * KM / MPC
_CRITICAL_DENSITY_100 = 3 * _HUBBLE_100**2 / (8 * math.pi * GRAVITY)


@dataclass(frozen=True)
class Cosmology:
    omega_m: float
    omega_b: float
    h: float

    @classmethod
    def from_omega_m(cls, omega_m: float) -> "Cosmology":
        """The universe with the fixed physical densities, so that omega_m sets h."""
        h_squared = OMEGA_M_H2 / omega_m
        return cls(omega_m, OMEGA_B_H2 / h_squared, math.sqrt(h_squared))

    @property
    def omega_radiation(self) -> float:
        """Photons and massless neutrinos, which matter only to the earliest growth."""
        photons = _RADIATION_CONSTANT * CMB_TEMPERATURE_K**4 / LIGHT_SPEED**2
        neutrinos = photons * NEUTRINO_SPECIES * 7 / 8 * math.pow(4 / 11, 4 / 3)
        return (photons + neutrinos) / (_CRITICAL_DENSITY_100 * self.h**2)

    def hubble_rate(self, z: ArrayLike) -> Floats:
        """H(z) in 1/s, without radiation."""
        return _HUBBLE_100 * self.h * expansion_rate(z, self.omega_m)

    def baryon_density(self, z: ArrayLike) -> Floats:
        """The physical mean density of baryons in g/cm^3."""
        today = _CRITICAL_DENSITY_100 * self.h**2 * self.omega_b
        return np.asarray(today * np.add(1.0, z) ** 3)


def expansion_rate(z: ArrayLike, omega_m: ArrayLike) -> Floats:
    """E(z) = H(z) / H0 of matter and a cosmological constant."""
    return np.asarray(np.sqrt(np.multiply(omega_m, np.add(1.0, z) ** 3 - 1) + 1))


def km_s_per_mpc_h(z: ArrayLike, omega_m: ArrayLike) -> Floats:
    """The Hubble velocity across one comoving Mpc/h, 100 E(z) / (1 + z)."""
    return np.asarray(100 * expansion_rate(z, omega_m) / np.add(1.0, z))
