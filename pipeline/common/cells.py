"""Points of a periodic box, in any number of dimensions, sorted into a grid of cells."""

import numpy as np

from .arrays import Floats, Ints
from .jit import jit


@jit()
def sort_into_cells(positions: Floats, box: float, cells: int) -> tuple[Ints, Ints]:
    """Return `order` and `start`: cell c holds the points `order[start[c]:start[c + 1]]`.

    There are `cells` cells along each axis, numbered in C order. Positions wrap into the box.
    """
    count, dimensions = positions.shape
    cell_of = np.zeros(count, np.int64)
    start = np.zeros(cells**dimensions + 1, np.int64)
    for point in range(count):
        for axis in range(dimensions):
            along = int(np.floor(positions[point, axis] * (cells / box)))
            if not 0 <= along < cells:
                along %= cells
            cell_of[point] = cell_of[point] * cells + along
        start[cell_of[point] + 1] += 1
    for cell in range(1, len(start)):
        start[cell] += start[cell - 1]
    order = np.empty(count, np.int64)
    free = start.copy()
    for point in range(count):
        order[free[cell_of[point]]] = point
        free[cell_of[point]] += 1
    return order, start
