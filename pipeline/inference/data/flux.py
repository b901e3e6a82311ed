"""A measurement of the flux power spectrum."""

from dataclasses import dataclass

import numpy as np

from ...common.arrays import Floats
from ...common.errors import InputError
from .term import Term


@dataclass(frozen=True, eq=False)
class FluxData:
    """One entry per point, with k in s/km and p1d in km/s; it sorts itself by z and then k."""

    name: str
    z: Floats
    k: Floats
    p1d: Floats
    covariance: Floats
    is_mock: bool = False
    reference: str = ""
    terms: tuple[Term, ...] = ()

    def __post_init__(self) -> None:
        order = np.lexsort((self.k, self.z))
        for field in ("z", "k", "p1d"):
            object.__setattr__(self, field, np.asarray(getattr(self, field), dtype=float)[order])
        object.__setattr__(self, "covariance", self.covariance[np.ix_(order, order)])
        if not all(np.isfinite(a).all() for a in (self.z, self.k, self.p1d, self.covariance)):
            raise InputError(f"{self.name} holds a value that is not finite. Correct it.")
        if np.any((np.diff(self.z) == 0) & (np.diff(self.k) == 0)):
            raise InputError(f"{self.name} has a point twice. Remove one.")
        try:
            np.linalg.cholesky(self.covariance)
        except np.linalg.LinAlgError:
            raise InputError(f"The covariance of {self.name} is not positive definite.") from None

    @property
    def sigma(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    @property
    def redshifts(self) -> Floats:
        return np.unique(self.z)
