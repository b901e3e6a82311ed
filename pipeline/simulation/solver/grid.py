"""Particles in order of their cell, for sums over pairs.

Coordinates are 32-bit integers that span the box, so their differences wrap by themselves.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats, Ints
from ...common.cells import sort_into_cells
from ...common.jit import jit

#: The side of the box in integer coordinates.
WHOLE = 2.0**32


class Grid(NamedTuple):
    """Place p holds particle `order[p]`, at `coordinates[:, p]`; cell c starts at `start[c]`."""

    order: Ints
    start: Ints
    coordinates: NDArray[np.uint32]
    cells: int


def make_grid(position: Floats, box: float, cells: int) -> Grid:
    order, start = sort_into_cells(position, box, cells)
    coordinates = np.empty((3, len(order)), np.uint32)
    _fill_coordinates(position, order, WHOLE / box, coordinates)
    return Grid(order, start, coordinates, cells)


def part_of(grid: Grid, kinds: NDArray[np.int8], kind: int) -> Grid:
    """The same cells with only one kind of particle."""
    room = np.count_nonzero(kinds == kind) + 1
    part = Grid(
        np.empty(room, np.int64),
        np.zeros_like(grid.start),
        np.empty((3, room), np.uint32),
        grid.cells,
    )
    _fill_part(grid, kinds, kind, part)
    return part._replace(order=part.order[:-1])


@jit(fastmath=True)
def separation(here: np.uint32, there: np.uint32) -> np.float32:
    """`here - there` between the nearest images."""
    return np.float32(np.int32(here - there))


@jit()
def _fill_coordinates(
    position: Floats, order: Ints, scale: float, coordinates: NDArray[np.uint32]
) -> None:
    for place in range(len(order)):
        particle = np.uint64(order[place])
        for axis in range(3):
            coordinates[axis, place] = int(position[particle, axis] * scale)


@jit()
def _fill_part(grid: Grid, kinds: NDArray[np.int8], kind: int, part: Grid) -> None:
    """Every particle is written, and the next overwrites it if it is not wanted."""
    kept = np.uint64(0)
    before = np.empty(len(grid.order) + 1, np.int32)
    for place in range(len(grid.order)):
        before[place] = kept
        part.order[kept] = grid.order[place]
        for axis in range(3):
            part.coordinates[axis, kept] = grid.coordinates[axis, place]
        kept += np.uint64(kinds[np.uint64(grid.order[place])] == kind)
    before[-1] = kept
    for cell in range(len(grid.start)):
        part.start[cell] = before[grid.start[cell]]


@jit(fastmath=True)
def neighbours(grid: Grid, place: int, radius: float, found: NDArray[np.uint32]) -> int:
    """Put in `found` the places within `radius`, under half the box, of one; return their count."""
    cells, coordinates = grid.cells, grid.coordinates
    own = coordinates[0, place], coordinates[1, place], coordinates[2, place]
    scale = cells / WHOLE
    # One box is added so that no cell number is negative.
    x, y, z = own[0] * scale + cells, own[1] * scale + cells, own[2] * scale + cells
    reach, limit = radius * scale, np.float32(radius * radius)
    count = np.uint64(0)
    first_i, first_j = int(x - reach), int(y - reach)
    for i in range(first_i, min(int(x + reach) + 1, first_i + cells)):
        gap_x = _gap(x, i, cells)
        for j in range(first_j, min(int(y + reach) + 1, first_j + cells)):
            gap_y = _gap(y, j, cells)
            chord = reach * reach - gap_x * gap_x - gap_y * gap_y
            if chord < 0:
                continue
            chord = np.sqrt(chord)
            column = (_wrapped(i, cells) * cells + _wrapped(j, cells)) * cells
            left = min(int(z + chord) + 1 - int(z - chord), cells)
            k = _wrapped(int(z - chord), cells)
            while left:
                run = min(left, cells - k)
                begin, end = grid.start[column + k], grid.start[column + k + run]
                for other in range(np.uint64(begin), np.uint64(end)):
                    dx = separation(own[0], coordinates[0, other])
                    dy = separation(own[1], coordinates[1, other])
                    dz = separation(own[2], coordinates[2, other])
                    found[count] = other
                    count += np.uint64(dx * dx + dy * dy + dz * dz < limit)
                left, k = left - run, 0
    return int(np.int64(count))


@jit(fastmath=True)
def _gap(x: float, cell: int, cells: int) -> float:
    """From a point to the nearest image of a cell, along one axis and in cells."""
    apart = abs(cell + 0.5 - x)
    return max(min(apart, cells - apart) - 0.5, 0.0)


@jit()
def _wrapped(index: int, cells: int) -> int:
    return index - cells * ((index >= cells) + (index >= 2 * cells))
