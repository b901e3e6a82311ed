"""Which dark matter model an analysis tests."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ...common.settings import Range, Settings


class CurveSettings(Settings):
    """How to read tables of a transfer function or a linear power spectrum."""

    cdm: Path | None = Field(
        default=None, description="The same output for CDM, unless the tables are already ratios."
    )
    column: int | str | None = Field(
        default=None, description="The column to read, by name or counted from 1."
    )
    quantity: Literal["transfer", "power"] | None = Field(
        default=None, description="Whether that column is T(k), or power such as P(k) or T^2."
    )
    k_units: Literal["h/Mpc", "1/Mpc"] | None = Field(
        default=None, description="The unit of k, where the header gives none and it is not h/Mpc."
    )
    h: float | None = Field(
        default=None, gt=0.2, lt=2, description="The Hubble parameter of the tables, such as 0.67."
    )
    max_residual: float = Field(
        default=0.1, gt=0, description="The most by which a fit may miss T^2, at any k."
    )


#: The keys that each model needs, and those that it also takes.
_KEYS: dict[str, tuple[set[str], set[str]]] = {
    "wdm": (set(), {"fit", "spin"}),
    "scattering": ({"mass_ev"}, set()),
    "free": (set(), {"ranges"}),
    "table": ({"parameter", "values", "paths", "h"}, {"unit", *CurveSettings.model_fields}),
    "python": ({"path"}, set()),
}


class ModelSettings(CurveSettings):
    name: Literal["ula", "wdm", "scattering", "free", "cdm", "table", "python"] = Field(
        default="ula", description="The model: ula, wdm, scattering, free, cdm, table or python."
    )
    fit: Literal["viel2005", "vogel2023"] = Field(
        default="viel2005", description="The thermal relic's fit: viel2005 or vogel2023."
    )
    spin: Literal["1/2", "3/2"] = Field(
        default="1/2", description="The thermal relic's spin: 1/2, or 3/2 with vogel2023."
    )
    mass_ev: float | None = Field(
        default=None, gt=0, description="The particle mass at which scattering is bounded, in eV."
    )
    ranges: dict[Literal["alpha", "beta", "gamma"], Range] = Field(
        default={}, description="Ranges of the free model, in place of the paper's."
    )
    parameter: str | None = Field(
        default=None, description="The tables' parameter; name it log10_... to get a limit on it."
    )
    unit: str = Field(default="", description="The unit of the quantity in that parameter.")
    values: tuple[float, ...] = Field(default=(), description="The parameter of each curve.")
    paths: tuple[Path, ...] = Field(
        default=(), description="One table for each value, or one with a column for each."
    )
    path: Path | None = Field(default=None, description="A Python file that defines MODEL.")

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, given: Any) -> Any:
        if not isinstance(given, str):
            return given
        return {"name": "python", "path": given} if given.endswith(".py") else {"name": given}

    @model_validator(mode="after")
    def _keys_suit_the_model(self) -> Self:
        needed, optional = _KEYS.get(self.name, (set(), set()))
        given = set(self.model_dump(exclude_defaults=True)) - {"name"}
        if foreign := given - needed - optional:
            keys = ", ".join(sorted(foreign))
            raise ValueError(f"the {self.name} model takes no {keys}; remove it or change the name")
        if missing := needed - given:
            raise ValueError(f"the {self.name} model needs {', '.join(sorted(missing))}")
        if (self.fit, self.spin) == ("viel2005", "3/2"):
            raise ValueError("viel2005 is for spin 1/2; set fit to vogel2023 for spin 3/2")
        return self

    @model_validator(mode="after")
    def _one_curve_per_value(self) -> Self:
        if self.name != "table":
            return self
        if not 2 <= len(set(self.values)) == len(self.values):
            raise ValueError(f"values {list(self.values)} must be two or more, each different")
        if len(self.paths) not in (1, len(self.values)):
            raise ValueError(f"{len(self.values)} values need as many paths, or a single one")
        if len(self.paths) == 1 and (self.cdm or self.column):
            raise ValueError("a single table holds k and one ratio per value; drop cdm and column")
        return self

    def files(self) -> list[Path]:
        """The user's files that the model is built from."""
        return [path for path in (self.path, *self.paths, self.cdm) if path]
