"""A trained Gaussian process as plain arrays (Rasmussen & Williams 2006, chapter 2)."""

from dataclasses import dataclass, replace

import numpy as np

from ..common.arrays import Floats

#: GPy adds this to the noise on the diagonal of the training covariance.
JITTER = 1e-8


def squared_distances(a: Floats, b: Floats) -> Floats:
    squared = a @ (-2 * b.T)
    squared += np.einsum("ij,ij->i", a, a)[:, None]
    squared += np.einsum("ij,ij->i", b, b)
    return squared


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

    def kernel(self, a: Floats, b: Floats) -> Floats:
        kernel = squared_distances(a, b)
        kernel *= -0.5
        np.exp(kernel, out=kernel)
        kernel *= self.rbf_variance
        kernel += (self.linear_variance * a) @ b.T
        kernel += self.bias_variance
        return kernel

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean [n, outputs] and the variance [n], noise included."""
        cross = self.kernel(x, self.inputs)
        whitened = cross @ self.whitener
        variance = self.linear_variance * np.einsum("ij,ij->i", x, x)
        variance += self.bias_variance + self.rbf_variance
        variance -= np.einsum("ij,ij->i", whitened, whitened)
        return cross @ self.weights, np.maximum(variance, 0) + self.noise

    def with_pending(self, x: Floats) -> "GaussianProcess":
        """The same mean, with the variance that observations at `x` would leave."""
        whitened = self.kernel(x, self.inputs) @ self.whitener
        variances, axes = np.linalg.eigh(self.kernel(x, x) - whitened @ whitened.T)
        corner = axes / np.sqrt(np.maximum(variances, 0) + self.noise + JITTER)
        edge = -self.whitener @ whitened.T @ corner
        return replace(
            self,
            inputs=np.vstack([self.inputs, x]),
            weights=np.pad(self.weights, ((0, len(x)), (0, 0))),
            whitener=np.block([[self.whitener, edge], [np.zeros_like(edge.T), corner]]),
        )
