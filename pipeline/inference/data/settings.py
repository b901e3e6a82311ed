"""One data set: where it comes from, how it is cut and what it is marginalized over."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveFloat, model_validator

from ...common.settings import Range, Settings
from ...physics.models.settings import ModelSettings
from .catalogue import PUBLISHED

Column = int | str


def _listed(given: Any) -> Any:
    return [given] if isinstance(given, int | float | str) else given


class Columns(Settings):
    """Each by name or counted from 1. Those left out are found from the header."""

    z: Column | None = Field(default=None, description="The column of redshift.")
    k: Column | None = Field(default=None, description="The column of wavenumber.")
    p1d: Column | None = Field(default=None, description="The column of flux power.")
    errors: Annotated[tuple[Column, ...] | None, BeforeValidator(_listed)] = Field(
        default=None, description="The columns of errors, to be added in quadrature."
    )


class TableSettings(Settings):
    """What a user's own table does not say about itself."""

    columns: Columns = Field(default=Columns(), description="Which column holds what.")
    redshift: float | None = Field(
        default=None, ge=0, description="The redshift of a table with no column for it."
    )
    k_scale: Literal["linear", "log10", "ln"] | None = Field(
        default=None, description="Whether the table holds k or its logarithm."
    )
    k_units: Literal["s/km", "h/Mpc", "1/Mpc"] | None = Field(
        default=None, description="The unit of k, whose inverse is the unit of P."
    )
    quantity: Literal["P", "kP/pi"] | None = Field(
        default=None, description="Whether the power and its errors are P or kP/pi."
    )
    omega_m: float | None = Field(
        default=None, gt=0, le=1, description="The matter density that a table in Mpc assumed."
    )
    h: float | None = Field(
        default=None, gt=0.2, lt=2, description="The h that a table in 1/Mpc assumed."
    )
    covariance: Path | None = Field(
        default=None, description="The covariance of the table's rows: a matrix, or rows i, j, C."
    )
    inverse_covariance: Path | None = Field(
        default=None, description="The inverse of that covariance, in its place."
    )

    @model_validator(mode="after")
    def _one_matrix(self) -> Self:
        if self.covariance and self.inverse_covariance:
            raise ValueError("give covariance or inverse_covariance, not both")
        return self


class MockSettings(Settings):
    truth: dict[str, float] = Field(
        default={}, description="The model parameters and simulation inputs of the mock."
    )
    model: ModelSettings | None = Field(
        default=None, description="The mock's dark matter model, if not the analysis's own."
    )
    tau0: float = Field(default=1.0, gt=0, description="The mock's scaling of tau_eff.")
    relative_error: float = Field(
        default=0.1, gt=0, description="The error of each point, as a fraction of its power."
    )
    noise: bool = Field(default=False, description="Whether to scatter the points by their errors.")
    seed: int = Field(default=0, ge=0, description="Seed of that scatter.")


class ResolutionSettings(Settings):
    fwhm_km_s: float = Field(gt=0, description="The resolution that the data were corrected for.")
    uncertainty: float = Field(default=0.1, gt=0, le=0.2, description="Its fractional error.")
    per_redshift: bool = Field(default=False, description="Whether each redshift has its own.")


class NoiseSettings(Settings):
    p1d_km_s: PositiveFloat | dict[float, PositiveFloat] = Field(
        description="The white noise power that was subtracted: one value, or one per redshift."
    )
    uncertainty: float = Field(default=0.1, gt=0, description="Its fractional error.")
    per_redshift: bool = Field(default=False, description="Whether each redshift has its own.")


class TemplateSettings(Settings):
    name: str = Field(pattern=r"^[A-Za-z]\w*$", description="The name of its amplitude.")
    path: Path = Field(description="A table of z, k in s/km and the template, or of the last two.")
    kind: Literal["ratio", "fraction", "power"] = Field(
        description="Whether it is P' / P, P' / P - 1, or P' - P in km/s."
    )
    range: Range = Field(description="The amplitude's flat prior; 0 is no effect and 1 the table.")
    sigma: float | None = Field(
        default=None, gt=0, description="The width of a Gaussian prior about 0, if any."
    )


class NuisanceSettings(Settings):
    resolution: ResolutionSettings | None = Field(
        default=None, description="An error in the spectrograph's resolution."
    )
    noise: NoiseSettings | None = Field(
        default=None, description="An error in the subtracted noise."
    )
    si_iii: bool = Field(default=False, description="Absorption by SiIII, correlated with HI.")
    templates: tuple[TemplateSettings, ...] = Field(
        default=(), description="Your own effects in k and z, each with a free amplitude."
    )


class DataSettings(TableSettings):
    name: Literal["boera2019", "xq100", "kodiaq-squad"] | None = Field(
        default=None, description="A published data set: boera2019, xq100 or kodiaq-squad."
    )
    path: Path | None = Field(
        default=None, description="A folder with the published set's files, or your own table."
    )
    mock: MockSettings | None = Field(
        default=None, description="Mock data, from a simulation outside the training set."
    )
    label: str | None = Field(
        default=None, description="What results call these data, if not their name or file's."
    )
    k_range: Range | None = Field(default=None, description="Keep only this range of k, in s/km.")
    z_range: Range | None = Field(default=None, description="Keep only this range of redshift.")
    drop_redshifts: Annotated[tuple[float, ...], BeforeValidator(_listed)] = Field(
        default=(), description="Redshifts to leave out."
    )
    nuisance: NuisanceSettings = Field(
        default=NuisanceSettings(), description="Systematic effects to marginalize over."
    )

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        return {"path" if "." in given or "/" in given else "name": given}

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.mock is None) == (self.name is None and self.path is None):
            raise ValueError("give either a mock, or the name or path of a measurement")
        stated = set(self.model_dump(exclude_defaults=True)) & set(TableSettings.model_fields)
        if stated and (self.mock or self.name):
            keys = ", ".join(sorted(stated))
            raise ValueError(f"only your own table takes {keys}, not {self.name or 'a mock'}")
        return self

    def files(self) -> list[Path]:
        """Every file that loading would read."""
        if self.name:
            published = PUBLISHED[self.name]
            own = [(self.path or published.cache) / name for name in published.checksums]
        else:
            own = [path for path in (self.path, self.covariance, self.inverse_covariance) if path]
        return own + [template.path for template in self.nuisance.templates]
