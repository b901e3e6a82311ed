"""A measurement of the flux power spectrum."""

from dataclasses import dataclass

import numpy as np

from ...common.arrays import Floats
from ...common.errors import InputError
from .covariance import checked_covariance
from .term import Term

#: Redshifts that differ by less than this are the same, written to another number of digits.
_SAME_REDSHIFT = 0.0051


@dataclass(frozen=True, eq=False)
class FluxData:
    """One entry per point, with k in s/km and p1d in km/s; it sorts itself by z and then k.

    `notes` say how the files were understood.
    """

    name: str
    z: Floats
    k: Floats
    p1d: Floats
    covariance: Floats
    is_mock: bool = False
    reference: str = ""
    terms: tuple[Term, ...] = ()
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        z, k, p1d = (np.asarray(each, dtype=float) for each in (self.z, self.k, self.p1d))
        n = z.size
        if not (n and z.shape == k.shape == p1d.shape == (n,) and self.covariance.shape == (n, n)):
            raise InputError(f"{self.name} needs one z, k, P and row of covariance per point.")
        for i in np.flatnonzero(~np.isfinite(z + k + p1d) | (k <= 0) | (z < 0))[:1]:
            raise InputError(
                f"{self.name} has the point z = {z[i]:g}, k = {k[i]:g}, P = {p1d[i]:g}. "
                "All must be finite, with z and k above zero."
            )
        order = np.lexsort((k, z))
        for i in order[1:][(np.diff(z[order]) == 0) & (np.diff(k[order]) == 0)][:1]:
            raise InputError(
                f"{self.name} has z = {z[i]:g}, k = {k[i]:g} s/km twice. Remove one; "
                "two measurements are two data sets."
            )
        covariance = checked_covariance(self.covariance, f"The covariance of {self.name}")
        object.__setattr__(self, "covariance", covariance[np.ix_(order, order)])
        for field, values in (("z", z), ("k", k), ("p1d", p1d)):
            object.__setattr__(self, field, values[order])

    @property
    def sigma(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    @property
    def redshifts(self) -> Floats:
        return np.unique(self.z)

    def own_redshift(self, z: float, key: str) -> float:
        """The redshift that a user means by `z`, which they gave in the setting `key`."""
        nearest = float(self.z[np.abs(self.z - z).argmin()])
        if abs(nearest - z) > _SAME_REDSHIFT:
            known = ", ".join(f"{each:g}" for each in self.redshifts)
            raise InputError(f"{key} names z = {z:g}, but {self.name} is at z = {known}.")
        return nearest
