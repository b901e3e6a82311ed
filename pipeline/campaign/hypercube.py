"""Maximin Latin hypercubes."""

import numpy as np
from scipy.spatial.distance import pdist, squareform

from ..common.arrays import Floats

_SWAPS_PER_COORDINATE = 12
_MOST_SWAPS = 20_000
_PARTNERS = 50


def maximin_hypercube(points: int, dimensions: int, rng: np.random.Generator) -> Floats:
    """Points at the centres of their strata in the unit cube, with the closest pair far apart.

    It lowers the sum of distance^-32 over all pairs (Morris & Mitchell 1995), a smooth stand-in for
    the least distance. Each step takes a crowded point and one coordinate, and makes the best
    exchange of it with another point, which keeps the hypercube Latin.
    """
    cube = np.column_stack([rng.permutation(points) for _ in range(dimensions)]) + 0.5
    squared = squareform(pdist(cube, "sqeuclidean"))
    np.fill_diagonal(squared, np.inf)
    repulsion = _repulsion(squared)
    crowding = repulsion.sum(axis=1)
    best, best_distance = cube.copy(), squared.min()
    for _ in range(
        min(_SWAPS_PER_COORDINATE * points * dimensions, _MOST_SWAPS) * (dimensions > 1)
    ):
        point, axis = np.argmax(crowding * rng.random(points) ** 4), rng.integers(dimensions)
        partners = rng.permutation(points - 1)[:_PARTNERS]
        partners += partners >= point
        column = cube[:, axis]
        # An exchange adds this to the squared distances from `point`, and takes it from the other.
        change = (column[partners, None] - column) ** 2 - (column[point] - column) ** 2
        change[np.arange(len(partners)), partners] = change[:, point] = 0
        own, theirs = squared[point] + change, squared[partners] - change
        before = crowding[point] + crowding[partners]
        gain = before - (_repulsion(own) + _repulsion(theirs)).sum(axis=1)
        choice = gain.argmax()
        if gain[choice] > 0:
            pair = [point, partners[choice]]
            cube[pair, axis] = cube[pair[::-1], axis]
            squared[pair] = own[choice], theirs[choice]
            squared[:, pair] = squared[pair].T
            repulsion[pair] = _repulsion(squared[pair])
            repulsion[:, pair] = repulsion[pair].T
            crowding = repulsion.sum(axis=1)
            if (least := squared.min()) >= best_distance:
                best, best_distance = cube.copy(), least
    return np.asarray(best / points)


def _repulsion(squared: Floats) -> Floats:
    value = 1 / squared
    for _ in range(4):
        value *= value
    return value
