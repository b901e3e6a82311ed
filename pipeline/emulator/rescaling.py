"""The rows of one simulation, reduced to a polynomial in what rescaling changes."""

from itertools import product

import numpy as np

from ..common.arrays import Floats, Ints
from .features import Polynomial
from .process import distinct_rows

DEGREE = 3
#: A feature is rescaled if a typical simulation spans this share of its standard deviation.
_LEAST_SPREAD = 0.03
#: Penalty on the square of a coefficient of degree 0, 1, 2, 3. It decides only what the rows
#: leave open, and then in favour of low degrees.
RIDGE = np.array([0, 1e-6, 1e-4, 1e-2])


def rescaling_polynomial(centred: Floats, sim_of_row: Ints) -> Polynomial:
    """The polynomial in those of the features `centred[row, F]` that simulations scan.

    A feature that changes in only a few simulations is left to the Gaussian process. So are all
    of them if they move in step, since the rows then cannot tell their effects apart.
    """
    scale = centred.std(axis=0)
    within = _less_group_means(centred / scale, sim_of_row)
    spread = np.median(np.sqrt(_group_means(within**2, sim_of_row)), axis=0)
    columns = np.flatnonzero(spread >= _LEAST_SPREAD)
    directions = within[:, columns] / np.linalg.norm(within[:, columns], axis=0)
    if (np.linalg.svdvals(directions) < _LEAST_SPREAD).any():
        columns = columns[:0]
    powers = [p for p in product(range(DEGREE + 1), repeat=len(columns)) if sum(p) <= DEGREE]
    return Polynomial(columns, scale[columns], np.array(powers, np.int64))


def training_points(inputs: Floats, sim_of_row: Ints) -> tuple[Floats, Ints, Ints]:
    """The distinct `inputs[row, D]`, the simulation of each, and which of them each row has.

    Rescalings and duplicate runs thus make one point. The inputs are standardized, and slight
    changes within a simulation are averaged away.
    """
    within = _less_group_means(inputs, sim_of_row)
    inputs = inputs - within * (np.abs(within).max(axis=0) < _LEAST_SPREAD)
    first_rows, point_of_row = distinct_rows(inputs)
    return inputs[first_rows], sim_of_row[first_rows], point_of_row


def fit_rows(
    terms: Floats, degrees: Ints, values: Floats, sim_of_row: Ints, point_of_row: Ints
) -> tuple[Floats, Floats]:
    """The mean polynomial [term, k], and each training point's departure from it [N, term, k].

    The shape common to all simulations is fitted first, from differences within them, so that
    a simulation whose rows span a narrow range follows the others outside it.
    """
    ridge = np.diag(RIDGE[degrees])
    shape, change = (_less_group_means(each, sim_of_row) for each in (terms[:, 1:], values))
    common = np.linalg.solve(shape.T @ shape + ridge[1:, 1:], shape.T @ change)
    rest = values - terms[:, 1:] @ common
    own = np.array(
        [
            np.linalg.solve(terms[rows].T @ terms[rows] + ridge, terms[rows].T @ rest[rows])
            for rows in point_of_row == np.unique(point_of_row)[:, None]
        ]
    )
    mean = own.mean(axis=0)
    return mean + np.pad(common, ((1, 0), (0, 0))), own - mean


def _group_means(values: Floats, group: Ints) -> Floats:
    sums = np.zeros((group.max() + 1, values.shape[1]))
    np.add.at(sums, group, values)
    return np.asarray(sums / np.bincount(group)[:, None])


def _less_group_means(values: Floats, group: Ints) -> Floats:
    return np.asarray(values - _group_means(values, group)[group])
