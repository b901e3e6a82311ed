import numpy as np
import pytest

from darkforest.pipeline.voids.watershed import watershed


def plain_watershed(density, pairs, threshold):
    """Each void is grown on its own, level by level, as the definition reads."""
    around = {cell: [] for cell in range(len(density))}
    for one, other in pairs:
        around[one].append(other)
        around[other].append(one)

    def depth(cell):
        return density[cell], cell

    def sink(cell):
        lowest = min(around[cell], key=depth, default=cell)
        return sink(lowest) if density[lowest] < density[cell] else cell

    cores = sorted({sink(cell) for cell in around})
    zone = [cores.index(sink(cell)) for cell in around]
    saddles = [(zone[a], zone[b], max(density[a], density[b])) for a in around for b in around[a]]

    def exits(zones):
        return [(height, b) for a, b, height in saddles if a in zones and b not in zones]

    def grow(own):
        zones, level = {own}, 0
        while exits(zones):
            level = max(level, min(exits(zones))[0])
            if threshold is not None and level > threshold:
                return zones, level
            flooded = set(zones)
            while more := {b for height, b in exits(flooded) if height <= level}:
                flooded |= more
            if any(depth(cores[other]) < depth(cores[own]) for other in flooded):
                return zones, level
            zones = flooded
        return zones, max(density)

    voids, spills = zip(*map(grow, range(len(cores))), strict=True)
    parents = [
        min(((len(big), n) for n, big in enumerate(voids) if void < big), default=(0, -1))[1]
        for void in voids
    ]
    return zone, cores, list(voids), list(spills), parents


@pytest.mark.parametrize("threshold", [None, 1e-9, 0.4, 0.7])
@pytest.mark.parametrize("levels", [10, 10**9], ids=["with ties", "without"])
def test_random_graphs_flood_as_the_definition_says(threshold, levels):
    for seed in range(8):
        random = np.random.default_rng(seed)
        density = random.integers(1, levels + 1, 70) / levels
        pairs = random.integers(70, size=(40 + 20 * seed, 2)).astype(np.uint32)
        found = watershed(density, pairs, threshold)
        in_order = np.argsort(found.place)
        spans = zip(found.place, found.place + found.n_zones, strict=True)
        voids = [set(in_order[first:last].tolist()) for first, last in spans]
        own = found.zone.tolist(), found.core.tolist(), voids, found.spill.tolist()
        expected = plain_watershed(density.tolist(), pairs.tolist(), threshold)
        assert (*own, found.parent.tolist()) == expected


def test_a_void_keeps_nothing_from_the_level_at_which_it_meets_a_deeper_one():
    density = np.array([0.3, 0.2, 0.1, 0.5])
    found = watershed(density, np.array([[0, 3], [1, 3], [2, 3]], np.uint32), None)
    assert found.parent.tolist() == [2, 2, -1]
    assert found.n_zones.tolist() == [1, 1, 3]
