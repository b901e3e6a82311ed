"""How the networks are chosen and trained."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from ...common.settings import Range, Settings

#: Raised whenever the same training set and settings would give another model.
ALGORITHM_VERSION = 2

#: The simulations are dealt into this many parts: one to test, one to validate, the rest to train.
FOLDS = 10
#: Two for each part.
FEWEST_SIMULATIONS = 2 * FOLDS

Network = Literal["deep_sets", "histograms", "ellipticity", "contrast"]

#: The default number of epochs is this over the root of the number of simulations.
_SHOWINGS = 500

_DEEP_SETS = {"width": 32, "learning_rate": 3e-3, "weight_decay": 0.1, "batch_size": 16}
_HISTOGRAMS = {
    **{"width": 64, "layers": 2, "dropout": 0.2},
    **{"learning_rate": 3e-3, "weight_decay": 0.1, "batch_size": 32},
}
# Sections 3.3 and 3.1 of Wang et al. (2023).
_DEEP_SET_RANGES = {
    "width": (10, 1000),
    "learning_rate": (1e-8, 1e-4),
    "weight_decay": (1e-12, 1e-3),
}
_HISTOGRAM_RANGES = {
    **{"width": (4, 1000), "layers": (1, 5), "dropout": (0.2, 0.8)},
    **{"learning_rate": (1e-5, 0.1), "weight_decay": (1e-8, 1.0)},
}


class LearningSettings(Settings):
    """A hyperparameter that is None takes its network's default; `resolved` fills those in."""

    network: Network = Field(
        default="deep_sets",
        description="deep_sets; or histograms of ellipticity, of contrast, or (histograms) both.",
    )
    seed: int = Field(
        default=0, ge=0, lt=2**31, description="Seed of the split, the search and the weights."
    )
    members: int = Field(
        default=FOLDS - 1,
        ge=1,
        le=FOLDS - 1,
        description="Networks in the ensemble. Each is validated on another tenth of the suite.",
    )
    epochs: int | None = Field(
        default=None, ge=1, description="Passes over the training set; null suits its size."
    )
    batch_size: int | None = Field(default=None, ge=2, description="Catalogues in each step.")
    width: int | None = Field(default=None, ge=1, description="Neurons in each hidden layer.")
    layers: int | None = Field(default=None, ge=1, description="Hidden layers (histograms only).")
    dropout: float | None = Field(
        default=None, ge=0, lt=1, description="Dropout rate (histograms only)."
    )
    learning_rate: float | None = Field(default=None, gt=0, description="AdamW's peak rate.")
    weight_decay: float | None = Field(default=None, ge=0, description="AdamW's weight decay.")
    cell_size: float = Field(
        default=0.5,
        ge=0,
        le=2,
        description="Deep sets merge voids within cells of so many standard deviations; 0 none.",
    )
    trials: int = Field(
        default=0, ge=0, description="Trials of the hyperparameter search; 0 for no search."
    )
    ranges: dict[str, Range] = Field(
        default={}, description="Search ranges in place of the paper's, as in width: [10, 100]."
    )

    @model_validator(mode="after")
    def _suit_the_network(self) -> Self:
        if self.network == "deep_sets" and (self.layers, self.dropout) != (None, None):
            raise ValueError("layers and dropout are for the histogram networks; leave them out")
        if 0 < self.cell_size < 0.01:
            raise ValueError(f"a cell_size of {self.cell_size} merges next to nothing; write 0")
        for name, (low, high) in self.ranges.items():
            if name not in self._paper_ranges:
                known = ", ".join(self._paper_ranges)
                raise ValueError(f"the search of {self.network} has no {name}, only {known}")
            whole = name in ("width", "layers")
            if low <= 0 or (whole and (low % 1 or high % 1)) or (name == "dropout" and high >= 1):
                raise ValueError(
                    f"{name} cannot range over [{low:g}, {high:g}]; ranges are positive, "
                    "whole for width and layers, and below 1 for dropout"
                )
        return self

    @property
    def _paper_ranges(self) -> dict[str, Any]:
        return _DEEP_SET_RANGES if self.network == "deep_sets" else _HISTOGRAM_RANGES

    def search_ranges(self) -> dict[str, tuple[float, float]]:
        return self._paper_ranges | self.ranges

    def resolved(self, simulations: int) -> Self:
        """With every default that applies to a suite of this size written out."""
        defaults = _DEEP_SETS if self.network == "deep_sets" else _HISTOGRAMS
        unset = {name: value for name, value in defaults.items() if getattr(self, name) is None}
        epochs = self.epochs or max(30, round(_SHOWINGS / simulations**0.5))
        return self.model_copy(update=unset | {"epochs": epochs})
