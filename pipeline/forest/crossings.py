"""Which lines cross which particles, and the absorber that each crossing makes."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, Ints
from ..common.cells import sort_into_cells
from ..common.jit import jit
from ..physics.constants import BOLTZMANN, GAS_HYDROGEN_FRACTION, KM, PROTON_MASS
from ..simulation.snapshot import UNIT_LENGTH_CM, UNIT_MASS_G, Header
from .gas import Gas, Singles
from .profiles import ABSORBER, CROSS_SECTION_CM3_S, Absorbers
from .sightlines import ACROSS, Sightlines

Indices = NDArray[np.uint32]

#: fake_spectra's value, 0.7% above the atom's. It is kept so that the engines agree.
HYDROGEN_MASS = 1.00794 * PROTON_MASS


class _Grid(NamedTuple):
    """The lines along one axis and their periodic images, sorted into 3n x 3n cells.

    Coordinates are in cells, and the box itself is the middle n x n.
    """

    axis: int
    across: tuple[int, int]
    cells: int
    start: Indices
    points: Floats
    line: Indices


class _Scales(NamedTuple):
    """Factors from a snapshot's units to those of an absorber."""

    box: float
    pixels: float
    radius: float
    per_km_s: float
    doppler_squared: float
    depth: float


@dataclass(frozen=True)
class Crossings:
    """Absorbers sorted by band of lines: band i has `absorbers[start[i]:start[i + 1]]`."""

    absorbers: Absorbers
    start: Ints

    def in_band(self, band: int) -> Absorbers:
        return self.absorbers[self.start[band] : self.start[band + 1]]


class CrossingFinder:
    def __init__(self, header: Header, lines: Sightlines, *, radius: float, band: int) -> None:
        """`radius` is per smoothing length, and `band` is the number of lines in a band."""
        self.bands = math.ceil(len(lines) / band)
        self.per_particle = math.pi * len(lines) / header.counts[0] ** (2 / 3)
        self._band_of = (np.arange(len(lines)) // band).astype(np.uint32)
        self._grids = [_grid(lines, axis) for axis in range(3) if axis in lines.axes]
        pixel = lines.pixel_km_s * KM
        column = UNIT_MASS_G / UNIT_LENGTH_CM**2 * header.cosmology.h / header.a**2
        self._scales = _Scales(
            box=header.box_kpc_h,
            pixels=float(lines.pixels),
            radius=radius,
            per_km_s=1 / lines.pixel_km_s,
            doppler_squared=2 * BOLTZMANN / HYDROGEN_MASS / pixel**2,
            depth=column * GAS_HYDROGEN_FRACTION / HYDROGEN_MASS * CROSS_SECTION_CM3_S / pixel,
        )

    def find(self, gas: Gas) -> list[Crossings]:
        """The crossings of these particles by the lines along each axis."""
        return [self._along(grid, gas) for grid in self._grids]

    def _along(self, grid: _Grid, gas: Gas) -> Crossings:
        room = int(2 * self.per_particle * len(gas.density)) + 1
        while True:
            hits = np.empty((room, 2), np.uint32)
            found = _hits(grid, self._scales, gas.position, gas.smoothing_length, hits)
            if found < room:
                break
            room *= 4
        absorbers = np.empty(found, ABSORBER)
        start = np.zeros(self.bands + 1, np.int64)
        _fill(absorbers, start, hits[:found], self._band_of, grid, self._scales, gas)
        return Crossings(absorbers, start)


def _grid(lines: Sightlines, axis: int) -> _Grid:
    own = np.flatnonzero(lines.axes == axis)
    cells = math.isqrt(len(own))
    shifts = np.indices((3, 3)).reshape(2, -1).T
    points = (lines.fractions[own] % 1 + shifts[:, None]).reshape(-1, 2) * cells
    order, start = sort_into_cells(points, 3.0 * cells, 3 * cells)
    line = own[order % len(own)].astype(np.uint32)
    return _Grid(axis, ACROSS[axis], cells, start.astype(np.uint32), points[order], line)


@jit(inline="always")
def _place(grid: _Grid, scales: _Scales, coordinate: float) -> float:
    fraction = coordinate * (1 / scales.box)
    return float(fraction - np.floor(fraction) + 1) * grid.cells


@jit(inline="always")
def _reach(grid: _Grid, scales: _Scales, smoothing_length: float) -> float:
    """A particle's radius in cells. The reader's limit keeps it within the images."""
    return min(smoothing_length * (scales.radius / scales.box), 0.999) * grid.cells


@jit(fastmath=True)
def _hits(grid: _Grid, scales: _Scales, position: Floats, length: Singles, hits: Indices) -> int:
    """List each particle and grid point that overlap. Return their number, or stop when full."""
    start, points, side = grid.start, grid.points, np.uint32(3 * grid.cells)
    found = np.uint64(0)
    for particle in range(len(length)):
        u = _place(grid, scales, position[particle, np.uint32(grid.across[0])])
        v = _place(grid, scales, position[particle, np.uint32(grid.across[1])])
        r = _reach(grid, scales, length[particle])
        for row in range(np.uint32(u - r), np.uint32(u + r + 1)):
            first = start[row * side + np.uint32(v - r)]
            last = start[row * side + np.uint32(v + r + 1)]
            if found + last - first >= len(hits):
                return len(hits)
            for point in range(first, last):
                hits[found, 0], hits[found, 1] = particle, point
                found += np.uint64(
                    (points[point, 0] - u) ** 2 + (points[point, 1] - v) ** 2 < r * r
                )
    return int(np.int64(found))


@jit(fastmath=True)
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
        start[band_of[grid.line[hits[hit, 1]]] + 1] += 1
    for band in range(1, len(start)):
        start[band] += start[band - 1]
    free = start.copy()
    for hit in range(len(hits)):
        i, point = hits[hit, 0], hits[hit, 1]
        band = band_of[grid.line[point]]
        absorber = absorbers[free[band]]
        free[band] += 1
        du = grid.points[point, 0] - _place(grid, scales, gas.position[i, grid.across[0]])
        dv = grid.points[point, 1] - _place(grid, scales, gas.position[i, grid.across[1]])
        r = _reach(grid, scales, gas.smoothing_length[i])
        turns = gas.position[i, grid.axis] / scales.box
        turns += gas.velocity[i, grid.axis] * scales.per_km_s / scales.pixels
        neutral_density = gas.density[i] * max(gas.neutral_fraction[i], 0.0)
        absorber["line"] = grid.line[point]
        absorber["centre"] = (turns - np.floor(turns)) * scales.pixels - 0.5
        absorber["radius"] = r / grid.cells * scales.pixels
        absorber["impact_squared"] = (du * du + dv * dv) / (r * r)
        absorber["doppler_squared"] = gas.temperature[i] * scales.doppler_squared
        absorber["depth"] = neutral_density * r / grid.cells * scales.box * scales.depth
