"""A trained Gaussian process as plain arrays (Rasmussen & Williams 2006, chapter 2)."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..common.arrays import Floats, Ints

#: GPy adds this to the noise on the diagonal of the training covariance.
JITTER = 1e-8
#: A whitener with more rows than the first is applied in panels of so many columns.
_SMALL, _PANEL = 128, 32


def lift(x: Floats) -> Floats:
    """Rows (x, |x|^2, 1), of which distances and dot products are both linear functions."""
    lifted = np.ones((len(x), x.shape[1] + 2))
    lifted[:, :-2] = x
    lifted[:, -2] = np.vecdot(x, x)
    return lifted


def distance_form(x: Floats) -> Floats:
    """The matrix that takes lifted points to their squared distances from the rows of `x`."""
    return np.vstack([-2 * x.T, np.ones(len(x)), np.vecdot(x, x)])


def squared_distances(x: Floats) -> Floats:
    return lift(x) @ distance_form(x)


def distinct_rows(x: Floats) -> tuple[Ints, Ints]:
    """The first row of each set that is equal but for rounding, and the set of every row."""
    return np.unique(x.round(9), axis=0, return_index=True, return_inverse=True)[1:]


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """A constant, a linear and a squared-exponential kernel, shared by every output.

    Inputs are in units of their length scales. With K the covariance of the training
    `inputs[N, D]`, noise included, `weights` is K^-1 y and `whitener` is a W with W W^T = K^-1.
    """

    inputs: Floats
    bias_variance: float
    linear_variance: float
    rbf_variance: float
    noise: float
    weights: Floats
    whitener: Floats

    def predict(self, lifted: Floats) -> tuple[Floats, Floats]:
        """At lifted points, the mean [n, outputs] and the variance [n], noise included."""
        cross = _kernel(lifted, *self._training_forms)
        whitened = self._whiten(cross)
        prior = self.linear_variance * lifted[:, -2] + (self.bias_variance + self.rbf_variance)
        variance = np.maximum(prior - np.vecdot(whitened, whitened), 0)
        return cross @ self.weights, variance + self.noise

    def covariance(self, one: Floats, other: Floats) -> Floats:
        """Between the errors of the mean at two sets of inputs, without the noise."""
        left, right = (self._whitened(each) for each in (one, other))
        return _kernel(lift(one), *self._forms(other)) - left @ right.T

    def with_pending(self, x: Floats) -> "GaussianProcess":
        """The same mean, with the variance that observations at `x` would leave."""
        x = x[distinct_rows(x)[0]]
        variances, axes = np.linalg.eigh(self.covariance(x, x))
        corner = axes / np.sqrt(np.maximum(variances, 0) + self.noise + JITTER)
        edge = -self.whitener @ self._whitened(x).T @ corner
        return replace(
            self,
            inputs=np.vstack([self.inputs, x]),
            weights=np.pad(self.weights, ((0, len(x)), (0, 0))),
            whitener=np.block([[self.whitener, edge], [np.zeros_like(edge.T), corner]]),
        )

    def without(self, x: Floats) -> "GaussianProcess":
        """As if the training inputs nearest to `x` had never been observed, in closed form."""
        gone = np.unique((lift(x) @ distance_form(self.inputs)).argmin(axis=1))
        axes, triangle = np.linalg.qr(self.whitener[gone].T)
        along = self.whitener @ axes
        return replace(
            self,
            weights=self.weights - along @ np.linalg.solve(triangle.T, self.weights[gone]),
            whitener=self.whitener - along @ axes.T,
        )

    def _whitened(self, x: Floats) -> Floats:
        return self._whiten(_kernel(lift(x), *self._training_forms))

    def _whiten(self, cross: Floats) -> Floats:
        if len(self.whitener) <= _SMALL:
            return cross @ self.whitener
        return np.hstack([cross[:, : len(panel)] @ panel for panel in self._panels])

    @cached_property
    def _panels(self) -> list[Floats]:
        """The whitener's columns without the zeros below them, which are half of a trained one."""
        panels = np.hsplit(self.whitener, range(_PANEL, self.whitener.shape[1], _PANEL))
        last_rows = (np.flatnonzero(each.any(axis=1)).max(initial=0) for each in panels)
        return [each[: last + 1].copy() for each, last in zip(panels, last_rows, strict=True)]

    @cached_property
    def _training_forms(self) -> tuple[Floats, Floats]:
        return self._forms(self.inputs)

    def _forms(self, x: Floats) -> tuple[Floats, Floats]:
        """The matrices that give the exponent, and the rest, of the covariance with `x`."""
        exponent = -0.5 * distance_form(x)
        exponent[-1] += np.log(self.rbf_variance)
        linear = np.pad(self.linear_variance * x.T, ((0, 2), (0, 0)))
        linear[-1] = self.bias_variance
        return exponent, linear


def _kernel(lifted: Floats, exponent: Floats, linear: Floats) -> Floats:
    kernel: Floats = np.exp(lifted @ exponent)
    kernel += lifted @ linear
    return kernel
