"""The keys that tell whether a stored result still follows from the settings.

Each hashes a stage's settings, its algorithm's version and the keys of what it was made from. A
user's file enters by its content. Paths, times and site settings never enter.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ..common.provenance import digest, file_digest
from ..emulator.settings import ALGORITHM_VERSION as EMULATOR_VERSION
from ..forest.settings import ALGORITHM_VERSION as SPECTRA_VERSION
from ..inference.settings import PROPOSAL_VERSION, SAMPLER_VERSION
from ..simulation.settings import ALGORITHM_VERSION as INPUTS_VERSION
from .settings import Config

DESIGN_VERSION = 1


class Keys:
    def __init__(self, config: Config) -> None:
        self._config = config

    @cached_property
    def simulation_settings(self) -> dict[str, Any]:
        settings = self._config.simulation
        table = _contents([settings.uv_table]) if settings.uv_table else None
        return {**plain(settings), "uv_table": table}

    @cached_property
    def spectra_settings(self) -> dict[str, Any]:
        return dict(plain(self._config.spectra))

    @cached_property
    def design(self) -> str:
        return digest(DESIGN_VERSION, plain(self._config.design), self._config.inputs)

    def simulation(self, parameters: Mapping[str, float], overrides: Mapping[str, Any]) -> str:
        return digest(INPUTS_VERSION, self._simulation, overrides, parameters)

    def power(self, simulation: str) -> str:
        """Of what takes the snapshots to make: the flux power, T0 and gamma_igm."""
        return digest(SPECTRA_VERSION, self._spectra, simulation)

    def flux(self, power: str) -> str:
        """Of that together with u0."""
        return digest(self._windows, power)

    def training(self, fluxes: Sequence[str], left_out: Sequence[int]) -> str:
        return digest(self._config.training.rescalings, fluxes, left_out)

    def emulator(self, training: str) -> str:
        return digest(EMULATOR_VERSION, plain(self._config.emulator), training)

    def chain(self, emulator: str, analysis: str, side_runs: Sequence[str]) -> str:
        """A chain does not depend on when sampling stops, so a stricter target continues it."""
        config, settings = self._config, self._config.analyses[analysis]
        models = [settings.model, *(d.mock.model for d in settings.data if d.mock and d.mock.model)]
        files = [file for model in models for file in model.files()]
        files += [file for data in settings.data for file in data.files()]
        sampler = (SAMPLER_VERSION, config.sampler.walkers, config.sampler.seed)
        residual = config.calibration.residual if config.calibration.better else None
        return digest(sampler, plain(settings), _contents(files), emulator, side_runs, residual)

    def summary(self, chain: str) -> str:
        return digest(plain(self._config.sampler), chain)

    def proposal(self, summaries: Sequence[str]) -> str:
        return digest(PROPOSAL_VERSION, plain(self._config.propose), self._config.inputs, summaries)

    @cached_property
    def _simulation(self) -> str:
        return digest(self.simulation_settings)

    @cached_property
    def _spectra(self) -> str:
        return digest(self.spectra_settings)

    @cached_property
    def _windows(self) -> list[tuple[float, float]]:
        return [self._config.training.u0_windows[z] for z in self._config.simulation.redshifts]


def plain(value: Any) -> Any:
    """Settings as JSON would return them, without paths."""
    if isinstance(value, BaseModel | dict):
        return {str(key): plain(each) for key, each in dict(value).items()}
    if isinstance(value, tuple | list):
        return [plain(each) for each in value]
    return None if isinstance(value, Path) else value


def _contents(files: Iterable[Path]) -> list[str]:
    """A missing file makes a result stale, and the stage that needs it then says so."""
    return [file_digest(file) if file.is_file() else "missing" for file in files]
