"""Catalogues as the arrays that the networks read."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...common.arrays import Floats, Singles
from .settings import LearningSettings

BINS = 18

#: The column and the range of each histogram that a network reads.
_ELLIPTICITY, _CONTRAST = (1, 0.0, 1.0), (2, 1.0, 3.0)
_HISTOGRAMS = {
    "ellipticity": [_ELLIPTICITY],
    "contrast": [_CONTRAST],
    "histograms": [_ELLIPTICITY, _CONTRAST],
}


@dataclass(frozen=True)
class Scaling:
    """What brings a quantity to zero mean and unit variance over the training set."""

    mean: Floats
    scale: Floats

    def __call__(self, values: Floats) -> Floats:
        return (values - self.mean) / self.scale


def coordinates(voids: Singles) -> Floats:
    """ln radius, ellipticity and ln contrast; radius and contrast have long tails."""
    radius, ellipticity, contrast = voids.T.astype(float)
    return np.column_stack([np.log(radius), ellipticity, np.log(contrast)])


def histograms(voids: Singles, network: str) -> Floats:
    """The fraction of voids in each bin. The last bin of contrast is open, so none is lost."""
    parts = []
    for column, low, high in _HISTOGRAMS[network]:
        bins = ((voids[:, column].astype(float) - low) / (high - low) * BINS).astype(int)
        parts.append(np.bincount(np.minimum(bins, BINS - 1), minlength=BINS))
    return np.concatenate(parts) / len(voids)


def condensed(points: Floats, cell_size: float) -> Floats:
    """The centroid and the number of the points in each occupied cell of a cubic grid.

    A void has three properties, so thousands of them crowd into a few hundred cells. The network
    applied to each is piecewise linear, so its sum over a cell is exactly the number times its
    value at the centroid unless a kink crosses the cell, and differs at second order if one does.
    The outliers, which set maxima and minima, mostly have a cell to themselves.
    """
    if not cell_size:
        return np.column_stack([points, np.ones(len(points))])
    cells = np.floor(points / cell_size).astype(int)
    cells -= cells.min(axis=0)
    flat = np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1)
    _, cell, count = np.unique(flat, return_inverse=True, return_counts=True)
    return np.column_stack([*(np.bincount(cell, axis) / count for axis in points.T), count])


def input_scaling(catalogues: Sequence[Singles], network: str) -> Scaling:
    if network == "deep_sets":
        moments = np.array([[each.mean(0), each.var(0)] for each in map(coordinates, catalogues)])
        variance = moments[:, 1].mean(axis=0) + moments[:, 0].var(axis=0)
        return Scaling(moments[:, 0].mean(axis=0), np.maximum(np.sqrt(variance), 1e-3))
    fractions = np.array([histograms(each, network) for each in catalogues])
    # One void in a bin that is nearly always empty must not count for many standard deviations.
    one_void = 1 / np.mean([len(each) for each in catalogues])
    return Scaling(fractions.mean(axis=0), np.maximum(fractions.std(axis=0), one_void))


def encoded(catalogues: Sequence[Singles], scaling: Scaling, settings: LearningSettings) -> Singles:
    """[catalogue, bin], or for deep sets [catalogue, node, 4]: a position and a number of voids.

    Short catalogues end in copies of their last node that stand for no voids. Those change no sum,
    mean, maximum or minimum, so nothing needs a mask.
    """
    if settings.network != "deep_sets":
        fractions = np.array([histograms(each, settings.network) for each in catalogues])
        return scaling(fractions).astype(np.float32)
    sets = [condensed(scaling(coordinates(each)), settings.cell_size) for each in catalogues]
    nodes = np.zeros((len(sets), max(map(len, sets)), 4), dtype=np.float32)
    for row, own in zip(nodes, sets, strict=True):
        row[: len(own)] = own
        row[len(own) :, :3] = own[-1, :3]
    return nodes
