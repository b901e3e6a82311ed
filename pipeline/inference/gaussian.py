"""A Gaussian likelihood whose covariance differs from walker to walker."""

import numpy as np

from ..common.arrays import Floats, Ints
from ..common.jit import jit


@jit(fastmath={"contract", "reassoc"})
def chi_squared_and_log_det(
    residual: Floats, sigma: Floats, covariance: Floats, correlation: Floats, edges: Ints
) -> tuple[Floats, Floats]:
    """r^T C^-1 r and ln det C, where C = covariance + sigma_i correlation_ij sigma_j.

    `residual` and `sigma` are [point, walker], and C is block diagonal between `edges`. One
    Cholesky factorisation runs for all walkers at once, so that the innermost loops vectorise.
    """
    walkers = residual.shape[1]
    chi_squared, log_det = np.zeros(walkers), np.zeros(walkers)
    total = np.empty(walkers)
    for block in range(len(edges) - 1):
        first, size = edges[block], edges[block + 1] - edges[block]
        # The last row takes the residual, which leaves it whitened. Diagonals are inverted.
        factor = np.empty((size + 1, size, walkers))
        for row in range(size + 1):
            for column in range(min(row + 1, size)):
                i, j = first + row, first + column
                if row == size:
                    for w in range(walkers):
                        total[w] = residual[j, w]
                else:
                    fixed, scale = covariance[i, j], correlation[i, j]
                    for w in range(walkers):
                        total[w] = fixed + scale * sigma[i, w] * sigma[j, w]
                for inner in range(column):
                    for w in range(walkers):
                        total[w] -= factor[row, inner, w] * factor[column, inner, w]
                if column == row:
                    for w in range(walkers):
                        factor[row, row, w] = 1 / np.sqrt(total[w])
                        log_det[w] += np.log(total[w])
                else:
                    for w in range(walkers):
                        factor[row, column, w] = total[w] * factor[column, column, w]
        for column in range(size):
            for w in range(walkers):
                chi_squared[w] += factor[size, column, w] ** 2
    return chi_squared, log_det
