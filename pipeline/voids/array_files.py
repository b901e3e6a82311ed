"""Tracers as users save them: NumPy arrays, HDF5 datasets and text tables."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import h5py
import numpy as np

from ..common.arrays import Floats, Ints
from ..common.errors import InputError
from ..common.limits import ARRAY_BYTES, require_at_most
from ..common.tables import Table, plain_name, read_columns
from .settings import SourceSettings
from .source import Quantity, Source

#: The names under which a quantity is found without being stated.
_USUAL: dict[Quantity, tuple[str, ...]] = {
    "position": (
        *("x,y,z", "pos_x,pos_y,pos_z", "px,py,pz"),
        *("position", "positions", "pos", "coordinates"),
    ),
    "velocity": (
        *("vx,vy,vz", "v_x,v_y,v_z", "vel_x,vel_y,vel_z"),
        *("velocity", "velocities", "vel"),
    ),
    "mass": ("mass", "masses"),
}
_UNIT = re.compile(r"[\[(].*|[\s_/](?:[mk]pc|km[_/]?s|msun).*", re.IGNORECASE)
_WIDTHS = {"position": 3, "velocity": 3, "mass": 1}


def open_arrays(path: Path, stated: SourceSettings) -> Source:
    reader: Callable[[Path, SourceSettings, Quantity], Floats] = _from_table
    if path.suffix.lower() in (".npy", ".npz"):
        reader = _from_numpy
    elif path.suffix.lower() in (".h5", ".hdf5") or h5py.is_hdf5(path):
        reader = _from_hdf5
    positions = reader(path, stated, "position") * (1e-3 if stated.units == "kpc/h" else 1)

    def read(quantity: Quantity, rows: Ints) -> Floats:
        values = positions if quantity == "position" else reader(path, stated, quantity)
        if len(values) != len(positions):
            raise InputError(
                f"{path} has {len(positions)} positions but {len(values)} values of {quantity}. "
                f"Name the right ones with --{quantity}."
            )
        return values[rows, 0] if quantity == "mass" else values[rows]

    return Source(len(positions), read)


def _from_table(path: Path, stated: SourceSettings, quantity: Quantity) -> Floats:
    return read_columns(path, partial(_table_columns, stated, quantity))


def _table_columns(stated: SourceSettings, quantity: Quantity, table: Table) -> list[int]:
    if getattr(stated, quantity):
        places = [table.place(name) for name in _split(getattr(stated, quantity))]
    else:
        names = table.names or [f"{place + 1}" for place in range(table.width)]
        places = [names.index(name) for name in _usual(table.path, quantity, names)]
    _require_width(table.path, quantity, len(places))
    name = table.names[places[0]] if table.names else ""
    if quantity == "position" and "kpc" in name.casefold() and not stated.units:
        raise InputError(f"{table.path} has the column {name!r}. If in kpc/h, give --units kpc/h.")
    return places


def _from_numpy(path: Path, stated: SourceSettings, quantity: Quantity) -> Floats:
    try:
        stored = np.load(path, mmap_mode="r")
        if not isinstance(stored, np.ndarray):
            with stored:
                for member in stored.zip.infolist():
                    require_at_most(ARRAY_BYTES, member.file_size, f"{member.filename} in {path}")
                return _from_named(path, stated, quantity, stored)
    except (ValueError, EOFError, BadZipFile):
        raise InputError(
            f"{path} is cut short, or is not a NumPy array of numbers. Save it again with np.save."
        ) from None
    if stored.dtype.names:
        return _from_named(path, stated, quantity, {n: stored[n] for n in stored.dtype.names})
    if stored.ndim != 2:
        raise InputError(f"{path} has shape {stored.shape}. Save one row x, y, z for each tracer.")
    columns = stored if len(stored) == 3 < stored.shape[1] else stored.T
    if len(columns) > max(stored.shape[0], 100):
        raise InputError(f"{path} has shape {stored.shape}. Save one row for each tracer.")
    return _from_named(path, stated, quantity, {f"{n + 1}": c for n, c in enumerate(columns)})


def _from_hdf5(path: Path, stated: SourceSettings, quantity: Quantity) -> Floats:
    datasets = {}

    def note(name: str, item: Any) -> None:
        if isinstance(item, h5py.Dataset) and item.dtype.names:
            datasets.update({f"{name}/{part}": item.fields(part) for part in item.dtype.names})
        elif isinstance(item, h5py.Dataset) and item.shape:
            datasets[name] = item

    try:
        with h5py.File(path, "r", locking=False) as file:
            file.visititems(note)
            return _from_named(path, stated, quantity, datasets)
    except OSError:
        raise InputError(f"{path} cannot be read as HDF5. Copy or save it again.") from None


def _from_named(
    path: Path, stated: SourceSettings, quantity: Quantity, arrays: Mapping[str, Any]
) -> Floats:
    given = getattr(stated, quantity)
    names = [n.lstrip("/") for n in _split(given)] if given else _usual(path, quantity, [*arrays])
    if missing := [name for name in names if name not in arrays]:
        raise InputError(f"{path} has no {missing[0]!r}, only {_listed([*arrays])}. Choose those.")
    chosen = [arrays[name] for name in names]
    size = sum(each.size * each.dtype.itemsize for each in chosen)
    require_at_most(ARRAY_BYTES, size, f"The {quantity} in {path}")
    parts = [np.asarray(each[...]) for each in chosen]
    for name, part in zip(names, parts, strict=True):
        if part.dtype.kind not in "iuf" or part.ndim not in (1, 2) or len(part) != len(parts[0]):
            raise InputError(
                f"In {path}, {name!r} has type {part.dtype} and shape {part.shape}. "
                f"The {quantity} needs real numbers, in one row for each tracer."
            )
    values = np.column_stack(parts).astype(float)
    _require_width(path, quantity, values.shape[1])
    return values


def _usual(path: Path, quantity: Quantity, names: Sequence[str]) -> list[str]:
    """The one way to find a quantity among these names. Positions may be all that there is."""
    own = [plain_name(_UNIT.sub("", name).rpartition("/")[2].strip()) for name in names]
    ways = [way for way in map(_split, _USUAL[quantity]) if set(way) <= set(own)]
    if len(ways) == 1 and all(own.count(part) == 1 for part in ways[0]):
        return [names[own.index(part)] for part in ways[0]]
    if quantity == "position" and (len(names) == 1 or list(names) == ["1", "2", "3"]):
        return list(names)
    raise InputError(
        f"It is not clear which part of {path} is the {quantity}: it has {_listed(names)}. "
        f"Give --{quantity}, with names or with column numbers from 1, separated by commas."
    )


def _require_width(path: Path, quantity: Quantity, width: int) -> None:
    if width != _WIDTHS[quantity]:
        raise InputError(
            f"The {quantity} in {path} has {width} columns, but needs {_WIDTHS[quantity]}. "
            f"Name them with --{quantity}, separated by commas."
        )


def _split(names: str) -> list[str]:
    return [name.strip() for name in names.split(",")]


def _listed(names: Sequence[str]) -> str:
    if names and names[-1] == f"{len(names)}":
        return f"{len(names)} unnamed columns"
    return ", ".join(names[:12]) + (" and more" if names[12:] else "") or "nothing"
