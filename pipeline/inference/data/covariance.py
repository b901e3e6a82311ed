"""Covariance files, and their agreement with the errors in a table."""

from pathlib import Path

import numpy as np

from ...common.arrays import Floats, Ints
from ...common.errors import InputError
from ...common.limits import TABLE_BYTES, require_at_most
from ...common.tables import read_table

#: Asymmetry of a correlation that printing to three or four digits can explain.
_ASYMMETRY = 2e-3
#: A correlation matrix with an eigenvalue below this is singular within rounding.
_SINGULAR = 1e-12
#: Errors printed to two digits may differ by this fraction from the covariance's.
_ROUNDING = 0.05


def checked_covariance(matrix: Floats, what: str) -> Floats:
    """The matrix, made exactly symmetric. Correlations are judged, since P spans decades."""
    variance = np.diag(matrix)
    for i in np.flatnonzero(~np.isfinite(matrix).all(axis=1) | ~(variance > 0))[:1]:
        raise InputError(
            f"{what} is not positive definite: row {i + 1} has {variance[i]:g} on the diagonal. "
            "Every entry must be finite, and every variance above zero."
        )
    correlation = matrix / np.sqrt(np.outer(variance, variance))
    for i, j in np.argwhere(np.abs(correlation - correlation.T) > _ASYMMETRY)[:1]:
        raise InputError(
            f"{what} is not symmetric: row {i + 1}, column {j + 1} is {matrix[i, j]:g} and its "
            f"mirror is {matrix[j, i]:g}. Give the whole matrix."
        )
    least = np.linalg.eigvalsh((correlation + correlation.T) / 2)[0]
    if least < _SINGULAR:
        raise InputError(
            f"{what} is not positive definite: its correlation matrix has the eigenvalue "
            f"{least:.2g}. Save it with more digits, or regularize it."
        )
    return (matrix + matrix.T) / 2


def read_covariance(path: Path, n: int, *, inverse: bool = False, binary: bool = False) -> Floats:
    """The covariance of n points, from a square matrix or from rows i, j, C."""
    matrix = _binary(path) if binary or path.suffix.lower() == ".npy" else read_table(path).array()
    if matrix.shape != (n, n) and matrix.shape[1:] == (3,) and not (matrix[:, :2] % 1).any():
        matrix = _from_entries(path, matrix, n)
    if matrix.shape != (n, n):
        raise InputError(
            f"{path} is {' x '.join(map(str, matrix.shape))}, but the table has {n} points. "
            f"Give a {n} x {n} matrix with no labels, or rows of i, j, C."
        )
    matrix = checked_covariance(matrix, str(path))
    return np.asarray(np.linalg.inv(matrix), dtype=float) if inverse else matrix


def _binary(path: Path) -> Floats:
    try:
        require_at_most(TABLE_BYTES, path.stat().st_size, path)
        # Mapped, so that a damaged header which declares a vast shape is met by the file's end.
        return np.array(np.lib.format.open_memmap(path, mode="r"), dtype=float)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (ValueError, TypeError, EOFError):
        raise InputError(f"{path} is not a whole .npy array of numbers. Copy it again.") from None


def _from_entries(path: Path, entries: Floats, n: int) -> Floats:
    """Indices count from 0 or 1. An entry left out is its mirror, or else zero."""
    indices = entries[:, :2].astype(int)
    low, high = indices.min(), indices.max()
    if low not in (0, 1) or high - low != n - 1 or len(np.unique(indices, axis=0)) < len(indices):
        raise InputError(
            f"{path} has indices from {low} to {high}. For the table's {n} points they must run "
            f"from 0 to {n - 1} or from 1 to {n}, with no pair given twice."
        )
    i, j = (indices - low).T
    matrix = np.zeros((n, n))
    matrix[j, i] = entries[:, 2]
    matrix[i, j] = entries[:, 2]
    return matrix


def matched_to_errors(
    covariance: Floats, errors: Floats, rank: Ints, path: Path
) -> tuple[Floats, str]:
    """The covariance of the table's rows, and a note on it, from `errors[column, row]`.

    Its diagonal shows whether it follows the rows as they stand or as sorted (`rank` is each
    row's place then), and whether it holds all the errors or only the first, statistical, column.
    """
    total = np.sum(errors**2, axis=0)
    readings = [
        (matrix + np.diag(added), f"in {order}{addition}")
        for matrix, order in (
            (covariance, "the table's order"),
            (covariance[np.ix_(rank, rank)], "order of z and then k"),
        )
        for added, addition in (
            (np.zeros_like(total), ""),
            (total - errors[0] ** 2, ", plus the errors after the first on its diagonal"),
        )
    ]
    misses = [np.abs(np.sqrt(np.diag(matrix) / total) - 1) for matrix, _ in readings]
    best = int(np.max(misses, axis=1).argmin())
    if misses[best].max() > _ROUNDING:
        row = int(misses[0].argmax())
        raise InputError(
            f"{path} gives point {row + 1} an error of {covariance[row, row] ** 0.5:.4g}, but the "
            f"table says {total[row] ** 0.5:.4g}. Check its order and units, and whether it is an "
            "inverse.\nTo use it in place of the table's errors, state `columns: {errors: []}`."
        )
    return readings[best]
