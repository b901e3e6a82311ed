from dataclasses import replace

import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.emulator.coverage import coverage_of
from darkforest.pipeline.emulator.hull import hull_planes

MIDDLE = np.array([0.03, 5, -3, 1, 1e4, 8, 1.8e-9])


def moved(column, values):
    point = MIDDLE.copy()
    point[column] = values
    return point


@pytest.fixture(scope="module")
def coverage(table):
    return coverage_of(table, 0, box_transfer=False)


def test_every_training_row_is_covered_even_when_rounded(coverage, table):
    assert coverage.covers(table.params[:, 0].astype(np.float32)).all()
    assert coverage.reason(MIDDLE) is None


def test_the_designs_ranges_widen_the_extremes(coverage, table):
    assert coverage.bounds["A_s"] == (1.2e-9, 2.5e-9)
    assert coverage.bounds["T0"] == (table.params[..., 4].min(), table.params[..., 4].max())


def test_runs_have_one_value_each_and_no_rescaled_column(coverage, toy):
    assert "tau0" not in coverage.runs
    assert np.array_equal(coverage.runs["u0"], toy.runs(24)[:, 5])


@pytest.mark.parametrize(
    ("point", "reason"),
    [
        (moved(3, 1.26), "tau0 = 1.26 is outside the trained range [0.75, 1.25]"),
        (moved(6, np.nan), "A_s = nan"),
        (moved([0, 1, 2], (1.0, 5, -3)), "envelope"),
        (moved([0, 1], (-0.03, 4)), "envelope"),
        (moved(2, 0.01), "envelope"),
    ],
)
def test_a_refused_point_has_its_reason(coverage, point, reason):
    assert coverage.covers([MIDDLE, point]).tolist() == [True, False]
    assert reason in coverage.reason(point)


def test_a_corner_of_the_box_is_outside_the_hull(coverage):
    corner = moved([4, 5], (coverage.bounds["T0"][1], coverage.bounds["u0"][0]))
    assert not coverage.covers([corner])[0]
    assert "hull" in coverage.reason(corner)


def test_only_the_paper_judges_dark_matter_by_its_labels(coverage, table):
    models = np.array([[0.03, 5, -3], [0.02, 12, -3], [0.15, 2.5, -0.2]])
    assert coverage.covers_transfer(models).all()
    paper = coverage_of(table, 0, box_transfer=True)
    assert paper.covers_transfer(models).tolist() == [True, False, False]


def test_cold_dark_matter_needs_a_run_that_is_nearly_cold(toy):
    runs, cold = toy.runs(20), np.array([[0, 5, -2]])
    runs[:, 0] += 0.02
    assert not coverage_of(toy.table(runs), 0, box_transfer=False).covers_transfer(cold)[0]
    runs[0, 0] = 0
    assert coverage_of(toy.table(runs), 0, box_transfer=False).covers_transfer(cold)[0]


def test_cold_runs_cover_no_cut_off(toy):
    runs = toy.runs(10)
    runs[:, 0] = 0
    coverage = coverage_of(toy.table(runs), 0, box_transfer=False)
    assert coverage.covers_transfer([[0, 1, -1], [0.003, 5, -2]]).tolist() == [True, False]


def test_a_table_without_dark_matter_covers_none(table):
    renamed = replace(table, param_names=("a", "b", "c", *table.param_names[3:]))
    assert not coverage_of(renamed, 0, box_transfer=False).covers_transfer([[0.01, 5, -2]])[0]


def test_fifty_runs_cover_the_axion_curve(toy):
    x = np.linspace(-21.9, -19, 30)
    alpha = 10 ** np.polyval([5.54530089e-3, 0.331718138, 6.16422310, 33.1219369], x)
    beta = np.polyval([-0.02576259, -0.82153762, -0.45096863], x)
    gamma = -(10 ** np.polyval([-1.29071567e-2, -0.752873377, -14.7076333, -96.0752318], x))
    covered = [
        coverage_of(toy.table(toy.runs(50, seed)), 0, box_transfer=True)
        .covers_transfer(np.column_stack([alpha, beta, gamma]))
        .all()
        for seed in range(30)
    ]
    assert all(covered)


def test_thermal_states_on_a_line_are_reported(toy, caplog):
    runs = toy.runs(10)
    runs[:, 5] = runs[:, 4] / 1e3
    assert coverage_of(toy.table(runs), 0, box_transfer=False).covers(runs).all()
    assert "lie on a line" in caplog.text


def test_the_hull_of_a_triangle_with_very_unequal_axes():
    normals, offsets = hull_planes([[0, 0], [1e4, 0], [0, 1e-9], [10, 1e-10]])
    points = np.array([[4e3, 0.5e-9], [1e4, 0], [6e3, 0.5e-9], [-1, 0.5e-9]])
    assert len(offsets) == 3
    assert (points @ normals.T <= offsets).all(axis=1).tolist() == [True, True, False, False]


@pytest.mark.parametrize(
    "points", [np.empty((0, 2)), [[0, 0], [1, 1]], [[0, 0], [1, 1], [2, 2]], [[1, 0]] * 4]
)
def test_points_that_span_no_area_have_no_hull(points):
    with pytest.raises(InputError, match="span no area"):
        hull_planes(points)
