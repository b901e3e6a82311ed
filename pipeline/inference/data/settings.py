"""One data set: where it comes from, how it is cut and what it is marginalized over."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ...common.settings import Range, Settings
from ...physics.models.settings import ModelSettings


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


class DataSettings(Settings):
    name: Literal["boera2019"] | None = Field(default=None, description="A published data set.")
    path: Path | None = Field(
        default=None, description="A folder with the published set's files, or your own table."
    )
    mock: MockSettings | None = Field(
        default=None, description="Mock data, from a simulation outside the training set."
    )
    k_range: Range | None = Field(default=None, description="Keep only this range of k, in s/km.")
    z_range: Range | None = Field(default=None, description="Keep only this range of redshift.")

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.mock is None) == (self.name is None and self.path is None):
            raise ValueError("give either a mock, or the name or path of a measurement")
        return self

    def files(self) -> list[Path]:
        """Every file that loading would read."""
        if self.name is None:
            return []
        return [
            (self.path or Path()) / pattern.format(z)
            for pattern in ("flux_power_z_{}.dat", "apjaafee4/Cov_Matrixz={}.dat")
            for z in (4.2, 4.6, 5.0)
        ]
