"""Numba compilation with a cache that is never stale and never shared between CPU types.

Numba checks only the file of the cached function, not those of the functions that it calls. So
the cache folder is named after all jitted source and the CPU. It lies in the user's cache, which
makes a read-only install work.
"""

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_folder() -> Path:
    key = hashlib.sha256(numba.__version__.encode())
    key.update(binding.get_host_cpu_name().encode())
    key.update(binding.get_host_cpu_features().flatten().encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        text = source.read_bytes()
        if b"jit import" in text:
            key.update(text)
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("NUMBA_CACHE_DIR") or home / "darkforest") / key.hexdigest()[:16]


_CACHE = str(_cache_folder())


def jit(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached, without the GIL and with NumPy's rules for division by zero."""

    def compiled(function: Function) -> Function:
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
        try:
            decorate = numba.njit(cache=True, nogil=True, error_model="numpy", **options)
            return cast(Function, decorate(function))
        finally:
            numba.config.CACHE_DIR = users_folder

    return compiled
