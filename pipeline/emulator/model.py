"""A trained emulator: prediction, saving and loading, with NumPy and h5py alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import h5py
import numpy as np

from ..common.arrays import Floats
from ..common.errors import InputError
from ..common.hdf5 import read_record, reading, write_attributes, write_record
from ..common.provenance import FORMAT_VERSION
from .calibration import Calibration
from .coverage import Coverage
from .features import Features, Polynomial
from .process import GaussianProcess, lift
from .table import REDSHIFT_TOLERANCE

_PENDING_RESCALINGS = 10
#: The most pairs of a point and a training point that are held at once.
_PAIRS = 2**19


class Prediction(NamedTuple):
    """The flux power and its standard error, both [point, k] in the table's units."""

    p1d: Floats
    sigma: Floats


@dataclass(frozen=True, eq=False)
class RedshiftEmulator:
    """The emulator at one redshift. Points are arrays [n, P], in the order of `param_names`.

    Their `features`, less `origin` and times `projection`, are the inputs of the `process`. If
    `logarithmic`, that gives the departure from `trend[term, k]` of the coefficients of ln P in
    the `polynomial`; otherwise it gives P / `trend` - 1.
    """

    z: float
    k: Floats
    coverage: Coverage
    features: Features
    origin: Floats
    projection: Floats
    polynomial: Polynomial
    trend: Floats
    logarithmic: bool
    process: GaussianProcess
    calibration: Calibration

    @property
    def param_names(self) -> tuple[str, ...]:
        return self.coverage.param_names

    def predict(self, points: Floats, *, extrapolate: bool = False) -> Prediction:
        """The flux power. A point that is not covered is an error unless `extrapolate` is set."""
        points = self._as_points(points)
        if not extrapolate:
            self._require_covered(points)
        if len(points) <= (most := _PAIRS // len(self.process.inputs)):
            return self._predict(points)
        p1d, sigma = np.empty((2, len(points), len(self.k)))
        for first in range(0, len(points), most):
            part = slice(first, first + most)
            p1d[part], sigma[part] = self._predict(points[part])
        return Prediction(p1d, sigma)

    def _predict(self, points: Floats) -> Prediction:
        centred = self.features(points) - self.origin
        x = lift(centred @ self.projection)
        mean, variance = self.process.predict(x)
        sigma = self.calibration.sigma(x, variance)
        if not self.logarithmic:
            return Prediction((1 + mean) * self.trend, sigma * self.trend)
        terms = self.polynomial(centred)
        departure = terms[:, None] @ mean.reshape(len(x), *self.trend.shape)
        p1d = np.exp(terms @ self.trend + departure[:, 0])
        return Prediction(p1d, sigma * p1d)

    def error_correlation(self, k: Floats) -> Floats:
        """The correlation matrix of the errors at wavenumbers within the emulator's range."""
        k = np.asarray(k, dtype=float)
        for outside in k[~((k >= self.k[0] * (1 - 1e-6)) & (k <= self.k[-1] * (1 + 1e-6)))][:1]:
            raise InputError(
                f"k = {outside:g} is outside the emulator's range [{self.k[0]:g}, {self.k[-1]:g}]. "
                "Leave it out."
            )
        if not self.calibration.correlation.size:
            return np.eye(len(k))
        weights = np.array([np.interp(k, self.k, unit) for unit in np.eye(len(self.k))])
        covariance = weights.T @ self.calibration.correlation @ weights
        deviation = np.sqrt(np.diag(covariance))
        return np.asarray(covariance / np.outer(deviation, deviation))

    def with_pending(self, points: Floats) -> "RedshiftEmulator":
        """The same mean, with the errors that would remain if `points` were training rows."""
        return replace(self, process=self.process.with_pending(self.process_inputs(points)))

    def without(self, points: Floats) -> "RedshiftEmulator":
        """With these training rows forgotten, though not by the trend or the hyperparameters."""
        return replace(self, process=self.process.without(self.process_inputs(points)))

    def with_pending_runs(self, points: Floats) -> "RedshiftEmulator":
        """As `with_pending`, with each point rescaled over the whole range of tau0."""
        rows = np.repeat(points, _PENDING_RESCALINGS, axis=0)
        if "tau0" in self.param_names:
            tau0 = np.linspace(*self.coverage.bounds["tau0"], _PENDING_RESCALINGS)
            rows[:, self.param_names.index("tau0")] = np.tile(tau0, len(points))
        return self.with_pending(rows)

    def process_inputs(self, points: Floats) -> Floats:
        return (self.features(self._as_points(points)) - self.origin) @ self.projection

    def _as_points(self, points: Floats) -> Floats:
        points = np.asarray(points, dtype=float)
        if points.ndim != 2 or points.shape[1] != len(self.param_names):
            raise InputError(
                f"The points have shape {points.shape}. Give one row per point, with the columns "
                f"{', '.join(self.param_names)}."
            )
        return points

    def _require_covered(self, points: Floats) -> None:
        refused = np.flatnonzero(~self.coverage.covers(points))
        if len(refused):
            raise InputError(
                f"Point {refused[0] + 1} is not covered at z = {self.z:g}: "
                f"{self.coverage.reason(points[refused[0]])}. "
                "Add simulations there, or set extrapolate=True."
            )


@dataclass(frozen=True, eq=False)
class Emulator:
    """One independent emulator for each redshift of a training table."""

    recipe: str
    k_units: str
    p1d_units: str
    redshifts: tuple[RedshiftEmulator, ...]

    @property
    def param_names(self) -> tuple[str, ...]:
        return self.redshifts[0].param_names

    @property
    def z(self) -> Floats:
        return np.array([each.z for each in self.redshifts])

    @property
    def k(self) -> Floats:
        return self.redshifts[0].k

    def at(self, z: float) -> RedshiftEmulator:
        """The emulator at one of the trained redshifts; there is none between them."""
        nearest = min(self.redshifts, key=lambda each: abs(each.z - z))
        if not abs(nearest.z - z) <= REDSHIFT_TOLERANCE:
            known = ", ".join(f"{each:g}" for each in self.z)
            raise InputError(f"The emulator has no redshift {z:g}. Choose one of {known}.")
        return nearest

    def save(self, path: Path, attributes: Mapping[str, Any] | None = None) -> None:
        with h5py.File(path, "w") as file:
            write_attributes(file, {"format_version": FORMAT_VERSION, **(attributes or {})})
            write_record(file, "emulator", self)


def load_emulator(path: Path | str) -> Emulator:
    with reading(Path(path), "an emulator", page="emulator") as file:
        return read_record(file["emulator"], Emulator)
