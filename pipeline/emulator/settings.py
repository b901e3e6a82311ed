"""How an emulator is trained."""

from typing import Literal

from pydantic import Field

from ..common.settings import Settings

#: Raised whenever the same table and settings would give another emulator.
ALGORITHM_VERSION = 4


class EmulatorSettings(Settings):
    recipe: Literal["default", "paper"] = Field(
        default="default",
        description="The emulator: default, or paper for that of Rogers & Peiris (2021).",
    )
    seed: int = Field(
        default=0, ge=0, description="Seed of the optimizer's restarts and of validation folds."
    )
    restarts: int = Field(
        default=2,
        ge=0,
        description="Extra starts of the optimizer; the paper recipe uses them only on failure.",
    )
