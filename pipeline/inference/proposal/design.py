"""Runs that have been made, and runs that could be."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from ...common.arrays import Floats, Ints
from ...emulator.model import RedshiftEmulator
from ...physics.parameters import THERMAL
from ...physics.treecool import UVTable
from ..prior import name_at


@dataclass(frozen=True, eq=False)
class Design:
    """Each input's range, equal at both ends if fixed, and its value in each training run.

    `windows` holds that of u0 for each redshift, from the highest. `pending` holds the inputs of
    runs that are not in the training set yet, and `lost` of those that never will be.
    """

    ranges: Mapping[str, tuple[float, float]]
    inputs: Mapping[str, Floats]
    background: UVTable
    windows: Mapping[float, tuple[float, float]]
    pending: Sequence[Mapping[str, float]] = ()
    lost: Sequence[Mapping[str, float]] = ()


@dataclass(frozen=True, eq=False)
class Runs:
    """The ten inputs, and the thermal state expected of them under names like `T0_z4.95`.

    `T0_error` and so on say how well that is known: as a fraction, but for gamma_igm.
    """

    values: Mapping[str, Floats]

    def __len__(self) -> int:
        return len(self.values["alpha"])

    def __getitem__(self, which: Ints | list[int]) -> Self:
        return type(self)({name: column[which] for name, column in self.values.items()})

    def __add__(self, others: Self) -> Self:
        return type(self)({n: np.append(v, others.values[n]) for n, v in self.values.items()})

    def rows(self, emulator: RedshiftEmulator) -> Floats:
        """As the emulator takes them, at the middle of its range of tau0."""
        middle = np.full(len(self), np.mean(emulator.coverage.bounds.get("tau0", 1)))
        names = (name_at(n, emulator.z if n in THERMAL else None) for n in emulator.param_names)
        return np.column_stack([middle if n == "tau0" else self.values[n] for n in names])


@dataclass(frozen=True)
class Proposal:
    """One run. `target` is what its `inputs` should give, in the posterior's parameters.

    `exploration` is the term at that place. `gain` is the share of the emulator's variance over
    the posterior that the run should remove, and `edges` the share of the posterior that it should
    add beyond each edge of the training set. The paper's rule estimates neither.
    """

    inputs: dict[str, float]
    target: dict[str, float]
    exploration: float
    gain: float | None = None
    edges: dict[str, float] = field(default_factory=dict)
