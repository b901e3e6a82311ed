import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.voids.finder import find_voids
from darkforest.pipeline.voids.settings import FinderSettings

from .tracer_sets import clustered, lattice

BOX = 100
UNTRIMMED = {"max_central_density": None, "top_level_only": False}
EVERY_VOID = FinderSettings(merging_threshold=0.35, min_radius_mpc_h=0, **UNTRIMMED)


def members(catalogue):
    spans = zip(catalogue.members.first, catalogue.details["n_tracers"], strict=True)
    return [catalogue.members.row[first : first + count] for first, count in spans]


def by_id(catalogue):
    order = np.argsort(catalogue.details["void_id"])
    return {name: values[order] for name, values in catalogue.columns().items()}


@pytest.fixture(scope="module")
def points():
    return BOX * clustered(4000, 1)


@pytest.fixture(scope="module")
def found(points):
    return find_voids(points, BOX, EVERY_VOID)


@pytest.mark.parametrize(("name", "threshold"), [("0.2", 0.2), ("1e-9", 1e-9), ("0", None)])
def test_the_voids_are_vides(shared, name, threshold):
    folder = shared / "voids" / "vide-nested"
    positions, zone = np.load(folder / "positions.npy"), np.load(folder / "zone.npy")
    vide = np.genfromtxt(folder / f"voids_merge_{name}.csv", delimiter=",", names=True)
    catalogue = find_voids(positions, 200, FinderSettings(merging_threshold=threshold, **UNTRIMMED))
    own = catalogue.columns()
    assert np.array_equal(catalogue.members.zone, zone[catalogue.members.row])
    tree = "parent_id", "tree_level", "n_children"
    for column in ("void_id", "core_tracer", "n_tracers", "n_zones", *tree):
        assert np.array_equal(own[column], vide[column]), column
    for column in ("radius", "density_contrast", "ellipticity", "volume_norm"):
        assert own[column] == pytest.approx(vide[column], rel=1e-4)
    assert catalogue.centre == pytest.approx(np.column_stack([vide[a] for a in "xyz"]), abs=1e-3)
    assert own["central_density"] == pytest.approx(vide["central_density"], abs=0.005)

    parents = dict(zip(vide["void_id"], vide["parent_id"], strict=True))
    lineage = {void: {void} for void in parents}
    for void in vide["void_id"][np.argsort(vide["tree_level"])]:
        lineage[void] |= lineage.get(parents[void], set())
    for void, rows in zip(own["void_id"], members(catalogue), strict=True):
        zones = [each for each in parents if void in lineage[each]]
        assert np.array_equal(np.sort(rows), np.flatnonzero(np.isin(zone, zones)))

    # VIDE has one number for the threshold and the cut.
    settings = FinderSettings(merging_threshold=threshold, max_central_density=threshold)
    trimmed = find_voids(positions, 200, settings).details["void_id"]
    assert np.array_equal(trimmed, vide["void_id"][vide["in_default_catalogue"] == 1])


def test_an_ellipsoidal_hole_across_the_edge_of_the_box():
    offsets = BOX * (lattice(20) - 0.475)
    offsets = offsets[np.linalg.norm(offsets / [30, 15, 15], axis=1) > 1]
    settings = FinderSettings(merging_threshold=0.8)
    catalogue = find_voids(np.add(offsets, [2, 50, 99]) % BOX, BOX, settings)
    largest = catalogue.radius.argmax()
    assert catalogue.centre[largest] == pytest.approx([2, 50, 99])
    assert (30 * 15**2) ** (1 / 3) < catalogue.radius[largest] < (40 * 25**2) ** (1 / 3)
    assert catalogue.details["central_density"][largest] == 0
    assert catalogue.details["inertia_xx"][largest] < catalogue.details["inertia_yy"][largest]
    assert 0.1 < catalogue.ellipticity[largest] < 1 - 0.4**0.25


def test_shapes_follow_their_definitions(points, found):
    volume = np.empty(len(points))
    volume[found.members.row] = found.members.volume
    assert volume.mean() == pytest.approx(1)
    assert found.details["tree_level"].max() > 1
    assert np.all(np.diff(found.density_contrast) <= 0)
    for void, rows in enumerate(members(found)):
        core = found.details["core_tracer"][void]
        assert core == rows[volume[rows].argmax()]
        offsets = (points[rows] - points[core] + BOX / 2) % BOX - BOX / 2
        centre = (points[core] + np.average(offsets, axis=0, weights=volume[rows])) % BOX
        radius = (volume[rows].sum() * BOX**3 / len(points) * 3 / (4 * np.pi)) ** (1 / 3)
        offsets = (points[rows] - centre + BOX / 2) % BOX - BOX / 2
        inertia = np.linalg.eigvalsh((offsets**2).sum() * np.eye(3) - offsets.T @ offsets)
        central = 64 * (np.linalg.norm(offsets, axis=1) < radius / 4).sum() / volume[rows].sum()
        assert found.centre[void] == pytest.approx(centre)
        assert found.radius[void] == pytest.approx(radius)
        assert found.details["central_density"][void] == pytest.approx(central)
        ratio = abs(inertia[0] / inertia[2])
        assert found.ellipticity[void] == pytest.approx(1 - ratio**0.25, abs=1e-3)


def test_a_parent_is_the_smallest_void_around(found):
    voids = dict(zip(found.details["void_id"], map(set, members(found)), strict=True))
    for row, own in enumerate(voids.values()):
        around = sorted((len(rows), void) for void, rows in voids.items() if own < rows)
        assert found.details["parent_id"][row] == (around[0][1] if around else -1)
        assert found.details["tree_level"][row] == len(around)


def test_each_cut_acts_alone(points, found):
    for cut, passing in [
        ({"top_level_only": True}, found.details["parent_id"] < 0),
        ({"max_central_density": 0.3}, found.details["central_density"] <= 0.3),
        ({"min_radius_mpc_h": 12}, found.radius >= 12),
    ]:
        assert 0 < passing.sum() < len(found)
        kept = find_voids(points, BOX, EVERY_VOID.model_copy(update=cut))
        assert np.array_equal(kept.details["void_id"], found.details["void_id"][passing])


def test_the_voids_move_and_scale_with_the_tracers(points, found):
    moved = find_voids(3 * (points[::-1, ::-1] - 50), 3 * BOX, EVERY_VOID)
    own, other = np.argsort(found.radius), np.argsort(moved.radius)
    assert moved.radius[other] == pytest.approx(3 * found.radius[own])
    assert moved.density_contrast[other] == pytest.approx(found.density_contrast[own])
    assert moved.centre[other, ::-1] == pytest.approx(3 * ((found.centre[own] - 50) % BOX))


def test_doubled_tracers_share_their_cells(points, found, caplog, monkeypatch):
    monkeypatch.setattr("darkforest.pipeline.voids.finder.log.handlers", [caplog.handler])
    doubled = find_voids(points.repeat(2, axis=0), BOX, EVERY_VOID)
    assert "4000 tracers lie exactly on others" in caplog.text
    own, other = by_id(found), by_id(doubled)
    same = np.isin(other["void_id"], own["void_id"])
    for column, factor in {"radius": 1, "density_contrast": 1, "n_tracers": 2}.items():
        assert other[column][same] == pytest.approx(factor * own[column])
    assert np.array_equal(other["core_tracer"][same], 2 * own["core_tracer"])


@pytest.mark.parametrize("count", [3, 4, 10])
def test_a_few_tracers_make_one_void_of_the_whole_box(count):
    positions = BOX * np.random.default_rng(count).random((count, 3))
    whole = find_voids(
        positions, BOX, FinderSettings(max_central_density=None, merging_threshold=None)
    )
    assert whole.radius == pytest.approx([BOX * (3 / (4 * np.pi)) ** (1 / 3)])


@pytest.mark.parametrize(
    ("positions", "box", "message"),
    [
        (np.float32(lattice(7) * BOX), BOX, "as on a lattice"),
        (np.ones((1, 3)), BOX, "the same volume"),
        (np.ones((5, 3)), BOX, "the same volume"),
        (np.ones((0, 3)), BOX, "three finite coordinates"),
        (np.full((5, 3), np.nan), BOX, "three finite coordinates"),
        (lattice(4) * BOX, 50, "x runs from 0 to 75 Mpc/h, but the box is 50"),
        (lattice(4), np.nan, "positive length"),
    ],
)
def test_tracers_that_can_have_no_voids(positions, box, message):
    with pytest.raises(InputError, match=message):
        find_voids(positions, box, EVERY_VOID)
