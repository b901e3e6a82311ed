import numpy as np
import pytest

from darkforest.pipeline.common.cells import sort_into_cells


@pytest.mark.parametrize("dimensions", [2, 3])
def test_points_are_sorted_into_the_cell_that_they_wrap_into(dimensions):
    positions = np.random.default_rng(1).uniform(-25, 35, (500, dimensions))
    positions[:3] = np.array([0.0, 10.0, -1e-20])[:, None]
    order, start = sort_into_cells(positions, 10.0, 4)
    along = np.floor(positions / 2.5).astype(int)
    cell = np.ravel_multi_index(along.T, (4,) * dimensions, mode="wrap")
    np.testing.assert_array_equal(order, np.argsort(cell, kind="stable"))
    np.testing.assert_array_equal(np.diff(start), np.bincount(cell, minlength=4**dimensions))
