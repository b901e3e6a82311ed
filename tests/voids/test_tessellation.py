from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy.spatial import ConvexHull, Voronoi

from darkforest.pipeline.voids import tessellation
from darkforest.pipeline.voids.predicates import circumcentre, exactly, orientation
from darkforest.pipeline.voids.tessellation import tessellate

from .tracer_sets import clustered, lattice


def qhull(points):
    """Volumes and neighbours from the box and all 26 images of it."""
    shifts = sorted(product((-1, 0, 1), repeat=3), key=any)
    diagram, count = Voronoi(np.concatenate([points + shift for shift in shifts])), len(points)
    regions = (diagram.regions[index] for index in diagram.point_region[:count])
    volumes = [ConvexHull(diagram.vertices[region]).volume for region in regions]
    ridges = diagram.ridge_points[diagram.ridge_points.min(axis=1) < count] % count
    return np.array(volumes), {(min(pair), max(pair)) for pair in ridges.tolist() if np.ptp(pair)}


def pairs_of(cells):
    return set(map(tuple, cells.pairs.tolist()))


def uniform(count, seed=0):
    return np.random.default_rng(seed).random((count, 3))


def on_the_edges():
    points = uniform(60)
    points[range(30), np.arange(30) % 3] = 0
    points[0] = 0
    return points


def around_a_hole():
    points = uniform(300)
    return points[np.linalg.norm((points + 0.5) % 1 - 0.5, axis=1) > 0.48]


@pytest.mark.parametrize(
    "points",
    [
        *(pytest.param(uniform(count, count), id=f"{count} points") for count in (2, 3, 5, 9, 40)),
        *(pytest.param(clustered(250, seed), id=f"clustered {seed}") for seed in range(2)),
        pytest.param(on_the_edges(), id="edges"),
        pytest.param(around_a_hole(), id="hole"),
        pytest.param(uniform(50) * 0.05, id="corner"),
        pytest.param(uniform(50) * [1, 1, 0.01], id="slab"),
    ],
)
@pytest.mark.parametrize("block", [2**16, 30])
def test_cells_are_those_of_qhull(points, block, monkeypatch):
    monkeypatch.setattr(tessellation, "_BLOCK_POINTS", block)
    cells = tessellate(points * 7, 7)
    volumes, pairs = qhull(points)
    assert cells.volumes == pytest.approx(volumes, rel=1e-7)
    assert pairs_of(cells) == pairs


@pytest.mark.parametrize("side", [1, 2, 7, 8, 10])
def test_a_lattice_has_cubes_that_meet_only_across_faces(side):
    cells = tessellate(lattice(side), 1)
    assert cells.volumes == pytest.approx(side**-3, rel=1e-10)
    index = np.arange(side**3).reshape(side, side, side)
    steps = [zip(index.flat, np.roll(index, 1, axis).flat, strict=True) for axis in range(3)]
    assert pairs_of(cells) == {(min(p), max(p)) for step in steps for p in step if p[0] != p[1]}


@pytest.mark.parametrize(
    ("basis", "faces"),
    [([[0, 0, 0], [1, 1, 1]], 14), ([[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]], 12)],
    ids=["body-centred", "face-centred"],
)
def test_centred_lattices(basis, faces):
    points = np.concatenate([lattice(5) + np.array(each) / 10 for each in basis])
    cells = tessellate(points, 1)
    assert cells.volumes == pytest.approx(1 / len(points), rel=1e-10)
    assert set(np.bincount(cells.pairs.ravel())) == {faces}


def test_points_on_a_line_have_slabs():
    x = np.sort(uniform(30)[:, 0])
    cells = tessellate(np.column_stack([x, 0 * x, 0 * x + 0.3]), 1)
    assert cells.volumes == pytest.approx((np.roll(x, -1) - np.roll(x, 1)) % 1 / 2, rel=1e-8)
    assert pairs_of(cells) == {(n, n + 1) for n in range(29)} | {(0, 29)}


def awkward(name, random):
    directions = random.normal(size=(1500, 3))
    shell = 0.5 + 0.3 * directions / np.linalg.norm(directions, axis=1, keepdims=True)
    return {
        "plane": random.random((300, 3)) * [1, 1, 0],
        "shell about a point": np.vstack([shell, [0.5] * 3]),
        "thinned lattice": lattice(12)[random.random(12**3) < 0.5],
        "single-precision lattice": lattice(11).astype(np.float32).astype(float),
        "shaken lattice": lattice(9) + 1e-13 * random.normal(size=(729, 3)),
        "every scale": 0.5 + directions * 10 ** random.uniform(-13, -1, (1500, 1)),
    }[name]


@pytest.mark.parametrize(
    "name",
    [
        *("plane", "shell about a point", "thinned lattice"),
        *("single-precision lattice", "shaken lattice", "every scale"),
    ],
)
def test_degenerate_points_fill_the_box_wherever_it_is_cut(name):
    random = np.random.default_rng(3)
    points = np.round(awkward(name, random) * 2**44) / 2**44
    cells, moved = tessellate(points, 1), tessellate(points + np.array([0.25, 0.5, 0.625]), 1)
    assert cells.volumes.min() > 0
    assert cells.volumes.sum() == pytest.approx(1, abs=1e-10)
    resolved = cells.volumes > 1e-24
    assert moved.volumes[resolved] == pytest.approx(cells.volumes[resolved], rel=1e-6, abs=0)


def test_points_that_coincide_have_one_cell():
    points = on_the_edges()
    cells = tessellate(np.vstack([points[:5], points[3], [1, 0, 1], points[5:], points[3]]), 1)
    assert cells.cell.tolist() == [*range(5), 3, 0, *range(5, 60), 3]
    assert np.array_equal(cells.volumes, tessellate(points, 1).volumes)


def test_threads_change_nothing_and_blocks_only_rounding(monkeypatch):
    points = clustered(6000, 5)
    whole = tessellate(points, 1)
    monkeypatch.setattr(tessellation, "_BLOCK_POINTS", 700)
    one, three = tessellate(points, 1), tessellate(points, 1, threads=3)
    assert np.array_equal(one.volumes, three.volumes)
    assert np.array_equal(one.pairs, three.pairs)
    assert one.volumes == pytest.approx(whole.volumes, rel=1e-8, abs=0)
    assert pairs_of(one) == pairs_of(whole)


def test_predicates_agree_with_whole_numbers_on_nearly_flat_tetrahedra():
    random = np.random.default_rng(1)
    for _ in range(200):
        a, b, e, nudge = random.integers(-(2**46), 2**46, (4, 3)).astype(object)
        c = a - b + (nudge >> int(random.integers(20, 48)))
        volume = a @ np.cross(b, c)
        centre = (a @ a) * np.cross(b, c) + (b @ b) * np.cross(c, a) + (c @ c) * np.cross(a, b)
        vectors = [tuple(map(float, each)) for each in (a, b, c, e)]
        expected = [*centre, volume, volume * (e @ e) - e @ centre]
        assert exactly(*vectors) == pytest.approx(list(map(float, expected)), rel=1e-15)
        assert np.sign(orientation(*vectors[:3])) == np.sign(volume)
        if volume:
            true = np.array([float(Fraction(part, 2 * volume)) for part in centre])
            assert circumcentre(*vectors[:3]) == pytest.approx(true, abs=1e-10 * abs(true).max())
