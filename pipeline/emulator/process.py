"""A trained Gaussian process as plain arrays (Rasmussen & Williams 2006, chapter 2)."""

from dataclasses import dataclass, replace

import numpy as np

from ..common.arrays import Floats

#: GPy adds this to the noise on the diagonal of the training covariance.
JITTER = 1e-8


@dataclass(frozen=True, eq=False)
class GaussianProcess:
    """A linear plus squared-exponential kernel, shared by every output.

    With K the covariance of the training `inputs[N, D]`, noise included, `weights` is K^-1 y and
    `whitener` is a matrix W for which W W^T = K^-1.
    """

    inputs: Floats
    linear_variance: float
    rbf_variance: float
    lengthscale: float
    noise: float
    weights: Floats
    whitener: Floats

    def kernel(self, a: Floats, b: Floats) -> Floats:
        dot = a @ b.T
        squared = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * dot
        rbf = np.exp(-0.5 * squared / self.lengthscale**2)
        return np.asarray(self.linear_variance * dot + self.rbf_variance * rbf)

    def predict(self, x: Floats) -> tuple[Floats, Floats]:
        """The mean [n, outputs] and the variance [n], noise included."""
        cross = self.kernel(x, self.inputs)
        whitened = cross @ self.whitener
        prior = self.rbf_variance + self.linear_variance * (x * x).sum(axis=1)
        variance = np.maximum(prior - (whitened * whitened).sum(axis=1), 0)
        return cross @ self.weights, variance + self.noise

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
