"""The convex hull of points in a plane, as inequalities."""

import numpy as np

from ..common.arrays import Floats
from ..common.errors import InputError

#: The hull is widened by this fraction of the points' extent, so that it holds its own vertices.
_ROUNDING = 1e-6


def hull_planes(points: Floats) -> tuple[Floats, Floats]:
    """(A[m, 2], b[m]) such that A x <= b inside the hull of `points[n, 2]`."""
    from scipy.spatial import ConvexHull  # not needed to load an emulator

    points = np.asarray(points, dtype=float)
    if len(points) >= 3 and (extent := np.ptp(points, axis=0)).all():
        centre = points.mean(axis=0)
        unit = (points - centre) / extent
        if np.linalg.matrix_rank(unit, tol=_ROUNDING) == 2:
            equations = ConvexHull(unit).equations
            normals = equations[:, :2] / extent
            return normals, normals @ centre - equations[:, 2] + _ROUNDING
    raise InputError(
        f"The {len(points)} points span no area, so they have no hull. "
        "It takes at least three simulations that do not lie on one line."
    )
