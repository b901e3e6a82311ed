"""What every dark matter model offers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ...common.arrays import Floats
from ...common.errors import InputError
from ..parameters import Parameter

Shape = tuple[ArrayLike, ArrayLike, ArrayLike]


@dataclass(frozen=True)
class Limit:
    """The parameter to bound, which is log10 of `symbol` / `unit`, and the end that is like CDM."""

    parameter: str
    cdm_like: Literal["high", "low"]
    symbol: str
    unit: str


@dataclass(frozen=True)
class Model:
    """A map from named parameters to (alpha, beta, gamma), within each parameter's `valid` range.

    `formula` is called with one array per parameter, by name, and with `h` and `omega_dm`.
    """

    name: str
    parameters: tuple[Parameter, ...]
    formula: Callable[..., Shape]
    limit: Limit | None = None
    reference: str = ""

    def shape(
        self, values: Mapping[str, ArrayLike], *, h: Floats | float, omega_dm: Floats | float
    ) -> Floats:
        """One row of alpha (Mpc/h), beta and gamma per point.

        `omega_dm` is the dark matter's share of the critical density, without h^2. `values` may
        hold other names too; they count only towards the number of points.
        """
        own = {p.name: self._within_range(p, values) for p in self.parameters}
        shape = np.empty((max(map(np.size, (h, omega_dm, *values.values()))), 3))
        shape[:, 0], shape[:, 1], shape[:, 2] = self.formula(**own, h=h, omega_dm=omega_dm)
        return shape

    def _within_range(self, parameter: Parameter, values: Mapping[str, ArrayLike]) -> Floats:
        if parameter.name not in values:
            raise InputError(f"The {self.name} model needs a value of {parameter.name}.")
        value = np.atleast_1d(np.asarray(values[parameter.name], dtype=float))
        low, high = parameter.valid
        inside = (value >= low) & (value <= high)
        if not inside.all():
            raise InputError(
                f"{parameter.name} = {value[~inside][0]:.10g} is outside [{low:g}, {high:g}], "
                f"where the {self.name} model holds. Choose a value in that range."
            )
        return value
