"""The short-range part of gravity: softened Newtonian pairs, less what the mesh gives."""

import numpy as np

from ...common.arrays import Floats, Ints, Singles
from ...common.jit import jit
from ...common.workers import Workers
from .grid import WHOLE, Grid, separation
from .model import NEWTON

#: The radius of a sphere of density (1 - r^2 / R^2)^2 with the central potential of Plummer's.
_RADIUS_PER_SOFTENING = 35 / 16

#: Sources are padded with empty ones to a multiple of this, which leaves no scalar remainder.
_LANES = 16


def pair_acceleration(
    grid: Grid, mass: Floats, places: Ints, box: float, softening: float, workers: Workers
) -> Floats:
    """The acceleration at ascending `places` of a grid whose cell is the mesh's radius wide."""
    width = box / grid.cells
    masses = (mass[grid.order] * (NEWTON / width**2)).astype(np.float32)
    core = np.float32(_RADIUS_PER_SOFTENING * softening / width)
    acceleration = np.empty((len(places), 3))
    workers.run(_sum_pairs, len(places), 2048, places, grid, masses, core, acceleration)
    return acceleration


@jit(fastmath=True)
def _sum_pairs(
    first: int,
    last: int,
    places: Ints,
    grid: Grid,
    masses: Singles,
    core: np.float32,
    acceleration: Floats,
) -> None:
    """Lengths are in cells, from the corner of the cell whose neighbourhood was last gathered."""
    cells, start, coordinates = grid.cells, grid.start, grid.coordinates
    scale = np.float32(cells / WHOLE)
    sources = np.empty((4, len(masses) + _LANES), np.float32)
    cell, count = -1, 0
    corner = np.uint32(0), np.uint32(0), np.uint32(0)
    for target in range(first, last):
        place = places[target]
        if place >= start[cell + 1]:
            while place >= start[cell + 1]:
                cell += 1
            x, y, z = cell // cells**2, cell // cells % cells, cell % cells
            side = WHOLE / cells
            corner = np.uint32(x * side), np.uint32(y * side), np.uint32(z * side)
            count = _gather(grid, masses, (x, y, z), corner, sources)
        here = (
            separation(coordinates[0, place], corner[0]) * scale,
            separation(coordinates[1, place], corner[1]) * scale,
            separation(coordinates[2, place], corner[2]) * scale,
        )
        pull = _pull(here, sources, count, core)
        for axis in range(3):
            acceleration[target, axis] = pull[axis]


@jit(fastmath=True)
def _gather(
    grid: Grid,
    masses: Singles,
    cell: tuple[int, int, int],
    corner: tuple[np.uint32, np.uint32, np.uint32],
    sources: Singles,
) -> int:
    """Copy the particles of the 27 cells around one into `sources`, and return their count."""
    cells, coordinates = grid.cells, grid.coordinates
    scale = np.float32(cells / WHOLE)
    count = np.uint64(0)
    for i in range(cell[0] - 1, cell[0] + 2):
        for j in range(cell[1] - 1, cell[1] + 2):
            column = (i % cells * cells + j % cells) * cells
            left, k = 3, cell[2] - 1 if cell[2] else cells - 1
            while left:
                run = min(left, cells - k)
                begin, end = grid.start[column + k], grid.start[column + k + run]
                for other in range(np.uint64(begin), np.uint64(end)):
                    for axis in range(3):
                        offset = separation(coordinates[axis, other], corner[axis])
                        sources[axis, count] = offset * scale
                    sources[3, count] = masses[other]
                    count += np.uint64(1)
                left, k = left - run, 0
    filled = np.int64(count)
    padded = int(filled + -filled % _LANES)
    for empty in range(filled, padded):
        for row in range(4):
            sources[row, empty] = 0
    return padded


@jit(fastmath=True)
def _pull(
    here: tuple[np.float32, np.float32, np.float32], sources: Singles, count: int, core: np.float32
) -> tuple[np.float32, np.float32, np.float32]:
    """In a sphere of radius R, with q = r / R, force / r is (35 - 42 q^2 + 15 q^4) / 8 R^3."""
    one, c0, c1, c2 = np.float32(1), np.float32(35 / 8), np.float32(-42 / 8), np.float32(15 / 8)
    core_squared = core * core
    s0 = c0 / (core * core_squared)
    s1 = c1 / (core * core_squared * core_squared)
    s2 = c2 / (core * core_squared * core_squared * core_squared)
    sum_x = sum_y = sum_z = np.float32(0)
    for source in range(count):
        dx = sources[0, source] - here[0]
        dy = sources[1, source] - here[1]
        dz = sources[2, source] - here[2]
        r2 = dx * dx + dy * dy + dz * dz
        outside = max(r2, core_squared)
        newton = one / (outside * np.sqrt(outside))
        softened = s0 + r2 * (s1 + r2 * s2)
        force = (softened if r2 < core_squared else newton) - (c0 + r2 * (c1 + r2 * c2))
        force = force * sources[3, source]
        force = force if r2 < one else np.float32(0)
        sum_x += force * dx
        sum_y += force * dy
        sum_z += force * dz
    return sum_x, sum_y, sum_z
