"""What a result was made from: the key that tells when it is stale, and the software."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from .errors import InputError

FORMAT_VERSION = 1

_PACKAGES = (
    *("darkforest", "numpy", "scipy", "numba", "classy"),
    *("fake_spectra", "GPy", "emcee", "torch", "optuna"),
)


def digest(*parts: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


@cache
def software() -> dict[str, str]:
    """Versions of the installed packages that affect results."""
    from importlib.metadata import PackageNotFoundError, version

    versions = {}
    for name in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[name] = version(name)
    return versions


def stamp(key: str, **details: Any) -> dict[str, Any]:
    """The record that goes with every stored result."""
    return {"format_version": FORMAT_VERSION, "key": key, **details, "software": software()}


def require_known_format(record: Mapping[str, Any], path: Path) -> None:
    """Refuse a file, given its JSON or HDF5 attributes, that a later release wrote."""
    found = record.get("format_version", FORMAT_VERSION)
    if found > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {found}, and this darkforest reads up to "
            f"{FORMAT_VERSION}. Upgrade darkforest."
        )
