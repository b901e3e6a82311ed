"""The keys that tell whether a stored result still follows from the settings.

Each hashes a stage's settings, its algorithm's version and the keys of what it was made from. A
user's file enters by its content. Paths, times and site settings never enter.
"""

from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

from pydantic import BaseModel

from ..common.provenance import digest, file_digest
from ..emulator.settings import ALGORITHM_VERSION as EMULATOR_VERSION
from ..forest.settings import ALGORITHM_VERSION as SPECTRA_VERSION
from ..inference.settings import PROPOSAL_VERSION, SAMPLER_VERSION
from ..simulation.settings import ALGORITHM_VERSION as INPUTS_VERSION
from ..voids.learning.settings import ALGORITHM_VERSION as NETWORKS_VERSION
from ..voids.settings import ALGORITHM_VERSION as FINDER_VERSION
from .settings import AnyConfig, Config, VoidConfig

if TYPE_CHECKING:
    from .simulations import Planned

DESIGN_VERSION = 1


class RunKeys(Generic[AnyConfig]):
    """Of the stages that all probes share: up to the training set."""

    _measurement_version: int

    def __init__(self, config: AnyConfig) -> None:
        self.config = config

    @cached_property
    def simulation_settings(self) -> dict[str, Any]:
        return dict(plain(self.config.simulation))

    @cached_property
    def measurement_settings(self) -> dict[str, Any]:
        return dict(plain(getattr(self.config, self.config.measurement)))

    @cached_property
    def design(self) -> str:
        return digest(DESIGN_VERSION, plain(self.config.design), self.config.inputs)

    def simulation(self, planned: "Planned") -> str:
        return digest(INPUTS_VERSION, self._simulation, planned.overrides, planned.parameters)

    def measurement(self, simulation: str) -> str:
        """Of what takes the snapshots to make."""
        return digest(self._measurement_version, self._measurement, simulation)

    def result(self, measurement: str) -> str:
        """Of all that is stored for a simulation."""
        return measurement

    def training(self, results: Sequence[str], left_out: Sequence[int]) -> str:
        return digest(results, left_out)

    @cached_property
    def _simulation(self) -> str:
        return digest(self.simulation_settings)

    @cached_property
    def _measurement(self) -> str:
        return digest(self.measurement_settings)


class Keys(RunKeys[Config]):
    """Of the forest."""

    _measurement_version = SPECTRA_VERSION

    @cached_property
    def simulation_settings(self) -> dict[str, Any]:
        settings = self.config.simulation
        table = _contents([settings.uv_table]) if settings.uv_table else None
        return {**plain(settings), "uv_table": table}

    def result(self, measurement: str) -> str:
        """u0 can be found again without the snapshots."""
        return digest(self._windows, measurement)

    def training(self, results: Sequence[str], left_out: Sequence[int]) -> str:
        return digest(self.config.training.rescalings, results, left_out)

    def emulator(self, training: str) -> str:
        return digest(EMULATOR_VERSION, plain(self.config.emulator), training)

    def chain(self, emulator: str, analysis: str, side_runs: Sequence[str]) -> str:
        """A chain does not depend on when sampling stops, so a stricter target continues it."""
        config, settings = self.config, self.config.analyses[analysis]
        models = [settings.model, *(d.mock.model for d in settings.data if d.mock and d.mock.model)]
        files = [file for model in models for file in model.files()]
        files += [file for data in settings.data for file in data.files()]
        sampler = (SAMPLER_VERSION, config.sampler.walkers, config.sampler.seed)
        residual = config.calibration.residual if config.calibration.better else None
        return digest(sampler, plain(settings), _contents(files), emulator, side_runs, residual)

    def summary(self, chain: str) -> str:
        return digest(plain(self.config.sampler), chain)

    def proposal(self, summaries: Sequence[str]) -> str:
        return digest(PROPOSAL_VERSION, plain(self.config.propose), self.config.inputs, summaries)

    @cached_property
    def _windows(self) -> list[tuple[float, float]]:
        return [self.config.training.u0_windows[z] for z in self.config.simulation.redshifts]


class VoidKeys(RunKeys[VoidConfig]):
    _measurement_version = FINDER_VERSION

    def simulation(self, planned: "Planned") -> str:
        """The id sets the phases."""
        return digest(super().simulation(planned), planned.id)

    def model(self, training: str, analysis: str) -> str:
        return digest(NETWORKS_VERSION, plain(self.config.analyses[analysis]), training)

    def evaluation(self, model: str) -> str:
        return digest(self.config.training.cross_validate, model)

    def inference(self, model: str, mocks: Sequence[str]) -> str:
        return digest(model, mocks)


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
