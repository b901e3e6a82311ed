"""The suppression of linear power by non-cold dark matter."""

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Floats


def transfer_function(k: ArrayLike, alpha: ArrayLike, beta: ArrayLike, gamma: ArrayLike) -> Floats:
    """T(k) = [1 + (alpha k)^beta]^gamma (Murgia et al. 2017); k in h/Mpc and alpha in Mpc/h."""
    return np.asarray(np.power(1.0 + np.power(np.multiply(alpha, k), beta), gamma))
