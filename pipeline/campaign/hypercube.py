"""Maximin Latin hypercubes."""

import numpy as np

from ..common.arrays import Floats, Ints
from ..common.progress import tracked

_SWAPS_PER_COORDINATE = 12
_MOST_SWAPS = 20_000
_PARTNERS = 50


def maximin_hypercube(points: int, dimensions: int, rng: np.random.Generator) -> Floats:
    """Points at the centres of their strata in the unit cube, with the closest pair far apart.

    It lowers the sum of distance^-32 over all pairs (Morris & Mitchell 1995), a smooth stand-in for
    the least distance. Each step takes a crowded point and one coordinate, and makes the best
    exchange of it with another point, which keeps the hypercube Latin. The time of a step and the
    memory grow only in proportion to the points.
    """
    cube = np.column_stack([rng.permutation(np.arange(0.5, points)) for _ in range(dimensions)])
    crowding, nearest = _neighbourhoods(cube, np.arange(points))
    best, best_distance = cube.copy(), nearest.min()
    swaps = min(_SWAPS_PER_COORDINATE * points * dimensions, _MOST_SWAPS) * (dimensions > 1)
    for _ in tracked(range(swaps), "Exchanges in the design"):
        point, axis = np.argmax(crowding * rng.random(points) ** 4), rng.integers(dimensions)
        partners = rng.permutation(points - 1)[:_PARTNERS]
        partners += partners >= point
        column, squared = cube[:, axis], _squared_distances(cube, np.append(point, partners))
        # An exchange adds this to the squared distances from `point`, and takes it from the other.
        change = (column[partners, None] - column) ** 2 - (column[point] - column) ** 2
        change[np.arange(len(partners)), partners] = change[:, point] = 0
        own, theirs = squared[0] + change, squared[1:] - change
        before = crowding[point] + crowding[partners]
        gain = before - (_repulsion(own) + _repulsion(theirs)).sum(axis=1)
        choice = gain.argmax()
        if gain[choice] > 0:
            pair = [point, partners[choice]]
            cube[pair, axis] = cube[pair[::-1], axis]
            old, new = squared[[0, 1 + choice]], np.stack([own[choice], theirs[choice]])
            # Taking away the nearest neighbour's repulsion would leave little but rounding.
            stale = np.union1d(pair, np.flatnonzero(old.min(axis=0) == nearest))
            crowding += (_repulsion(new) - _repulsion(old)).sum(axis=0)
            nearest = np.minimum(nearest, new.min(axis=0))
            crowding[stale], nearest[stale] = _neighbourhoods(cube, stale)
            if (least := nearest.min()) >= best_distance:
                best, best_distance = cube.copy(), least
    return np.asarray(best / points)


def _neighbourhoods(cube: Floats, rows: Ints) -> Floats:
    """For each of these points, the repulsion of all others and the least squared distance."""
    found = np.empty((2, len(rows)))
    for first in range(0, len(rows), _PARTNERS):
        part = slice(first, first + _PARTNERS)
        squared = _squared_distances(cube, rows[part])
        found[:, part] = _repulsion(squared).sum(axis=1), squared.min(axis=1)
    return found


def _squared_distances(cube: Floats, rows: Ints) -> Floats:
    """From these points to all, and infinite to themselves. Half-integers make them exact."""
    norms = np.vecdot(cube, cube)
    squared: Floats = (-2 * cube[rows]) @ cube.T
    squared += norms
    squared += norms[rows, None]
    squared[np.arange(len(rows)), rows] = np.inf
    return squared


def _repulsion(squared: Floats) -> Floats:
    value = 1 / squared
    for _ in range(4):
        value *= value
    return value
