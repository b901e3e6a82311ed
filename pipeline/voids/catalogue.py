"""The voids of one box, and what they were found with."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, Ints
from .settings import FinderSettings, TracerSettings


@dataclass(frozen=True)
class Origin:
    """What a catalogue was made with. None is for what its files do not record.

    `partial` is what VIDE's files show of settings that they do not record in full.
    """

    box_mpc_h: float | None = None
    n_tracers: int | None = None
    redshift: float | None = None
    finder: FinderSettings | None = None
    tracers: TracerSettings | None = None
    partial: dict[str, bool | str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class Members:
    """Every tracer's row in the input, zone and cell volume (in units of the mean).

    They are so ordered that void i holds the `n_tracers[i]` tracers from `first[i]` on.
    """

    row: Ints
    zone: Ints
    volume: Floats
    first: Ints


@dataclass(frozen=True)
class Catalogue:
    """One row per void. Lengths are comoving Mpc/h, and densities are in units of the mean.

    `details` holds whichever further columns the source has; the finder gives all of `DETAILS`.
    """

    centre: Floats
    radius: Floats
    density_contrast: Floats
    ellipticity: Floats
    details: dict[str, NDArray[Any]] = field(default_factory=dict)
    origin: Origin = field(default_factory=Origin)
    members: Members | None = None

    def __len__(self) -> int:
        return len(self.radius)

    def columns(self) -> dict[str, NDArray[Any]]:
        """Everything known of each void, under its name in files."""
        return {
            **dict(zip("xyz", self.centre.T, strict=True)),
            "radius": self.radius,
            "density_contrast": self.density_contrast,
            "ellipticity": self.ellipticity,
            **self.details,
        }


#: The columns that every catalogue has.
ESSENTIALS = ("x", "y", "z", "radius", "density_contrast", "ellipticity")

#: The columns of the inertia tensor, and their places in it.
INERTIA = {f"inertia_{'xyz'[i]}{'xyz'[j]}": (i, j) for i in range(3) for j in range(i, 3)}

#: The further columns and their types. A void's ID is that of its core zone.
DETAILS: dict[str, type] = {
    "n_tracers": np.int64,
    "void_id": np.int64,
    "parent_id": np.int64,
    "tree_level": np.int64,
    "n_children": np.int64,
    "n_zones": np.int64,
    "central_density": np.float64,
    "core_density": np.float64,
    "core_tracer": np.int64,
    "volume_norm": np.float64,
    **dict.fromkeys(INERTIA, np.float64),
}


def from_columns(
    columns: dict[str, NDArray[Any]], origin: Origin, members: Members | None = None
) -> Catalogue:
    """The inverse of `Catalogue.columns`."""
    return Catalogue(
        np.column_stack([columns[axis] for axis in "xyz"]),
        columns["radius"],
        columns["density_contrast"],
        columns["ellipticity"],
        {name: columns[name].astype(kind) for name, kind in DETAILS.items() if name in columns},
        origin,
        members,
    )


def inertia_tensors(columns: dict[str, NDArray[Any]]) -> Floats:
    tensors = np.empty((len(columns["radius"]), 3, 3))
    for name, (i, j) in INERTIA.items():
        tensors[:, i, j] = tensors[:, j, i] = columns[name]
    return tensors


def table_text(header: str, columns: Iterable[NDArray[Any]], delimiter: str) -> str:
    """Numbers are written in full, so that they read back as they were."""
    rows = zip(*(values.tolist() for values in columns), strict=True)
    lines = (delimiter.join(map(str, row)) for row in rows)
    return "".join(f"{line}\n" for line in (header, *lines) if line)
