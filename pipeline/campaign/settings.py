"""The contents of campaign.yaml: each package's settings, and the campaign's own."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)
from typing_extensions import TypeVar

from ..common.settings import Range, Settings
from ..emulator.settings import EmulatorSettings
from ..forest.settings import SpectraSettings
from ..inference.settings import AnalysisSettings, ProposalSettings, SamplerSettings
from ..physics.parameters import INPUTS, VOID_INPUTS, Parameter
from ..scheduler.settings import Resources, SchedulerSettings
from ..simulation.settings import BoxSettings, GravitySettings, Launch, SimulationSettings
from ..voids.learning.settings import LearningSettings
from ..voids.settings import FinderSettings, TracerSettings


class DesignSettings(Settings):
    runs: int = Field(default=50, ge=4, le=100_000, description="Points of the Latin hypercube.")
    seed: int = Field(default=0, ge=0, description="The same seed gives the same design.")
    extra_runs: tuple[dict[str, float], ...] = Field(
        default=(), description="Further runs; inputs left out take their fiducial values."
    )


class Exclusions(Settings):
    exclude: tuple[int, ...] = Field(default=(), description="Ids of runs to go on without.")


class TrainingSettings(Exclusions):
    rescalings: int = Field(
        default=10, ge=2, description="Values of tau0 taken from each simulation."
    )
    u0_windows: dict[float, Range] = Field(
        default={4.95: (6.0, 13.0), 4.58: (4.6, 13.0), 4.24: (4.2, 12.0)},
        description="For each snapshot, the redshifts between which u0 adds up the heat.",
    )


class BetterRun(Settings):
    particles: int = Field(ge=4, le=8192, description="Of each kind along a side.")
    box_mpc_h: float | None = Field(default=None, gt=0, description="By default the same box.")


class CalibrationSettings(Settings):
    better: tuple[BetterRun, ...] = Field(
        default=(), description="Runs that correct the emulator, as {particles: N, box_mpc_h: L}."
    )
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**31)], ...] = Field(
        default=(), description="Runs with these other phases give the sample variance."
    )
    points: tuple[dict[str, float], ...] = Field(
        default=({},),
        min_length=1,
        description="Where those are run; inputs left out are fiducial.",
    )
    residual: float = Field(
        default=0.5, ge=0, description="A correction's error, as a share of itself."
    )


class VoidSettings(Settings):
    tracers: TracerSettings = Field(default=TracerSettings(), description="What the finder sees.")
    finder: FinderSettings = Field(default=FinderSettings(), description="Which voids it keeps.")


class VoidTrainingSettings(Exclusions):
    cross_validate: bool = Field(
        default=False,
        description="Test on each tenth of the runs in turn, not on one. Trains nine more models.",
    )


class Allowances(Settings):
    max_core_hours: float | None = Field(
        default=None, gt=0, description="Start nothing beyond this."
    )
    attempts: int = Field(default=3, ge=1, description="Failures after which a run is given up.")
    max_lost: int = Field(
        default=0,
        ge=0,
        description="Given-up runs that a round may go on without; results record them.",
    )


class RunSettings(Allowances):
    max_rounds: int | None = Field(
        default=20, ge=0, description="Batches after the initial design."
    )
    max_simulations: int | None = Field(default=None, ge=1, description="Training runs in all.")
    hold_for_approval: bool = Field(
        default=False, description="Each new batch waits for `run --approve`."
    )
    direct_test: bool = Field(
        default=False, description="Close with one held-out simulation at the 95% limit."
    )


class Site(SchedulerSettings, Launch):
    site_file: Path | None = Field(
        default=None,
        description="A YAML file of these settings to share between campaigns. It wins.",
    )
    simulate: Resources = Field(default=Resources(), description="For each simulation.")
    spectra: Resources = Field(
        default=Resources(), description="For the spectra of each simulation."
    )
    voids: Resources = Field(default=Resources(), description="For the voids of each simulation.")
    search: Resources = Field(
        default=Resources(), description="For each job that searches for hyperparameters."
    )
    search_jobs: int = Field(default=2, ge=1, le=1000, description="Jobs that share that search.")
    analyse: Resources = Field(default=Resources(), description="For training and what follows.")


class BaseConfig(Settings):
    """What the shared machinery needs of every probe's settings."""

    #: The inputs that a simulation takes.
    parameters: ClassVar[Mapping[str, Parameter]]
    #: What is measured from a simulation. It names the job, and its sections here and in `Site`.
    measurement: ClassVar[Literal["spectra", "voids"]]
    #: The settings of `Site` that only the other probe uses.
    unused: ClassVar[tuple[str, ...]]

    format_version: Literal[1] = Field(default=1, description="Of this file.")
    probe: str
    inputs: dict[str, float | Range]
    design: DesignSettings = Field(default=DesignSettings(), description="The initial design.")

    if TYPE_CHECKING:  # Each probe declares these itself, at their place in its file.
        simulation: BoxSettings
        training: Exclusions
        run: Allowances
        scheduler: Site

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        """Of every input; a fixed one has equal ends."""
        return {n: v if isinstance(v, tuple) else (v, v) for n, v in self.inputs.items()}

    @property
    def fixed_inputs(self) -> dict[str, float]:
        return {name: value for name, value in self.inputs.items() if isinstance(value, float)}

    def completed(self, given: Mapping[str, float]) -> dict[str, float]:
        """Every input: those given, else the fiducial value, else the middle of the range."""
        return {
            name: given.get(name, value if low <= value <= high else (low + high) / 2)
            for name, (low, high) in self.ranges.items()
            for value in [self.parameters[name].fiducial]
        }

    @classmethod
    def require_valid_input(cls, name: str, *values: float) -> None:
        if name not in cls.parameters:
            raise ValueError(f"{name} is not an input; they are {', '.join(cls.parameters)}")
        low, high = cls.parameters[name].valid
        for value in values:
            if not low <= value <= high:
                raise ValueError(
                    f"{name} = {value:g} is outside [{low:g}, {high:g}], where it is valid"
                )

    def _require_within_inputs(self, key: str, runs: Iterable[Mapping[str, float]]) -> None:
        for name, value in (item for run in runs for item in run.items()):
            low, high = self.ranges.get(name, (value, value))
            if name not in self.parameters or not low <= value <= high:
                raise ValueError(f"{key}: {name} = {value:g} is not within inputs; change one")

    @field_validator("inputs", mode="wrap")
    @classmethod
    def _every_input(cls, given: Any, validated: ValidatorFunctionWrapHandler) -> Any:
        inputs = validated(given)
        for name in (name for name, value in given.items() if isinstance(value, bool)):
            raise ValueError(f"{name} must be a number or [low, high], not yes or no")
        for name, value in inputs.items():
            cls.require_valid_input(name, *(value if isinstance(value, tuple) else [value]))
        if not any(isinstance(value, tuple) for value in inputs.values()):
            raise ValueError("every input is fixed; give at least one a range, as [low, high]")
        return {name: inputs.get(name, each.fiducial) for name, each in cls.parameters.items()}

    @model_validator(mode="after")
    def _extra_runs_are_within_inputs(self) -> Self:
        self._require_within_inputs("design.extra_runs", self.design.extra_runs)
        return self


def _names_a_folder(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+-]{0,99}", name):
        raise ValueError(f"{name!r} names a folder; use letters, digits and _.+-")
    return name


FolderName = Annotated[str, AfterValidator(_names_a_folder)]
Scheduling = Annotated[Site, Field(description="Where jobs run. None of this affects results.")]


class Config(BaseConfig):
    """Of a campaign on the Lyman-alpha forest."""

    parameters = INPUTS
    measurement = "spectra"
    unused = ("voids", "search", "search_jobs")

    probe: Literal["forest"] = Field(default="forest", description="The Lyman-alpha forest.")
    inputs: dict[str, float | Range] = Field(
        description="A value or [low, high]. alpha is in Mpc/h, T_rei in K and A_s at 2/Mpc."
    )
    simulation: SimulationSettings = Field(
        default=SimulationSettings(), description="Shared by all runs."
    )
    spectra: SpectraSettings = Field(
        default=SpectraSettings(), description="Mock spectra and flux power."
    )
    training: TrainingSettings = Field(
        default=TrainingSettings(), description="The training table."
    )
    emulator: EmulatorSettings = Field(
        default=EmulatorSettings(), description="The Gaussian process."
    )
    calibration: CalibrationSettings = Field(
        default=CalibrationSettings(), description="Resolution, box size and sample variance."
    )
    analyses: dict[FolderName, AnalysisSettings] = Field(
        min_length=1, description="Each has a model, data and priors. All share the simulations."
    )
    steering: str | None = Field(
        default=None, description="The analysis that chooses new runs; by default the first."
    )
    sampler: SamplerSettings = Field(default=SamplerSettings(), description="emcee.")
    propose: ProposalSettings = Field(default=ProposalSettings(), description="The next batch.")
    run: RunSettings = Field(
        default=RunSettings(), description="Budgets, and what to do about failures."
    )
    scheduler: Scheduling = Site()

    @property
    def steering_name(self) -> str:
        return self.steering or next(iter(self.analyses))

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.steering_name not in self.analyses:
            raise ValueError(f"steering: {self.steering!r} is not among the analyses")
        for z in set(self.simulation.redshifts) - self.training.u0_windows.keys():
            raise ValueError(f"training.u0_windows has no window for z = {z:g}; add one")
        self._require_within_inputs("calibration.points", self.calibration.points)
        initial = self.design.runs + len(self.design.extra_runs)
        if initial > (self.run.max_simulations or initial):
            raise ValueError(f"run.max_simulations is below the design's {initial} runs; raise it")
        return self


class VoidConfig(BaseConfig):
    """Of a campaign on cosmic voids."""

    parameters = VOID_INPUTS
    measurement = "voids"
    unused = ("spectra",)

    probe: Literal["voids"] = Field(default="voids", description="Cosmic voids.")
    inputs: dict[str, float | Range] = Field(
        description="A value or [low, high]. The networks infer those with a range."
    )
    simulation: GravitySettings = Field(
        default=GravitySettings(), description="Gravity alone; shared by all runs."
    )
    voids: VoidSettings = Field(default=VoidSettings(), description="Each run's catalogue.")
    training: VoidTrainingSettings = Field(
        default=VoidTrainingSettings(), description="Which runs the networks learn from."
    )
    analyses: dict[FolderName, LearningSettings] = Field(
        default={"deep_sets": LearningSettings()},
        description="Each trains its own networks. With none, {}, PyTorch is not needed.",
    )
    mocks: tuple[dict[str, float], ...] = Field(
        default=({},),
        description="Runs outside the training set to infer from; inputs left out are fiducial.",
    )
    run: Allowances = Field(
        default=Allowances(), description="The budget, and what to do about failures."
    )
    scheduler: Scheduling = Site()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        self._require_within_inputs("mocks", self.mocks)
        baryons, matter = self.ranges["Omega_b"][1], self.ranges["Omega_m"][0]
        if baryons > 0.9 * matter:
            raise ValueError(
                f"inputs: Omega_b = {baryons:g} leaves too little dark matter in Omega_m = "
                f"{matter:g}; lower it"
            )
        return self


PROBES: dict[str, type[BaseConfig]] = {"forest": Config, "voids": VoidConfig}

#: Left unstated, it is the forest's.
AnyConfig = TypeVar("AnyConfig", bound=BaseConfig, default=Config, covariant=True)
