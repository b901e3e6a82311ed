"""What every kind of file of tracers offers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ..common.arrays import Floats, Ints

Quantity = Literal["position", "velocity", "mass"]


@dataclass(frozen=True)
class Source:
    """`read` gives ascending rows of a quantity, in comoving Mpc/h, peculiar km/s or Msun/h.

    None is for what the file does not record.
    """

    count: int
    read: Callable[[Quantity, Ints], Floats]
    kind: Literal["halos", "particles"] | None = None
    box: float | None = None
    redshift: float | None = None
    omega_m: float | None = None
