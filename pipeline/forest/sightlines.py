"""Where the lines of sight lie, and their pixels."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..common.arrays import Floats, Ints
from ..common.errors import InputError
from ..common.tables import plain_name, read_table
from ..physics.background import km_s_per_mpc_h
from ..simulation.snapshot import Header

#: For a line along each axis, the two coordinates that place it.
ACROSS = ((1, 2), (0, 2), (0, 1))


@dataclass(frozen=True)
class Sightlines:
    """Line i runs along `axes[i]`; `fractions[i]` are its other coordinates over the box size."""

    fractions: Floats
    axes: Ints
    box_km_s: float
    pixels: int

    @classmethod
    def through(
        cls, header: Header, fractions: Floats, *, axis: str, pixel_km_s: float
    ) -> "Sightlines":
        turns = np.arange(3) if axis == "all" else np.array(["xyz".index(axis)])
        length = box_km_s(header)
        axes = turns[np.arange(len(fractions)) % len(turns)]
        return cls(fractions, axes, length, int(length / pixel_km_s))

    def __len__(self) -> int:
        return len(self.axes)

    @property
    def pixel_km_s(self) -> float:
        return self.box_km_s / self.pixels

    def origins(self, box: float) -> Floats:
        """The point at which each line enters a box of this size."""
        points = np.zeros((len(self), 3))
        np.put_along_axis(points, np.array(ACROSS)[self.axes], self.fractions * box, axis=1)
        return points


def box_km_s(header: Header) -> float:
    """The Hubble velocity across the box."""
    return float(header.box_kpc_h / 1e3 * km_s_per_mpc_h(header.z, header.cosmology.omega_m))


def random_fractions(count: int, *, seed: int) -> Floats:
    """Uniform positions. A longer list from one seed begins with the shorter."""
    return np.random.default_rng(seed).random((count, 2))


def checked_fractions(fractions: Floats, *, source: str = "The sightlines") -> Floats:
    fractions = np.asarray(fractions, np.float64)
    if fractions.ndim != 2 or fractions.shape[1] != 2 or len(fractions) == 0:
        raise InputError(f"{source} must be rows of two coordinates, not shape {fractions.shape}.")
    outside = fractions[~((fractions >= 0) & (fractions <= 1))]
    if len(outside):
        raise InputError(
            f"{source} include the coordinate {outside[0]:g}. "
            "Give coordinates as fractions of the box, from 0 to 1."
        )
    return fractions


def read_fractions(path: Path) -> Floats:
    """A table with the two coordinates across each line, as fractions of the box.

    If its header names just two of x, y and z, those are taken, in that order.
    """
    table = read_table(path)
    named = sorted({"x", "y", "z"} & set(map(plain_name, table.names)))
    fractions = (
        np.transpose([*map(table.column, named)]) if len(named) == 2 else table.array(columns=2)
    )
    return checked_fractions(fractions, source=f"The sightlines in {path}")
