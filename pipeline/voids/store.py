"""Catalogues on disk: HDF5, CSV with its record beside it, and VIDE's text files."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from pydantic import TypeAdapter, ValidationError

from ..common.errors import InputError
from ..common.files import read_json, read_text, replacing, write_json, write_text
from ..common.hdf5 import bounded, write_attributes
from ..common.provenance import digest, require_known_format, stamp
from ..common.tables import Table, plain_name, read_columns
from .catalogue import DETAILS, ESSENTIALS, Catalogue, Members, Origin, from_columns, table_text
from .settings import ALGORITHM_VERSION
from .vide import centers_file, is_vide, read_vide, vide_texts

HDF5_SUFFIXES = (".h5", ".hdf5")

_ORIGIN = TypeAdapter(Origin)
_UNITS = "lengths in comoving Mpc/h; densities and volume_norm in units of the tracers' mean"


def write_catalogue(
    path: Path, catalogue: Catalogue, attributes: Mapping[str, Any] | None = None
) -> None:
    """Write HDF5, whole or not at all. `attributes`, such as a campaign's stamp, add to its own."""
    with replacing(path) as temporary, h5py.File(temporary, "w") as file:
        write_attributes(file, {**_record(catalogue), **(attributes or {})})
        for name, values in catalogue.columns().items():
            file[f"voids/{name}"] = values
        for name, values in vars(catalogue.members).items() if catalogue.members else ():
            file[f"members/{name}"] = values


def write_csv(path: Path, catalogue: Catalogue) -> None:
    """A plain table. What it was made with goes into NAME.csv.json."""
    columns = catalogue.columns()
    _beside(path).unlink(missing_ok=True)
    write_text(path, table_text(",".join(columns), columns.values(), ","))
    write_json(_beside(path), _record(catalogue))


def write_vide(folder: Path, catalogue: Catalogue) -> None:
    """VIDE's text files of a catalogue from the finder, with a record like that of a CSV."""
    texts = vide_texts(catalogue, folder.resolve().name.removeprefix("sample_"))
    record = _beside(folder / next(iter(texts)))
    record.unlink(missing_ok=True)
    for name, text in texts.items():
        write_text(folder / name, text)
    write_json(record, _record(catalogue))


def read_catalogue(path: Path, *, members: bool = False) -> Catalogue:
    """Read our HDF5 or CSV, or VIDE's: a sample's folder, or any one `centers` or `shapes` file.

    Only HDF5 has `members`, which are large and so are read only on request.
    """
    if path.is_file() and (path.suffix in HDF5_SUFFIXES or h5py.is_hdf5(path)):
        return _read_hdf5(path, members)
    path, read = (centers_file(path), read_vide) if is_vide(path) else (path, _read_csv)
    if (record := read_json(_beside(path))) is None:
        return read(path)
    try:
        require_known_format(record, _beside(path))
        origin, count = _ORIGIN.validate_python(record["origin"]), record["n_voids"]
    except (AttributeError, KeyError, ValidationError):
        raise InputError(f"{_beside(path)} is damaged. Restore or delete it.") from None
    if count == 0 and len(read_text(path).splitlines()) == 1:
        return from_columns({name: np.empty(0) for name in (*ESSENTIALS, *DETAILS)}, origin)
    if len(catalogue := read(path)) != count:
        raise InputError(
            f"{path} has {len(catalogue)} voids, but {_beside(path).name} beside it records "
            f"{count}. Restore the table or, if you changed it on purpose, delete that record."
        )
    return replace(catalogue, origin=origin)


def _record(catalogue: Catalogue) -> dict[str, Any]:
    origin = _ORIGIN.dump_python(catalogue.origin, mode="json")
    key = digest(origin, ALGORITHM_VERSION, catalogue.radius.tolist())
    return stamp(key, units=_UNITS, n_voids=len(catalogue), origin=origin)


def _beside(path: Path) -> Path:
    return path.with_name(f"{path.name}.json")


def _read_hdf5(path: Path, with_members: bool) -> Catalogue:
    try:
        with h5py.File(path, "r", locking=False) as file:
            require_known_format(file.attrs, path)
            members = None
            if with_members and "members" in file:
                members = Members(
                    *(bounded(file["members"][each.name])[()] for each in fields(Members))
                )
            columns = {name: bounded(values)[()] for name, values in file["voids"].items()}
            return from_columns(columns, _ORIGIN.validate_json(file.attrs["origin"]), members)
    except (OSError, KeyError, ValueError):
        raise InputError(
            f"{path} is damaged, or is no void catalogue. `darkforest voids find` makes one."
        ) from None


def _read_csv(path: Path) -> Catalogue:
    names = list(ESSENTIALS)

    def choose(table: Table) -> list[int]:
        own = set(map(plain_name, table.names))
        names[len(ESSENTIALS) :] = (name for name in DETAILS if name in own)
        return [table.place(name) for name in names]

    values = read_columns(path, choose)
    return from_columns(dict(zip(names, values.T, strict=True)), Origin())
