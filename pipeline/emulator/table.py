"""The training table: parameters and flux power of every row, at every redshift."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..common.arrays import Bools, Floats, Ints
from ..common.errors import InputError
from ..common.hdf5 import bounded, reading, write_attributes, write_record
from ..physics.parameters import TRANSFER

#: Redshifts closer than this are the same redshift.
REDSHIFT_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class TrainingTable:
    """`params[row, z, P]` and `p1d[row, z, k]`. Rows with one `sim_id` rescale one simulation.

    `ranges` are the design's, and widen the extremes of the columns that they name.
    """

    param_names: tuple[str, ...]
    params: Floats
    z: Floats
    k: Floats
    p1d: Floats
    sim_id: Ints
    k_units: str
    p1d_units: str
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        object.__setattr__(self, "param_names", tuple(self.param_names))
        object.__setattr__(self, "sim_id", np.asarray(self.sim_id))
        for name in ("params", "z", "k", "p1d"):
            object.__setattr__(self, name, np.asarray(getattr(self, name), dtype=float))
        self._check_axes()
        self._check_values()

    @property
    def n_simulations(self) -> int:
        return len(np.unique(self.sim_id))

    def select(self, rows: Bools) -> "TrainingTable":
        """The table of some of the rows."""
        return replace(self, params=self.params[rows], p1d=self.p1d[rows], sim_id=self.sim_id[rows])

    def limits(self, z_index: int) -> Floats:
        """[low, high] of each parameter at one redshift: its extremes, widened by `ranges`.

        A range does not widen a constant column, whose effect the table cannot show.
        """
        params = self.params[:, z_index]
        values = [
            np.append(column, self.ranges.get(name, ()) if varies else ())
            for name, column, varies in zip(
                self.param_names, params.T, varying_columns(params), strict=True
            )
        ]
        return np.array([(each.min(), each.max()) for each in values])

    def _check_axes(self) -> None:
        for name in ("z", "k", "sim_id"):
            axis = getattr(self, name)
            if axis.ndim != 1 or not axis.size:
                raise InputError(f"{name} has shape {axis.shape}. Give a list that is not empty.")
        if self.sim_id.dtype.kind not in "iu":
            raise InputError(f"sim_id holds {self.sim_id.dtype} values. Store it as integers.")
        for name, last in (("params", "param_names"), ("p1d", "k")):
            found = getattr(self, name).shape
            needed = (len(self.sim_id), len(self.z), len(getattr(self, last)))
            if found != needed:
                raise InputError(
                    f"{name} has shape {found}, but sim_id, z and {last} make it {needed}. "
                    f"Store it as [row, z, {last}]."
                )
        if len(set(self.param_names)) < len(self.param_names):
            raise InputError(f"param_names repeats a name: {self.param_names}. Rename one.")
        if not (
            np.isfinite(self.z).all() and (np.diff(np.sort(self.z)) > REDSHIFT_TOLERANCE).all()
        ):
            raise InputError(f"z is {self.z.tolist()}. Give finite redshifts, each once.")
        if not (np.isfinite(self.k).all() and (np.diff(self.k, prepend=0) > 0).all()):
            raise InputError("k must be positive and rising. Sort it, and leave out k = 0.")

    def _check_values(self) -> None:
        for name, limits in self.ranges.items():
            if not np.isfinite(limits).all():
                raise InputError(f"The range of {name} is {list(limits)}. Give finite limits.")
        for row, z, column in np.argwhere(~np.isfinite(self.params))[:1]:
            raise self._bad(row, z, f"{self.param_names[column]} = {self.params[row, z, column]}")
        for row, z, k in np.argwhere(~(np.isfinite(self.p1d) & (self.p1d > 0)))[:1]:
            value = f"p1d = {self.p1d[row, z, k]} at k = {self.k[k]:g}"
            raise self._bad(row, z, f"{value}, not a positive number")
        if len(columns := transfer_columns(self.param_names)):
            abg = self.params[..., columns]
            for row, z in np.argwhere((abg * (1, 1, -1) < 0).any(axis=-1))[:1]:
                value = f"(alpha, beta, gamma) = {tuple(abg[row, z].tolist())}"
                raise self._bad(row, z, f"{value}, but T(k) needs alpha, beta >= 0 >= gamma")

    def _bad(self, row: int, z: int, what: str) -> InputError:
        return InputError(
            f"Row {row} (simulation {self.sim_id[row]}, z = {self.z[z]:g}) has {what}. "
            "Correct the row or remove it."
        )


def transfer_columns(param_names: tuple[str, ...]) -> Ints:
    """Where alpha, beta and gamma are; empty unless all three are there to make up T(k)."""
    present = set(TRANSFER) <= set(param_names)
    return np.array([param_names.index(name) for name in TRANSFER if present], dtype=np.int64)


def varying_columns(values: Floats) -> Bools:
    """Which columns differ between rows by more than rounding."""
    return np.asarray(np.ptp(values, axis=0) > 1e-9 * np.abs(values).max(axis=0))


def rescaled_columns(params: Floats, sim_id: Ints) -> Bools:
    """Which columns of `params[row, P]` vary within a simulation."""
    within = [varying_columns(params[sim_id == sim]) for sim in np.unique(sim_id)]
    return np.asarray(np.any(within, axis=0))


def read_training_table(path: Path) -> TrainingTable:
    with reading(path, "a training table", page="emulator") as file:
        names = tuple(bounded(file["param_names"]).asstr("utf-8")[()])
        arrays = {
            name: np.asarray(bounded(file[name]), dtype=float)
            for name in ("params", "z", "k", "p1d")
        }
        sim_id = bounded(file["sim_id"])[()]
        k_units, p1d_units = (_text(file.attrs[name]) for name in ("k_units", "p1d_units"))
        ranges = {
            name: (float(low), float(high))
            for name, stored in file.get("ranges", {}).items()
            for low, high in [stored]
        }
    try:
        return TrainingTable(
            names, sim_id=sim_id, k_units=k_units, p1d_units=p1d_units, ranges=ranges, **arrays
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_training_table(
    path: Path, table: TrainingTable, attributes: Mapping[str, Any] | None = None
) -> None:
    with h5py.File(path, "w") as file:
        units = {"k_units": table.k_units, "p1d_units": table.p1d_units}
        write_attributes(file, {**(attributes or {}), **units})
        for name in ("param_names", "params", "z", "k", "p1d", "sim_id"):
            write_record(file, name, getattr(table, name))
        for name, limits in table.ranges.items():
            file[f"ranges/{name}"] = np.array(limits, dtype=float)


def _text(attribute: str | bytes) -> str:
    return attribute.decode() if isinstance(attribute, bytes) else str(attribute)
