"""Threads, and the pieces into which work is cut for them."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
from threadpoolctl import threadpool_limits

from ..common.arrays import Floats
from . import ranks
from .gas import Singles

#: A band of spectra of this many pixels stays in one core's cache.
_BAND_PIXELS = 1 << 17


@contextmanager
def workers(threads: int) -> Iterator[Executor]:
    """A pool whose threads start no BLAS threads of their own, and stop soon after an error."""
    pool = ThreadPoolExecutor(threads)
    with threadpool_limits(1, user_api="blas"):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def pieces(items: range, length: int) -> list[range]:
    return [items[start : start + length] for start in range(0, len(items), length)]


def lines_per_band(pixels: int) -> int:
    return max(1, _BAND_PIXELS // pixels)


def bands(lines: int, pixels: int) -> list[slice]:
    length = lines_per_band(pixels)
    return [slice(start, start + length) for start in range(0, lines, length)]


def summed_over_bands(measure: Callable[[Singles], Floats], tau: Singles, threads: int) -> Floats:
    """The sum of `measure` over every band of every rank's spectra."""

    def own_sum() -> Floats | int:
        with workers(threads) as pool:
            return sum(pool.map(measure, [tau[band] for band in bands(*tau.shape)]))

    return np.asarray(sum(ranks.from_each(own_sum)))
