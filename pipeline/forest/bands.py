"""The pieces into which particles and spectra are cut for threads."""

from collections.abc import Callable

import numpy as np

from ..common.arrays import Floats, Singles
from ..common.workers import Workers
from . import ranks

#: A band of spectra of this many pixels stays in one core's cache.
_BAND_PIXELS = 1 << 17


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
        with Workers(threads) as pool:
            return sum(pool.map(measure, [tau[band] for band in bands(*tau.shape)]))

    return np.asarray(sum(ranks.from_each(own_sum)))
