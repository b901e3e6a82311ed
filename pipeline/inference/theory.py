"""The flux power that the emulator predicts at the data's points."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..common.arrays import Floats, Ints
from ..emulator.model import Emulator, Prediction, RedshiftEmulator
from ..emulator.process import lift
from ..physics.models.base import Model
from ..physics.parameters import TRANSFER
from .binning import Interpolation, km_s_per_unit, require_within
from .prior import Prior
from .suite import Suite


@dataclass(frozen=True, eq=False)
class _Redshift:
    """`columns` picks the emulator's inputs from the values followed by alpha, beta and gamma."""

    emulator: RedshiftEmulator
    points: slice
    columns: Ints


class Theory:
    """Predictions at points (z, k in s/km) in order of z, from rows of a prior's values."""

    def __init__(
        self, emulator: Emulator, model: Model, prior: Prior, suite: Suite, *, z: Floats, k: Floats
    ) -> None:
        self._emulator, self._model, self._prior, self._suite = emulator, model, prior, suite
        self._k, self.logarithmic = k, emulator.recipe != "paper"
        at = [emulator.at(each) for each in z]
        starts = [i for i in range(len(z)) if i == 0 or at[i] is not at[i - 1]]
        self.redshifts = [
            _Redshift(at[start], slice(start, stop), self._columns(at[start]))
            for start, stop in zip(starts, [*starts[1:], len(z)], strict=True)
        ]
        self._omega_m = prior.index["omega_m"]
        omega_m = prior.quantities[self._omega_m]
        extremes = np.unique([omega_m.low, omega_m.high])
        for each in self.redshifts:
            km_s = self._km_s(emulator.k_units, each, extremes)
            require_within(k[each.points], each.emulator.k, km_s, z=each.emulator.z)
        fixed = len(extremes) == 1
        self._fixed_background = suite.background(extremes) if fixed else None
        self._fixed_binnings = self._binnings(extremes) if fixed else None

    def shape(self, values: Floats) -> Floats:
        """alpha, beta and gamma."""
        named = {name: values[:, self._prior.index[name]] for name in self._model_names}
        background = self._fixed_background or self._suite.background(values[:, self._omega_m])
        return self._model.shape(named, **background)

    def emulator_rows(self, values: Floats) -> list[Floats]:
        """What the emulator of each redshift takes."""
        extended = np.hstack([values, self.shape(values)])
        return [extended[:, each.columns] for each in self.redshifts]

    def predict(self, values: Floats) -> tuple[Floats, Floats]:
        """The power and the emulator's error, both [row, point] in km/s, for covered values."""
        pairs = zip(self.redshifts, self.emulator_rows(values), strict=True)
        predictions = [each.emulator.predict(rows, extrapolate=True) for each, rows in pairs]
        return self.binned(predictions, values[:, self._omega_m])

    def binned(self, predictions: Sequence[Prediction], omega_m: Floats) -> tuple[Floats, Floats]:
        """From the emulator's wavenumbers and units, at each redshift, to the data's."""
        binnings = self._fixed_binnings or self._binnings(omega_m)
        power, sigma = np.empty((2, len(omega_m), len(self._k)))
        for each, predicted, (interpolate, km_s) in zip(
            self.redshifts, predictions, binnings, strict=True
        ):
            power[:, each.points] = km_s * interpolate(predicted.p1d)
            sigma[:, each.points] = km_s * interpolate(predicted.sigma)
        return power, sigma

    def scatter_share(self, values: Floats) -> Floats:
        """[row, z]: how much of the emulator's variance is scatter, which no run will remove."""
        shares = [
            each.process.noise / each.process.predict(lift(each.process_inputs(rows)))[1]
            for each, rows in zip(
                (z.emulator for z in self.redshifts), self.emulator_rows(values), strict=True
            )
        ]
        return np.column_stack(shares)

    def error_correlation(self) -> Floats:
        """Between the emulator's errors at all points. Redshifts are independent."""
        matrix = np.zeros((len(self._k), len(self._k)))
        for each in self.redshifts:
            k = self.wavenumbers(each)
            # The range was checked to within rounding. Two data sets may share a wavenumber.
            modes, which = np.unique(k.clip(*each.emulator.k[[0, -1]]), return_inverse=True)
            block = each.emulator.error_correlation(modes)
            matrix[each.points, each.points] = block[np.ix_(which, which)]
        return matrix

    def wavenumbers(self, redshift: _Redshift) -> Floats:
        """Those of one redshift's points in the emulator's units, at the middle omega_m."""
        omega_m = self._prior.quantities[self._omega_m]
        middle = np.array([(omega_m.low + omega_m.high) / 2])
        return self._k[redshift.points] * self._km_s(self._emulator.k_units, redshift, middle)

    def with_pending(self, values: Floats) -> "Theory":
        """The errors that will remain once a run at these values is in the training set."""
        later = copy(self)
        later.redshifts = [
            replace(each, emulator=each.emulator.with_pending_runs(rows))
            for each, rows in zip(self.redshifts, self.emulator_rows(values[None]), strict=True)
        ]
        return later

    @cached_property
    def _model_names(self) -> list[str]:
        # omega_m is always there, so that a model without parameters still sees every row.
        return [*(parameter.name for parameter in self._model.parameters), "omega_m"]

    def _columns(self, emulator: RedshiftEmulator) -> Ints:
        quantities = self._prior.quantities
        here = {q.parameter: i for i, q in enumerate(quantities) if q.z in (None, emulator.z)}
        if has_transfer(emulator.param_names):
            here |= {name: len(quantities) + i for i, name in enumerate(TRANSFER)}
        return np.array([here[name] for name in emulator.param_names])

    def _km_s(self, unit: str, redshift: _Redshift, omega_m: Floats) -> Floats:
        h = self._suite.background(omega_m)["h"]
        return km_s_per_unit(unit, redshift.emulator.z, omega_m=omega_m, h=h)

    def _binnings(self, omega_m: Floats) -> list[tuple[Interpolation, Floats]]:
        """The paper interpolates P linearly; a power law is closer between the longest modes."""
        binnings = []
        for each in self.redshifts:
            k = np.outer(self._km_s(self._emulator.k_units, each, omega_m), self._k[each.points])
            interpolation = Interpolation.between(each.emulator.k, k, logarithmic=self.logarithmic)
            binnings.append(
                (interpolation, self._km_s(self._emulator.p1d_units, each, omega_m)[:, None])
            )
        return binnings


def has_transfer(param_names: Sequence[str]) -> bool:
    """Only all three together mean the transfer function."""
    return set(TRANSFER) <= set(param_names)
