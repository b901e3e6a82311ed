"""From a table's parameters to the quantities that the flux power depends on smoothly."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..common.arrays import Floats, Ints
from ..physics.transfer import transfer_function

#: Wavenumbers, in h/Mpc, at which T(k) is sampled, and at which the bands of power end.
BAND_K = np.geomspace(0.5, 220.0, 40)
BAND_EDGES = np.geomspace(2.0, 150.0, 10)


def band_weights() -> Floats:
    """[k, band]: a weight per ln k that rises as k^2.5 and is cut off smoothly at each edge."""
    k = BAND_K[:, None]
    weights = k**2.5 * np.exp(-np.minimum((k / BAND_EDGES) ** 4, 200))
    return np.asarray(weights / weights.sum(axis=0))


@dataclass(frozen=True, eq=False)
class Features:
    """The `plain` columns, the logarithms of the `logged` ones, and then the dark matter bands.

    A band is the logarithm of a weighted mean of T^2: the share of CDM's linear power that is
    left on scales above its edge. Models with the same T(k) have the same bands, whatever their
    (alpha, beta, gamma), whose columns `transfer` names if it is not empty.
    """

    plain: Ints
    logged: Ints
    transfer: Ints
    band_k: Floats
    band_weights: Floats

    @classmethod
    def of_transfer(cls) -> "Features":
        """The bands alone, from rows of (alpha, beta, gamma)."""
        return cls(np.arange(0), np.arange(0), np.arange(3), BAND_K, band_weights())

    def __call__(self, points: Floats) -> Floats:
        parts = [points[:, self.plain], np.log(points[:, self.logged])]
        if len(self.transfer):
            alpha, beta, gamma = points.T[self.transfer, :, None]
            power = transfer_function(self.band_k, alpha, beta, 2 * gamma)
            parts.append(np.log(power @ self.band_weights))
        return np.concatenate(parts, axis=1)


@dataclass(frozen=True, eq=False)
class Polynomial:
    """Monomials, with `exponents[term, R]`, of the R features that rescaling changes."""

    columns: Ints
    scale: Floats
    exponents: Ints

    def __call__(self, centred: Floats) -> Floats:
        """[n, term], from centred features."""
        values = centred[:, self.columns] / self.scale
        powers = np.ones((self._degree + 1, *values.shape))
        for degree in range(self._degree):
            powers[degree + 1] = powers[degree] * values
        return np.asarray(powers[self.exponents, :, np.arange(len(self.columns))].prod(axis=1).T)

    @cached_property
    def _degree(self) -> int:
        return int(self.exponents.max(initial=0))
