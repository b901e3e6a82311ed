"""What an analysis assumes, how it is sampled, and how it asks for more simulations."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ..common.settings import Settings
from ..physics.models.settings import ModelSettings
from .data.settings import DataSettings

#: Raise these when the same settings would give another chain or another proposal.
SAMPLER_VERSION = 1
PROPOSAL_VERSION = 1

#: One value for all redshifts, or {redshift: value}.
PerRedshift = float | dict[float, float] | None
Positive = Annotated[float, Field(gt=0)]


class PriorSettings(Settings):
    """Flat between `min` and `max`, times a Gaussian if one is given; or `fixed`."""

    min: PerRedshift = Field(default=None, description="The lower limit, or {redshift: limit}.")
    max: PerRedshift = Field(default=None, description="The upper limit, likewise.")
    mean: PerRedshift = Field(default=None, description="Of a Gaussian within those limits.")
    sigma: Positive | dict[float, Positive] | None = Field(default=None, description="Its width.")
    fixed: PerRedshift = Field(default=None, description="A value, in place of sampling.")
    max_step: Positive | None = Field(
        default=None, description="The most by which adjacent redshifts may differ."
    )
    power_law: bool = Field(
        default=False, description="A power law in 1 + z between the first and last redshift."
    )
    flat_in: Literal["log", "value", "inverse"] | None = Field(
        default=None, description="What a log10_ parameter's prior is flat in; by default the log."
    )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.mean is None) != (self.sigma is None):
            raise ValueError("a Gaussian needs both mean and sigma")
        if isinstance(self.min, float) and isinstance(self.max, float) and self.min >= self.max:
            raise ValueError(f"min {self.min:g} is not below max {self.max:g}; swap them")
        if isinstance(self.fixed, float) and len(self.model_dump(exclude_defaults=True)) > 1:
            raise ValueError("a fixed parameter takes no other prior")
        return self


class Correlation(Settings):
    """Between two parameters with Gaussian priors."""

    between: tuple[str, str] = Field(description="Their names, such as tau0_z4.95.")
    coefficient: float = Field(gt=-1, lt=1, description="Their correlation coefficient.")


class Primordial(Settings):
    """A measurement of A_s and n_s at another pivot, such as Planck's."""

    pivot_per_mpc: Positive = Field(default=0.05, description="Where A_s was measured.")
    A_s: Positive = Field(description="The amplitude there.")
    A_s_sigma: Positive = Field(description="Its error.")
    n_s: float = Field(description="The tilt.")
    n_s_sigma: Positive = Field(description="Its error.")
    correlation: float = Field(default=0.0, gt=-1, lt=1, description="Between those errors.")


class AnalysisSettings(Settings):
    model: ModelSettings = Field(description="The dark matter model.")
    data: tuple[DataSettings, ...] = Field(
        min_length=1, description="One data set, or a list of independent ones."
    )
    priors: dict[str, PriorSettings] = Field(
        default={}, description="Anything not named here is flat over what the simulations cover."
    )
    correlations: tuple[Correlation, ...] = Field(
        default=(), description="Between Gaussian priors, as {between: [a, b], coefficient: r}."
    )
    primordial: Primordial | None = Field(
        default=None,
        description="Priors on A_s and n_s given at another pivot, in place of those above.",
    )
    hulls: tuple[tuple[str, str], ...] = Field(
        default=(),
        description="Further pairs that must lie in the training runs' hull, as T0 and u0 do.",
    )
    allow_coarse: bool = Field(
        default=False,
        description="Fit real data even with simulations too coarse for them; for tests only.",
    )

    @field_validator("data", mode="before")
    @classmethod
    def _listed(cls, data: Any) -> Any:
        return data if isinstance(data, list | tuple) else [data]

    @model_validator(mode="after")
    def _one_primordial_prior(self) -> Self:
        given = (self.priors.get(name, PriorSettings()) for name in ("A_s", "n_s"))
        if self.primordial and any(each.mean is not None or each.fixed for each in given):
            raise ValueError("primordial sets the priors of A_s and n_s; remove them from priors")
        return self


class SamplerSettings(Settings):
    walkers: int = Field(
        default=64, ge=8, description="Raised to four per parameter if that is more."
    )
    seed: int = Field(default=0, ge=0, description="The same seed gives the same chain.")
    effective_samples: int = Field(
        default=2000, ge=100, description="Sample until there are this many."
    )
    autocorrelation_times: float = Field(
        default=50,
        ge=20,
        description="A chain shorter than this many is unconverged, and gives no bound.",
    )
    max_steps: int = Field(default=100_000, ge=1, description="Give up here. Raising it continues.")


class Tolerances(Settings):
    rounds: int = Field(
        default=2, ge=1, description="Successive rounds over which results must hold."
    )
    limit_dex: Positive = Field(default=0.05, description="How far the 95% limit may move.")
    marginals_sigma: Positive = Field(
        default=0.2, description="How far the other marginals may move."
    )
    exploration: Positive = Field(
        default=1.0, description="The exploration term must be below this."
    )
    edge_share: Positive = Field(
        default=0.02,
        description="No run may add this share of the posterior beyond the training set's edge.",
    )


class ProposalSettings(Settings):
    rule: Literal["default", "paper"] = Field(
        default="default",
        description="Expected variance reduction, or paper for that of Rogers & Peiris (2021).",
    )
    batches: tuple[Annotated[int, Field(ge=1)], ...] = Field(
        default=(5, 5, 5, 2),
        min_length=1,
        description="Simulations in each round; the last size repeats.",
    )
    exploration_weight: float = Field(default=0.85, ge=0, description="In the paper's rule.")
    displacement_sigma: float = Field(
        default=2.0,
        gt=0,
        description="The paper's scatter about the best point, in posterior standard deviations.",
    )
    seed: int = Field(default=0, ge=0, description="The same seed gives the same batch.")
    convergence: Tolerances = Field(default=Tolerances(), description="When to stop proposing.")
