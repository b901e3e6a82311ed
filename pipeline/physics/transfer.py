"""The suppression of linear power by non-cold dark matter."""

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Floats


def transfer_function(k: ArrayLike, alpha: ArrayLike, beta: ArrayLike, gamma: ArrayLike) -> Floats:
    """T(k) = [1 + (alpha k)^beta]^gamma (Murgia et al. 2017); k in h/Mpc and alpha in Mpc/h."""
    return np.asarray(np.power(1.0 + np.power(np.multiply(alpha, k), beta), gamma))


def half_power_wavenumber(alpha: ArrayLike, beta: ArrayLike, gamma: ArrayLike) -> Floats:
    """The k in h/Mpc at which T^2 = 1/2; infinite for cold dark matter."""
    with np.errstate(divide="ignore", over="ignore"):
        scaled = np.expm1(np.log(2) / (2 * np.abs(gamma))) ** np.divide(1, beta)
        return np.asarray(np.divide(scaled, alpha))


def alpha_for_half_power(k_half: ArrayLike, beta: ArrayLike, gamma: ArrayLike) -> Floats:
    """The alpha that puts T^2 = 1/2 at `k_half`, of which it is the inverse up to a factor."""
    return half_power_wavenumber(k_half, beta, gamma)
