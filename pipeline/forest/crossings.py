"""Which lines cross which particles, and the absorber that each crossing makes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, Ints
from ..common.cells import sort_into_cells
from ..common.jit import jit
from ..physics.constants import BOLTZMANN, GAS_HYDROGEN_FRACTION, KM, PROTON_MASS
from ..simulation.snapshot import UNIT_LENGTH_CM, UNIT_MASS_G, Header
from .gas import Gas
from .profiles import ABSORBER, CROSS_SECTION_CM3_S, Absorbers
from .sightlines import ACROSS, Sightlines

Indices = NDArray[np.uint32]

#: fake_spectra's value, 0.7% above the atom's. It is kept so that the engines agree.
HYDROGEN_MASS = 1.00794 * PROTON_MASS


#: Cells are tall and narrow, in units of the mean distance between lines. Most particles then lie
#: in one row of cells, where the lines near them are one short run.
_ROW_HEIGHT, _COLUMN_WIDTH = 2.0, 0.25

#: Particles are searched so many at a time, and candidates listed in runs of this length.
_BLOCK, _RUN = 256, 4


class _Grid(NamedTuple):
    """The lines along one axis and their periodic images, sorted into cells.

    Coordinates are in box lengths, from 0 to 3, and the box itself is in the middle. `rows` and
    `columns` count the cells per box length.
    """

    axis: int
    across: tuple[int, int]
    rows: int
    columns: int
    start: Indices
    points: Floats
    line: Indices


class _Scales(NamedTuple):
    """Factors from a snapshot's units to those of an absorber."""

    per_box: float
    pixels: float
    radius: float
    per_box_km_s: float
    doppler_squared: float
    depth: float


@dataclass(frozen=True)
class Crossings:
    """Absorbers sorted by band of lines: band i has `absorbers[start[i]:start[i + 1]]`."""

    absorbers: Absorbers
    start: list[int]


def in_band(found: Sequence[Crossings], band: int) -> Absorbers:
    """One band's absorbers from many chunks. As raw bytes they join far faster than as records."""
    parts = [each.absorbers[each.start[band] : each.start[band + 1]] for each in found]
    return np.concatenate(parts).view(ABSORBER)


class CrossingFinder:
    def __init__(self, header: Header, lines: Sightlines, *, radius: float, band: int) -> None:
        """`radius` is per smoothing length, and `band` is the number of lines in a band."""
        self.bands = math.ceil(len(lines) / band)
        self.per_particle = math.pi * len(lines) / header.counts[0] ** (2 / 3)
        self._band_of = (np.arange(len(lines)) // band).astype(np.uint32)
        self._grids = [_grid(lines, axis) for axis in range(3) if axis in lines.axes]
        pixel = lines.pixel_km_s * KM
        # The mass per area, in g/cm^2, of a box length of gas at unit density.
        column = header.box_kpc_h * header.cosmology.h / header.a**2
        column *= UNIT_MASS_G / UNIT_LENGTH_CM**2
        self._scales = _Scales(
            per_box=1 / header.box_kpc_h,
            pixels=float(lines.pixels),
            radius=radius,
            per_box_km_s=1 / lines.box_km_s,
            doppler_squared=2 * BOLTZMANN / HYDROGEN_MASS / pixel**2,
            depth=column * GAS_HYDROGEN_FRACTION / HYDROGEN_MASS * CROSS_SECTION_CM3_S / pixel,
        )

    def find(self, gas: Gas) -> list[Crossings]:
        """The crossings of these particles by the lines along each axis."""
        return [self._along(grid, gas) for grid in self._grids]

    def _along(self, grid: _Grid, gas: Gas) -> Crossings:
        room = int(2 * self.per_particle * len(gas.density)) + 16 * _BLOCK
        while True:
            hits = np.empty((room, 2), np.uint32)
            found = _hits(grid, self._scales, gas, hits)
            if found < room:
                break
            room *= 4
        absorbers = np.empty(found, ABSORBER)
        start = np.zeros(self.bands + 2, np.int64)
        _fill(absorbers, start, hits[:found], self._band_of, grid, self._scales, gas)
        return Crossings(absorbers.view(f"V{ABSORBER.itemsize}"), start.tolist())


def _grid(lines: Sightlines, axis: int) -> _Grid:
    own = np.flatnonzero(lines.axes == axis)
    rows, columns = (math.ceil(math.sqrt(len(own)) / side) for side in (_ROW_HEIGHT, _COLUMN_WIDTH))
    shifts = np.array([(u, v) for u in range(3) for v in range(3)], np.float64)
    points = (np.minimum(lines.fractions[own], 1 - 1e-12) + shifts[:, None]).reshape(-1, 2)
    cell = np.floor(points * (rows, columns)) @ [[3 * columns], [1]]
    order, start = sort_into_cells(cell + 0.5, 9.0 * rows * columns, 9 * rows * columns)
    line = own[order % len(own)].astype(np.uint32)
    return _Grid(axis, ACROSS[axis], rows, columns, start.astype(np.uint32), points[order], line)


@jit(inline="always")
def _disc(grid: _Grid, scales: _Scales, gas: Gas, particle: Any) -> tuple[float, float, float]:
    """A particle's centre and radius on the grid. None reaches beyond the images."""
    u = gas.position[particle, np.uint32(grid.across[0])] * scales.per_box
    v = gas.position[particle, np.uint32(grid.across[1])] * scales.per_box
    radius = gas.smoothing_length[particle] * (scales.radius * scales.per_box)
    return u - np.floor(u) + 1, v - np.floor(v) + 1, min(radius, 0.999)


@jit(fastmath=True)
def _hits(grid: _Grid, scales: _Scales, gas: Gas, hits: Indices) -> int:
    """List each particle and grid point that overlap. Return their number, or stop when full.

    Whether a line hits is a coin toss, so no branch asks: every candidate is written down, and
    the count advances only past those that are kept.
    """
    start, points, one = grid.start, grid.points, np.uint64(1)
    discs = np.empty((3, _BLOCK))
    found = np.uint64(0)
    for base in range(0, len(gas.density), _BLOCK):
        block = min(_BLOCK, len(gas.density) - base)
        for i in range(block):
            discs[0, i], discs[1, i], discs[2, i] = _disc(grid, scales, gas, np.uint64(base + i))
        listed = found
        for i in range(block):
            u, v, r = discs[0, i], discs[1, i], discs[2, i]
            left, right = np.uint32((v - r) * grid.columns), np.uint32((v + r) * grid.columns)
            row, top = np.uint32((u - r) * grid.rows), np.uint32((u + r) * grid.rows)
            cell, end = np.uint64(row * 3 * grid.columns), np.uint64(top * 3 * grid.columns)
            while cell <= end:
                point, last = np.uint64(start[cell + left]), start[cell + right + one]
                if listed + last - point + np.uint64(_RUN) >= len(hits):
                    return len(hits)
                while True:
                    for step in range(_RUN):
                        slot = listed + np.uint64(step)
                        hits[slot, 0], hits[slot, 1] = i, point + np.uint64(step)
                    taken = min(last - point, np.uint64(_RUN))
                    listed, point = listed + taken, point + taken
                    if point == last:
                        break
                cell += np.uint64(3 * grid.columns)
        for candidate in range(found, listed):
            j, k = hits[candidate, 0], hits[candidate, 1]
            hits[found, 0], hits[found, 1] = base + j, k
            du, dv = points[k, 0] - discs[0, j], points[k, 1] - discs[1, j]
            found += np.uint64(du * du + dv * dv < discs[2, j] ** 2)
    return int(np.int64(found))


@jit(fastmath=True, _nrt=False)
def _fill(
    absorbers: Absorbers,
    start: Ints,
    hits: Indices,
    band_of: Indices,
    grid: _Grid,
    scales: _Scales,
    gas: Gas,
) -> None:
    for hit in range(len(hits)):
        start[band_of[grid.line[hits[hit, 1]]] + 2] += 1
    for band in range(1, len(start)):
        start[band] += start[band - 1]
    # Band i fills from start[i + 1], which ends up where the next band starts.
    for hit in range(len(hits)):
        i, point = hits[hit, 0], hits[hit, 1]
        band = band_of[grid.line[point]]
        absorber = absorbers[start[band + 1]]
        start[band + 1] += 1
        u, v, r = _disc(grid, scales, gas, i)
        distance_squared = (grid.points[point, 0] - u) ** 2 + (grid.points[point, 1] - v) ** 2
        turns = gas.position[i, grid.axis] * scales.per_box
        turns += gas.velocity[i, grid.axis] * scales.per_box_km_s
        absorber["line"] = grid.line[point]
        absorber["centre"] = (turns - np.floor(turns)) * scales.pixels - 0.5
        absorber["radius"] = r * scales.pixels
        absorber["impact_squared"] = distance_squared / (r * r)
        absorber["doppler_squared"] = gas.temperature[i] * scales.doppler_squared
        absorber["depth"] = r * scales.depth * gas.density[i] * gas.neutral_fraction[i]
