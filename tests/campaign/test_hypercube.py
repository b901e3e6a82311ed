import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import qmc

from darkforest.pipeline.campaign.hypercube import maximin_hypercube


@pytest.mark.parametrize(("points", "dimensions"), [(3, 1), (3, 2), (17, 4), (120, 3)])
def test_it_is_latin_and_seeded(points, dimensions):
    first, again = (maximin_hypercube(points, dimensions, np.random.default_rng(5)) for _ in "ab")
    np.testing.assert_array_equal(first, again)
    for column in first.T:
        assert sorted((column * points).astype(int)) == list(range(points))


def test_it_beats_the_best_of_ten_thousand_random_hypercubes():
    random = qmc.LatinHypercube(10, rng=0)
    best = max(pdist(random.random(50)).min() for _ in range(10_000))
    for seed in (0, 1):
        assert pdist(maximin_hypercube(50, 10, np.random.default_rng(seed))).min() >= 1.4 * best


def test_the_memory_of_a_large_design_is_far_below_that_of_all_its_pairs(monkeypatch):
    monkeypatch.setattr("darkforest.pipeline.campaign.hypercube._MOST_SWAPS", 100)
    tracemalloc.start()
    cube = maximin_hypercube(3000, 5, np.random.default_rng(0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 3000**2
    assert pdist(cube).min() > 1.5 * pdist(qmc.LatinHypercube(5, rng=0).random(3000)).min()
