"""Simulations outside the training set: mocks, calibration runs and the direct test."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from ..common.provenance import digest, file_digest
from ..inference.data.settings import MockSettings
from ..physics.models.settings import ModelSettings
from .keys import plain
from .settings import Config


@dataclass(frozen=True)
class SideRun:
    """`given` holds inputs and, with a `model`, its parameters. `overrides` change `simulation`."""

    role: Literal["mock", "calibration", "test"]
    given: Mapping[str, float]
    model: ModelSettings | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)

    @property
    def key(self) -> str:
        files = [file_digest(f) for f in (self.model.files() if self.model else []) if f.is_file()]
        return digest(self.role, self.given, plain(self.model), files, self.overrides)


def mock_run(config: Config, analysis: str, mock: MockSettings) -> SideRun:
    model = mock.model or config.analyses[analysis].model
    return SideRun("mock", {**config.fixed_inputs, **mock.truth}, model)


def calibration_pairs(config: Config) -> list[list[tuple[SideRun, SideRun]]]:
    """For each better run, and each point: the run like the training set's, and the better one."""
    return [
        [
            (_calibration(config, point), _calibration(config, point, better.model_dump()))
            for point in config.calibration.points
        ]
        for better in config.calibration.better
    ]


def realisations(config: Config) -> list[SideRun]:
    seeds = config.calibration.seeds
    changes = [{}, *({"seed": seed} for seed in seeds)] if seeds else []
    return [_calibration(config, config.calibration.points[0], each) for each in changes]


def side_runs_of(config: Config, analysis: str) -> list[SideRun]:
    """All that one analysis needs."""
    mocks = [each.mock for each in config.analyses[analysis].data if each.mock]
    paired = (run for pairs in calibration_pairs(config) for pair in pairs for run in pair)
    return [*(mock_run(config, analysis, mock) for mock in mocks), *paired, *realisations(config)]


def wanted_side_runs(config: Config) -> dict[str, SideRun]:
    return {run.key: run for name in config.analyses for run in side_runs_of(config, name)}


def _calibration(
    config: Config, point: Mapping[str, float], changes: Mapping[str, Any] = {}
) -> SideRun:
    overrides = {name: value for name, value in changes.items() if value is not None}
    return SideRun("calibration", config.completed(point), overrides=overrides)
