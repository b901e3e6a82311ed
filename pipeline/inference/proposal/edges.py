"""The edges of the training set, and how much of the posterior a run would add beyond them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from ...common.arrays import Bools, Floats
from ...emulator.hull import hull_planes
from ...emulator.model import RedshiftEmulator
from ...physics.parameters import COSMOLOGY, THERMAL, TRANSFER
from ...physics.transfer import transfer_function
from ..assumptions import hull_members, hull_pairs
from ..posterior import Posterior
from ..prior import name_at
from .design import Runs


class Edge(Protocol):
    """It keeps the points of the posterior that lie beyond it, each with one `share` of it."""

    def gain(self, runs: Runs) -> Floats:
        """The share of the posterior that each run alone would bring inside."""

    def after(self, runs: Runs) -> "Edge": ...


@dataclass(frozen=True, eq=False)
class _Box:
    """`place` gives [run, d]. A run that is `doubt`ful of its place may reach so much further."""

    place: Callable[[Runs], Floats]
    low: Floats
    high: Floats
    points: Floats
    share: float
    doubt: str = ""

    def gain(self, runs: Runs) -> Floats:
        places, margin = self.place(runs), runs.values.get(self.doubt, 0)
        inside = np.ones((len(runs), len(self.points)), dtype=bool)
        for place, low, high, points in zip(
            places.T, self.low, self.high, self.points.T, strict=True
        ):
            if points.min(initial=low) < low:
                inside &= np.minimum(place - margin, low)[:, None] <= points
            if points.max(initial=high) > high:
                inside &= np.maximum(place + margin, high)[:, None] >= points
        return np.asarray(self.share * inside.sum(axis=1))

    def after(self, runs: Runs) -> "_Box":
        places, margin = self.place(runs), np.reshape(runs.values.get(self.doubt, 0), (-1, 1))
        low = np.minimum(self.low, (places - margin).min(axis=0, initial=np.inf))
        high = np.maximum(self.high, (places + margin).max(axis=0, initial=-np.inf))
        beyond = ((self.points < low) | (self.points > high)).any(axis=1)
        return replace(self, low=low, high=high, points=self.points[beyond])


@dataclass(frozen=True, eq=False)
class _Hull:
    """Only runs that are `eligible` will join the `corners`."""

    place: Callable[[Runs], Floats]
    eligible: Callable[[Runs], Bools]
    corners: Floats
    points: Floats
    share: float

    def gain(self, runs: Runs) -> Floats:
        """A point joins the hull if the ray from the run through it goes on to meet the hull."""
        normals, offsets = hull_planes(self.corners)
        of_runs, of_points = (x @ normals.T - offsets for x in (self.place(runs), self.points))
        (beyond,) = np.nonzero((of_runs > 0).any(axis=1) & self.eligible(runs))
        enters = np.ones((len(beyond), len(self.points)), dtype=np.float32)
        leaves = np.full_like(enters, np.inf)
        for run, point in zip(of_runs[beyond].T, of_points.T, strict=True):
            start = run.astype(np.float32)[:, None]
            approach = start - point.astype(np.float32)
            with np.errstate(divide="ignore", invalid="ignore"):
                crossing = start / approach
            np.maximum(enters, crossing, out=enters, where=approach >= 0)
            np.minimum(leaves, crossing, out=leaves, where=approach < 0)
        gain = np.zeros(len(runs))
        gain[beyond] = self.share * np.count_nonzero(enters <= leaves, axis=1)
        return gain

    def after(self, runs: Runs) -> "_Hull":
        corners = np.vstack([self.corners, self.place(runs)[self.eligible(runs)]])
        normals, offsets = hull_planes(corners)
        beyond = (self.points @ normals.T > offsets).any(axis=1)
        return replace(self, corners=corners, points=self.points[beyond])


def edges_of(posterior: Posterior, wider: Posterior, points: Floats) -> dict[str, Edge]:
    """By name. `points` sample the `wider` posterior."""
    redshifts = [each.emulator for each in posterior.likelihood.theory.redshifts]
    rows = wider.likelihood.theory.emulator_rows(wider.prior.expand(points))
    edges: dict[str, Edge] = {}
    for emulator, at_z in zip(redshifts, rows, strict=True):
        columns = dict(zip(emulator.param_names, at_z.T, strict=True))
        edges |= _boxes(emulator, columns)
        edges |= _hulls(posterior, emulator, columns)
    return edges


def _boxes(emulator: RedshiftEmulator, columns: Mapping[str, Floats]) -> Iterator[tuple[str, Edge]]:
    coverage, share = emulator.coverage, 1 / len(next(iter(columns.values())))
    for name, boxed in zip(emulator.param_names, coverage.boxed, strict=True):
        # The hull lies within the ranges of T0 and u0.
        if boxed and name in (*TRANSFER, *COSMOLOGY, "gamma_igm"):
            full = name_at(name, emulator.z if name in THERMAL else None)
            low, high = np.array(coverage.bounds[name])[:, None]
            yield (
                f"the range of {full}",
                _Box(_picking(full), low, high, columns[name][:, None], share, f"{name}_error"),
            )
    if coverage.envelope.size:

        def curves(runs: Runs) -> Floats:
            shape = (runs.values[name][:, None] for name in TRANSFER)
            return transfer_function(coverage.envelope_k, *shape)

        low, high = coverage.envelope
        yield "the envelope of T(k)", _Box(curves, low, high, curves(Runs(columns)), share)


def _hulls(
    posterior: Posterior,
    emulator: RedshiftEmulator,
    columns: Mapping[str, Floats],
) -> Iterator[tuple[str, Edge]]:
    quantities, known = posterior.prior.quantities, emulator.coverage.runs
    members = hull_members(quantities, emulator.z, known)

    def eligible(runs: Runs) -> Bools:
        """A run that passes a limit of the prior counts for nothing, so it must keep clear."""
        clear = np.ones(len(runs), dtype=bool)
        for sign in (-1, 1):
            states = {
                name: state + sign * error * (1 if name == "gamma_igm" else state)
                for name in THERMAL
                if (error := runs.values.get(f"{name}_error")) is not None
                for state in [runs.values[name_at(name, emulator.z)]]
            }
            clear &= hull_members(quantities, emulator.z, states)
        return clear

    for pair in hull_pairs(quantities, posterior.settings.hulls, emulator):
        names = [name_at(name, emulator.z if name in THERMAL else None) for name in pair]
        corners = np.column_stack([known[name] for name in pair])
        corners = corners[np.broadcast_to(members, len(corners))]
        points = np.column_stack([columns[name] for name in pair])
        hull = _Hull(_picking(*names), eligible, corners, points, 1 / len(points))
        yield f"the hull of {' and '.join(names)}", hull


def _picking(*names: str) -> Callable[[Runs], Floats]:
    return lambda runs: np.column_stack([runs.values[name] for name in names])
