"""Numba compilation with a cache that is never stale and never shared between CPU types.

Numba checks only the file of the cached function, not those of the functions and constants that it
uses. So the cache folder is named after all jitted source, the physics package and the CPU. It lies
in the user's cache, which makes a read-only install work.
"""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from llvmlite import binding
from numba.core.caching import FunctionCache
from numba.core.sigutils import normalize_signature

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])


def _cache_key() -> str:
    key = hashlib.sha256(numba.__version__.encode())
    key.update(binding.get_host_cpu_name().encode())
    key.update(binding.get_host_cpu_features().flatten().encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        text = source.read_bytes()
        if b"jit import" in text or source.parent.name == "physics":
            key.update(text)
    return key.hexdigest()[:16]


def _cache_folder() -> str | None:
    """None if it cannot be written, as on a compute node that mounts homes read-only."""
    try:
        caches = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
        root = Path(os.environ.get("NUMBA_CACHE_DIR") or caches / "darkforest").expanduser()
        (folder := root.absolute() / _cache_key()).mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except (OSError, RuntimeError) as error:
        log.warning(
            "Compiled code cannot be kept (%s), so every run compiles it again. "
            "Set NUMBA_CACHE_DIR to a folder that you can write.",
            error,
        )
        return None
    return str(folder)


_CACHE = _cache_folder()


class _CheckedCache(FunctionCache):  # type: ignore[misc]
    """Jobs that compile one function for different types at once can take the same file name.

    Numba would then run the code for one type on the other, so such an entry is compiled again.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, _CACHE
        try:
            super().__init__(function)
        finally:
            numba.config.CACHE_DIR = users_folder

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        found = super().load_overload(sig, target_context)
        return found if found and found.signature.args == normalize_signature(sig)[0] else None


def jit(**options: Any) -> Callable[[Function], Function]:
    """`numba.njit`, cached, without the GIL and with NumPy's rules for division by zero.

    A function with `fastmath` is always inlined. A call would otherwise reach another copy of it,
    which rounds differently, in the process that compiles than in those that read the cache.
    """
    options = {"forceinline": bool(options.get("fastmath")), **options}

    def compiled(function: Function) -> Function:
        dispatcher = numba.njit(nogil=True, error_model="numpy", **options)(function)
        if _CACHE:
            dispatcher._cache = _CheckedCache(function)
        return cast(Function, dispatcher)

    return compiled
