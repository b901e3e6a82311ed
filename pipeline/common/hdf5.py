"""HDF5 files of results: opening them, and nested dataclasses as groups of plain arrays."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import h5py
import numpy as np

from .errors import InputError
from .limits import ARRAY_BYTES, require_at_most
from .provenance import require_known_format

Record = TypeVar("Record")


@contextmanager
def reading(path: Path, kind: str, *, page: str) -> Iterator[Any]:
    """Open a file that should be `kind`; whatever is missing or malformed is an InputError."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give the path of {kind}.")
    try:
        with h5py.File(path, "r") as file:
            require_known_format(file.attrs, path)
            yield file
    except (OSError, KeyError, TypeError, ValueError, RecursionError) as error:
        detail = str(error).strip('"').splitlines()[0]
        raise InputError(
            f"{path} is not {kind}, or is damaged: {detail}. See docs/{page}.md for the format."
        ) from None


def bounded(dataset: Any) -> Any:
    """A dataset that is to be read whole. A small file can declare one of any size."""
    if not isinstance(dataset, h5py.Dataset):
        raise KeyError(f"{dataset.name} is not an array")
    if dataset.nbytes > ARRAY_BYTES:  # Finding its file's name takes longer than a short read.
        require_at_most(ARRAY_BYTES, dataset.nbytes, f"{dataset.name} in {dataset.file.filename}")
    return dataset


def write_attributes(file: Any, attributes: Mapping[str, Any]) -> None:
    """Numbers and text are stored as they are, anything else as JSON."""
    for name, value in attributes.items():
        file.attrs[name] = value if np.isscalar(value) else json.dumps(value)


def write_record(group: Any, name: str, value: Any) -> None:
    """Store a dataclass, a tuple of them or of names, named arrays, an array, a number or a text.

    Settings, and a dictionary of anything but arrays, are stored as JSON.
    """
    if is_dataclass(value):
        inner = group.require_group(name)
        for field in fields(value):
            write_record(inner, field.name, getattr(value, field.name))
    elif isinstance(value, tuple) and value and is_dataclass(value[0]):
        for index, item in enumerate(value):
            write_record(group.require_group(name), str(index), item)
    elif isinstance(value, tuple):
        group[name] = np.array(value, dtype=h5py.string_dtype())
    elif hasattr(value, "model_dump_json"):  # Importing pydantic would slow `predict`.
        group[name] = value.model_dump_json()
    elif isinstance(value, dict) and any(isinstance(each, np.ndarray) for each in value.values()):
        group.create_group(name).update(value)
    else:
        group[name] = json.dumps(value) if isinstance(value, dict) else value


def read_record(group: Any, kind: type[Record]) -> Record:
    """The dataclass that `write_record` stored."""
    hints = get_type_hints(kind)
    return kind(**{name: _read(group[name], hint) for name, hint in hints.items()})


def _read(node: Any, hint: Any) -> Any:
    if not isinstance(node, h5py.Group):
        bounded(node)
    if get_origin(hint) is tuple:
        if isinstance(node, h5py.Group):
            return tuple(read_record(node[str(i)], get_args(hint)[0]) for i in range(len(node)))
        return tuple(node.asstr()[()])
    if get_origin(hint) is dict:
        if isinstance(node, h5py.Group):
            return {name: bounded(each)[()] for name, each in node.items()}
        return json.loads(node[()])
    if isinstance(node, h5py.Group):
        return read_record(node, hint)
    if hasattr(hint, "model_validate_json"):
        return hint.model_validate_json(node[()])
    if hint is str:
        return node.asstr()[()]
    return node[()] if node.shape else node[()].item()
