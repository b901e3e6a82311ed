"""The region of parameter space in which a training set supports predictions."""

import logging
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..common.arrays import Bools, Floats, Ints
from ..common.errors import InputError
from ..physics.parameters import TRANSFER
from ..physics.transfer import transfer_function
from .hull import hull_planes
from .table import TrainingTable, rescaled_columns, transfer_columns, varying_columns

log = logging.getLogger(__name__)

#: T(k) must lie between the runs' lowest and highest at these wavenumbers, in h/Mpc...
ENVELOPE_K = np.geomspace(0.5, 100.0, 16)
#: ...give or take this fraction of the envelope's greatest width, which is near 1 for a design.
ENVELOPE_TOLERANCE = 0.05

_HULL = ("T0", "u0")
#: Fraction of a limit by which a value may pass it, so that rounded copies of a run are covered.
_ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Coverage:
    """A box, the envelope of T(k) and the (T0, u0) hull, at one redshift.

    `boxed` marks the parameters that must be within `limits[P, 2]`. `envelope[2, k]` and the
    hull's rows are empty where the table lacks their parameters.
    """

    param_names: tuple[str, ...]
    limits: Floats
    boxed: Bools
    envelope_k: Floats
    envelope: Floats
    hull_normals: Floats
    hull_offsets: Floats
    run_names: tuple[str, ...]
    run_values: Floats

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """(low, high) of every parameter."""
        pairs = zip(self.param_names, self.limits.tolist(), strict=True)
        return {name: (low, high) for name, (low, high) in pairs}

    @property
    def runs(self) -> dict[str, Floats]:
        """One value per simulation, for each parameter that rescaling leaves alone."""
        return dict(zip(self.run_names, self.run_values.T, strict=True))

    def covers(self, points: Floats) -> Bools:
        """Which of `points[n, P]` are covered."""
        points = np.asarray(points, dtype=float)
        outside = self._outside_box(points).any(axis=1) | self._outside_hull(points)
        return np.asarray(
            ~(outside | self._outside_envelope(points[:, self._transfer]).any(axis=1))
        )

    def covers_transfer(self, abg: Floats) -> Bools:
        """Which dark matter models (alpha, beta, gamma) are covered, whatever else is asked for.

        None is, if the table has none of the three.
        """
        abg = np.asarray(abg, dtype=float)
        covered = ~self._outside_envelope(abg).any(axis=1)
        for name, values in zip(TRANSFER, abg.T, strict=True):
            if name in self.param_names:
                low, high = self._box[:, self.param_names.index(name)]
                covered &= (low <= values) & (values <= high)
        return np.asarray(covered & any(name in self.param_names for name in TRANSFER))

    def reason(self, point: Floats) -> str | None:
        """Why one point is not covered, or None if it is."""
        points = np.asarray(point, dtype=float).reshape(1, -1)
        value = dict(zip(self.param_names, points[0], strict=True))
        for column in np.flatnonzero(self._outside_box(points))[:1]:
            name, (low, high) = self.param_names[column], self.limits[column]
            return (
                f"{name} = {value[name]:.7g} is outside the trained range [{low:.7g}, {high:.7g}]"
            )
        abg = points[:, self._transfer]
        for index in np.flatnonzero(self._outside_envelope(abg))[-1:]:
            low, high = self.envelope[:, index]
            model = ", ".join(f"{each:g}" for each in abg[0])
            return (
                f"(alpha, beta, gamma) = ({model}) has T = {self._curves(abg)[0, index]:.3f} at "
                f"k = {self.envelope_k[index]:.3g} h/Mpc, outside the training runs' envelope "
                f"[{low:.3f}, {high:.3f}]"
            )
        if self._outside_hull(points)[0]:
            return (
                f"(T0, u0) = ({value['T0']:g}, {value['u0']:g}) is outside the training runs' hull"
            )
        return None

    def including(self, points: Floats) -> "Coverage":
        """What would be covered if there were runs at `points[n, P]` too."""
        steady = [self.param_names.index(name) for name in self.run_names]
        runs = np.tile(self.limits.mean(axis=1), (len(self.run_values), 1))
        runs[:, steady] = self.run_values
        runs = np.vstack([runs, points])
        reach = np.vstack([self.limits.T, points])
        normals, offsets = _thermal_hull(self.param_names, runs)
        return replace(
            self,
            limits=np.column_stack([reach.min(axis=0), reach.max(axis=0)]),
            envelope=_envelope(runs[:, self._transfer]),
            hull_normals=normals,
            hull_offsets=offsets,
            run_values=runs[:, steady],
        )

    @cached_property
    def _transfer(self) -> Ints:
        return transfer_columns(self.param_names)

    @cached_property
    def _box(self) -> Floats:
        widened = self.limits + _ROUNDING * np.abs(self.limits) * (-1, 1)
        return np.where(self.boxed, widened.T, [[-np.inf], [np.inf]])

    def _outside_box(self, points: Floats) -> Bools:
        return np.asarray(~((self._box[0] <= points) & (points <= self._box[1])))

    def _outside_hull(self, points: Floats) -> Bools:
        return np.asarray((points @ self.hull_normals.T > self.hull_offsets).any(axis=1))

    def _outside_envelope(self, abg: Floats) -> Bools:
        if not self.envelope.size:
            return np.zeros((len(abg), 0), dtype=bool)
        curves = self._curves(abg)
        inside = (self.envelope[0] <= curves) & (curves <= self.envelope[1])
        return np.asarray(~(inside & (abg[:, :2] >= 0).all(axis=1, keepdims=True)))

    def _curves(self, abg: Floats) -> Floats:
        with np.errstate(all="ignore"):  # unphysical models give NaN, which is outside
            return transfer_function(self.envelope_k, *abg.T[:, :, None])


def coverage_of(table: TrainingTable, z_index: int, *, box_transfer: bool) -> Coverage:
    """With `box_transfer`, alpha, beta and gamma must also lie within their own ranges."""
    names, params = table.param_names, table.params[:, z_index]
    transfer = transfer_columns(names)
    boxed = np.ones(len(names), dtype=bool)
    boxed[transfer] = box_transfer
    steady = ~rescaled_columns(params, table.sim_id)
    first_rows = np.unique(table.sim_id, return_index=True)[1]
    return Coverage(
        names,
        table.limits(z_index),
        boxed,
        ENVELOPE_K,
        _envelope(params[:, transfer]),
        *_thermal_hull(names, params),
        run_names=tuple(name for name, keep in zip(names, steady, strict=True) if keep),
        run_values=params[first_rows][:, steady],
    )


def _envelope(abg: Floats) -> Floats:
    if not abg.size:
        return np.empty((2, 0))
    curves = transfer_function(ENVELOPE_K, *abg.T[:, :, None])
    low, high = curves.min(axis=0), curves.max(axis=0)
    margin = ENVELOPE_TOLERANCE * (high - low).max() + _ROUNDING
    return np.asarray(np.clip([low - margin, high + margin], 0, 1))


def _thermal_hull(names: tuple[str, ...], params: Floats) -> tuple[Floats, Floats]:
    """The hull's inequalities, on whole rows of parameters."""
    columns = [names.index(name) for name in _HULL if name in names]
    if varying_columns(params[:, columns]).sum() == len(_HULL):
        try:
            normals, offsets = hull_planes(params[:, columns])
            return normals @ np.eye(len(names))[columns], offsets
        except InputError:
            log.warning("T0 and u0 lie on a line: only their ranges are checked.")
    return np.empty((0, len(names))), np.empty(0)
