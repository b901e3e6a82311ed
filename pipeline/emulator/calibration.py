"""Error bars set by the errors that were made on held-out simulations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..common.arrays import Floats, Ints
from .process import distance_form, squared_distances

#: How many runs, itself included, set the error scale at a run.
NEIGHBOURS = 8
#: The whole training set weighs as much as this many neighbours.
POOLED = 1
_SMALLEST_ERROR = 1e-12


@dataclass(frozen=True, eq=False)
class Calibration:
    """Turns the process's standard deviation into the error at each k.

    The factor is `amplitude[k]` times a local scale, whose logarithm is known at the training
    `inputs` and interpolated by inverse distance (Shepard 1968). Each run weighs in by its `shares`
    of the space, so that a cluster does not set the scale far from it. `correlation[k, k]` is
    empty for errors that are independent.
    """

    amplitude: Floats
    correlation: Floats
    inputs: Floats
    log_scales: Floats
    shares: Floats

    def sigma(self, lifted: Floats, variance: Floats) -> Floats:
        """[n, k], at lifted points where the process has this variance."""
        scale = np.sqrt(variance)
        if len(self.inputs):
            form, values = self._interpolation
            weights = np.square(lifted @ form)
            weights += 1e-30
            total, norm = (np.reciprocal(weights, out=weights) @ values).T
            scale *= np.exp(total / norm)
        return scale[:, None] * self.amplitude

    @cached_property
    def _interpolation(self) -> tuple[Floats, Floats]:
        return distance_form(self.inputs), np.column_stack(
            [self.shares * self.log_scales, self.shares]
        )


def uncalibrated(bins: int) -> Calibration:
    """The process's own errors, independent from bin to bin."""
    return Calibration(np.ones(bins), np.empty((0, 0)), np.empty((0, 0)), np.empty(0), np.empty(0))


def calibrate(inputs: Floats, point_of_row: Ints, pulls: Floats) -> Calibration:
    """From `pulls[row, k]`: held-out errors over the process's standard deviation."""
    count, bins = len(inputs), pulls.shape[1]
    share = 1 / np.bincount(point_of_row)[point_of_row]
    pulls = pulls + _SMALLEST_ERROR
    squared = np.bincount(point_of_row, share * np.mean(pulls**2, axis=1))
    distances = squared_distances(inputs)
    nearest = np.argsort(distances, axis=1)[:, :NEIGHBOURS]
    room = np.abs(distances[np.arange(count), nearest[:, -1]]) + _SMALLEST_ERROR
    local = (squared[nearest].sum(axis=1) + POOLED * squared.mean()) / (nearest.shape[1] + POOLED)
    scaled = pulls * np.sqrt(share / local[point_of_row])[:, None]
    covariance = scaled.T @ scaled / count
    amplitude = np.sqrt(np.diag(covariance))
    # One imagined run with independent errors keeps the matrix positive definite.
    correlation = (count * covariance / np.outer(amplitude, amplitude) + np.eye(bins)) / (count + 1)
    return Calibration(amplitude, correlation, inputs, 0.5 * np.log(local), room)
