"""Which dark matter model an analysis tests."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from ...common.settings import Settings


class ModelSettings(Settings):
    name: Literal["ula"] = Field(default="ula", description="The model: ula.")

    @model_validator(mode="before")
    @classmethod
    def _from_bare_name(cls, given: Any) -> Any:
        return {"name": given} if isinstance(given, str) else given

    def files(self) -> list[Path]:
        """The user's files that the model is built from."""
        return []
