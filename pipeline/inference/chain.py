"""A Markov chain, its file and its convergence."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import fft

from ..common.arrays import Floats
from ..common.errors import DarkforestError
from ..common.files import replacing
from ..common.hdf5 import bounded
from ..common.provenance import require_known_format
from .settings import SamplerSettings

#: One step in so many is kept.
THINNING = 5
#: Autocorrelation times that are dropped from the start, on top of the warm-up.
_BURN_IN = 3
_SOKAL_WINDOW = 5


@dataclass(frozen=True, eq=False)
class Chain:
    """`points[kept step, walker, parameter]` after the warm-up, with their log posterior."""

    names: tuple[str, ...]
    points: Floats
    log_posterior: Floats

    @property
    def steps(self) -> int:
        return THINNING * len(self.points)

    @cached_property
    def autocorrelation_steps(self) -> float:
        """The longest of any parameter."""
        return THINNING * float(autocorrelation_time(self.points).max())

    @property
    def burn_in(self) -> int:
        """In kept steps."""
        return int(min(_BURN_IN * self.autocorrelation_steps, self.steps / 2) / THINNING)

    @property
    def effective_samples(self) -> float:
        walkers: int = self.points.shape[1]
        return (self.steps - THINNING * self.burn_in) * walkers / self.autocorrelation_steps

    def converged(self, settings: SamplerSettings) -> bool:
        return self.steps >= self.steps_needed(settings)

    def steps_needed(self, settings: SamplerSettings) -> float:
        per_walker: float = settings.effective_samples / self.points.shape[1] + _BURN_IN
        return max(settings.autocorrelation_times, per_walker) * self.autocorrelation_steps

    def samples(self) -> Floats:
        return self.points[self.burn_in :].reshape(-1, len(self.names))


def autocorrelation_time(series: Floats) -> Floats:
    """Of `series[step, walker, column]`, in steps, with the window of Sokal (1997).

    Offsets are taken from the mean of all walkers, not from each one's own. So walkers that are
    stuck apart give a time as long as the chain, where their own means would hide them.
    """
    steps = len(series)
    size = fft.next_fast_len(2 * steps, real=True)
    times = np.empty(series.shape[2])
    for column in range(len(times)):
        offsets = series[:, :, column].T - series[:, :, column].mean()
        covariance = fft.irfft((abs(fft.rfft(offsets, size)) ** 2).sum(axis=0), size)[:steps]
        running = 2 * np.cumsum(covariance) / covariance[0] - 1 if covariance[0] else [steps]
        settled = np.flatnonzero(np.arange(len(running)) >= _SOKAL_WINDOW * np.asarray(running))
        times[column] = max(running[settled[0]] if len(settled) else steps, 1)
    return times


def write_chain(path: Path, chain: Chain, stamp: Mapping[str, Any]) -> None:
    """By rename, since an open HDF5 writer would lock readers out."""
    with replacing(path) as temporary, h5py.File(temporary, "w") as file:
        file["names"], file["points"] = list(chain.names), chain.points
        file["log_posterior"] = chain.log_posterior
        file.attrs.update(thinning=THINNING, burn_in=chain.burn_in, key=stamp["key"])
        file.attrs.update(format_version=stamp["format_version"], provenance=json.dumps(stamp))


def read_chain(path: Path, *, key: str | None = None) -> Chain | None:
    """The stored chain; None if there is none, or if it was made under another `key`."""
    if not path.exists():
        return None
    try:
        with h5py.File(path) as file:
            require_known_format(file.attrs, path)
            if key not in (None, file.attrs["key"]):
                return None
            names = tuple(bounded(file["names"]).asstr()[:])
            return Chain(names, *(bounded(file[name])[:] for name in ("points", "log_posterior")))
    except (OSError, KeyError) as error:
        raise DarkforestError(f"{path} is damaged ({error}). Delete it to sample again.") from None
