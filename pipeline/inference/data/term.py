"""What a nuisance term offers to the likelihood."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

from ...common.arrays import Floats
from ...physics.parameters import Parameter


@dataclass(frozen=True, eq=False)
class Term(ABC):
    """A change to the predicted power, bound to the points of one data set.

    Each parameter's `valid` range is its flat prior and its `fiducial` value has no effect.
    `sigmas` holds the width of a Gaussian prior about that value, for those that have one.
    """

    parameters: tuple[Parameter, ...]
    sigmas: Mapping[str, float]
    needs_mean_flux: ClassVar[bool] = False

    @abstractmethod
    def apply(self, p1d: Floats, values: Mapping[str, Floats], mean_flux: Floats | None) -> Floats:
        """New p1d[walker, point], from values[name][walker] and mean_flux[walker, point]."""
