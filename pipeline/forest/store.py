"""A simulation's flux.h5: one group per snapshot, with the fields of FluxPower."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..common.errors import DarkforestError
from ..common.hdf5 import bounded
from ..common.provenance import FORMAT_VERSION, require_known_format
from .power import FluxPower

_UNITS = {"T0": "K", "k_h_mpc": "comoving h/Mpc", "k_s_km": "s/km"}
_UNITS |= {"p1d": "km/s", "p1d_error": "km/s"}


def write_flux(path: Path, powers: Sequence[FluxPower], attributes: Mapping[str, Any]) -> None:
    """Write straight to `path`. Attributes that are not numbers or text are stored as JSON."""
    with h5py.File(path, "w") as file:
        for name, value in {"format_version": FORMAT_VERSION, **attributes}.items():
            file.attrs[name] = value if np.isscalar(value) else json.dumps(value)
        snapshots = file.create_group("snapshots")
        for index, power in enumerate(powers):
            group = snapshots.create_group(str(index))
            for field in fields(power):
                group[field.name] = getattr(power, field.name)
            for name, unit in _UNITS.items():
                group[name].attrs["units"] = unit


def read_flux(path: Path) -> list[FluxPower]:
    """The measurements, in the order in which they were written."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            require_known_format(file.attrs, path)
            groups = [file[f"snapshots/{index}"] for index in range(len(file["snapshots"]))]
            return [
                FluxPower(**{field.name: _value(group[field.name]) for field in fields(FluxPower)})
                for group in groups
            ]
    except (OSError, KeyError) as error:
        raise DarkforestError(
            f"{path} is missing or damaged ({error}). Restore it, or delete it and "
            "measure the spectra again."
        ) from None


def _value(dataset: Any) -> Any:
    value = bounded(dataset)[()]
    if isinstance(value, bytes):
        return value.decode()
    return value if dataset.shape else value.item()
