"""What every dark matter model offers."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ...common.arrays import Floats
from ...common.errors import InputError
from ..parameters import COSMOLOGY, HEATING, MEASURED, Parameter

Shape = tuple[ArrayLike, ArrayLike, ArrayLike]

#: The Hubble parameter of the fiducial cosmology, at which axions and scattering were fitted.
FIDUCIAL_H = 0.6686

_TAKEN = {"h", "omega_dm", *COSMOLOGY, *HEATING, *MEASURED}
_SIGNS = np.array([1.0, 1.0, -1.0])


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

    def __post_init__(self) -> None:
        names = [parameter.name for parameter in self.parameters]
        for name, parameter in zip(names, self.parameters, strict=True):
            if not name.isidentifier() or name in _TAKEN or names.count(name) > 1:
                raise InputError(
                    f"The {self.name} model cannot have a parameter named {name!r}. "
                    "Choose a word that no other parameter has."
                )
            if not -np.inf < parameter.valid[0] < parameter.valid[1] < np.inf:
                raise InputError(
                    f"{name} of the {self.name} model has the range {parameter.valid}. "
                    "Give a finite (low, high)."
                )
        if self.limit and not (
            self.limit.parameter in names and self.limit.parameter.startswith("log10_")
        ):
            raise InputError(
                f"The {self.name} model's limit is on {self.limit.parameter!r}. It must be on one "
                "of its parameters, which is a log10 and has a name that starts with log10_."
            )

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
        physical = np.isfinite(shape) & (shape * _SIGNS >= 0)
        if not physical.all():
            found = ", ".join(f"{each:g}" for each in shape[~physical.all(axis=1)][0])
            raise InputError(
                f"The {self.name} model gives (alpha, beta, gamma) = ({found}), which is no "
                "cut-off: the signs must be (+, +, -). Correct its formula or its ranges."
            )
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
