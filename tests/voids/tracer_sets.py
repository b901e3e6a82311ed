"""Points in a unit box, from the ordinary to the most awkward."""

import numpy as np


def lattice(side):
    return np.indices([side] * 3).reshape(3, -1).T / side


def clustered(count, seed):
    """Clumps of sizes from a thousandth of the box to a tenth, on a thin background."""
    random = np.random.default_rng(seed)
    centres, sizes = random.random((40, 3)), 10 ** random.uniform(-3, -1, (40, 1))
    which = random.integers(40, size=count)
    clumps = centres[which] + sizes[which] * random.normal(size=(count, 3))
    return np.where(random.random((count, 1)) < 0.5, clumps % 1, random.random((count, 3)))
