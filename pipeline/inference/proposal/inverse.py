"""From a point of the posterior back to the inputs of a simulation."""

from collections.abc import Mapping

import numpy as np
from scipy.interpolate import RBFInterpolator

from ...common.arrays import Bools, Floats
from ...common.errors import InputError
from ...physics.parameters import COSMOLOGY, HEATING, INPUTS, THERMAL, TRANSFER
from ..posterior import Posterior
from ..prior import name_at
from .design import Design

_ROUNDING = 1e-9


class InverseMap:
    """The paper's map: multiquadric interpolation of each heating input between the runs.

    It works from the cosmology, the dark matter and the thermal state at the lowest redshift.
    """

    def __init__(self, posterior: Posterior, design: Design) -> None:
        self._posterior, self._design = posterior, design
        self._lowest = min(
            (each.emulator for each in posterior.likelihood.theory.redshifts), key=lambda e: e.z
        )
        known = {**design.inputs, **self._lowest.coverage.runs}
        self._heating = [name for name in HEATING if np.ptp(design.ranges[name])]
        candidates = ("n_s", "A_s", *TRANSFER, *THERMAL)
        self._features = [name for name in candidates if name in known and np.ptp(known[name])]
        if self._heating:
            features = np.column_stack([known[name] for name in self._features])
            self._origin, self._extent = features.min(axis=0), np.ptp(features, axis=0)
            self._interpolate = RBFInterpolator(
                (features - self._origin) / self._extent,
                np.column_stack([design.inputs[name] for name in self._heating]),
                kernel="multiquadric",
                epsilon=len(features) ** (1 / len(self._features)),  # one over the mean spacing
                smoothing=1e-9,  # so that a repeated run does no harm
            )

    def inputs(self, points: Floats) -> tuple[dict[str, Floats], Bools]:
        """The ten inputs for each point, and whether all of them lie in the design's ranges."""
        prior, ranges = self._posterior.prior, self._design.ranges
        values = prior.expand(points)
        named = {name: np.full(len(points), np.mean(ranges[name])) for name in INPUTS}
        if self._posterior.model.parameters or np.ptp(ranges["alpha"]):
            alpha, beta, gamma = self._posterior.likelihood.theory.shape(values).T
            # Without a cut-off, beta and gamma mean nothing.
            named["beta"] = np.where(alpha > 0, beta, named["beta"])
            named["gamma"] = np.where(alpha > 0, gamma, named["gamma"])
            named["alpha"] = alpha
        for name in (*COSMOLOGY, *THERMAL):
            column = prior.index.get(name_at(name, self._lowest.z if name in THERMAL else None))
            if column is not None:
                named[name] = values[:, column]
        if self._heating:
            features = np.column_stack([named[name] for name in self._features])
            heating = self._interpolate((features - self._origin) / self._extent)
            named.update(zip(self._heating, heating.T, strict=True))
        inputs = {name: named[name] for name in INPUTS}
        return inputs, np.asarray(np.all(list(self._within(inputs).values()), axis=0))

    def refusal(self, points: Floats) -> InputError:
        """The error for when none of these points can be simulated."""
        within = self._within(self.inputs(points)[0])
        name = min(within, key=lambda name: within[name].mean())
        return InputError(
            f"The posterior calls for {name} outside its range {list(self._design.ranges[name])}, "
            f"so no run can be proposed. Widen inputs.{name}."
        )

    def _within(self, inputs: Mapping[str, Floats]) -> dict[str, Bools]:
        return {
            name: (inputs[name] >= low - _ROUNDING * abs(low))
            & (inputs[name] <= high + _ROUNDING * abs(high))
            for name, (low, high) in self._design.ranges.items()
        }
