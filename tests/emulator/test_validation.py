from dataclasses import replace

import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.emulator.settings import EmulatorSettings
from darkforest.pipeline.emulator.table import read_training_table
from darkforest.pipeline.emulator.train import train
from darkforest.pipeline.emulator.validation import Validation, cross_validate, leave_out

SETTINGS = EmulatorSettings()


def test_each_simulation_is_predicted_by_an_emulator_that_never_saw_it(toy):
    table = toy.table(toy.runs(10))
    validation, held = cross_validate(table, SETTINGS), table.sim_id == 7
    model = train(table.select(~held), SETTINGS).at(5)
    expected = model.predict(table.params[held, 0], extrapolate=True)
    assert validation.folds == 10
    assert np.array_equal(validation.p1d[held, 0], expected.p1d)
    assert not validation.covered.all()
    assert np.isfinite(validation.pulls).all()


def test_a_corrupt_run_is_the_worst(toy):
    table = toy.table(toy.runs(40))
    corrupt = replace(table, p1d=table.p1d * np.where(table.sim_id == 11, 0.5, 1)[:, None, None])
    worst = cross_validate(corrupt, SETTINGS, 4).summary()["worst_runs"][0]
    assert worst["sim_id"] == 11
    assert worst["pull_rms"] > 5


def test_the_scores_of_known_errors(table):
    p1d, sigma = table.p1d * np.array([[1.01], [0.97]]), table.p1d * 0.02
    validation = Validation(table, "default", 2, p1d, sigma, np.ones((96, 2), dtype=bool))
    summary = validation.summary(lambda z, k: np.where((k < 5) & (z == 5), 0.1, np.nan))
    assert summary["rms_error"] == pytest.approx(5e-4**0.5)
    assert summary["pull_mean"] == pytest.approx(-0.5)
    assert (summary["within_1_sigma"], summary["within_2_sigma"]) == (0.5, 1)
    high, low = summary["redshifts"]
    assert low["rms_error_by_k"] == pytest.approx([0.03] * 12)
    assert high["error_over_data_by_k"][1:3] == [pytest.approx(0.1), None]
    assert (high["error_over_data"], low["error_over_data"]) == (pytest.approx(0.1), None)


@pytest.mark.parametrize(("runs", "folds"), [(10, 1), (10, 11), (6, 2), (4, None)])
def test_impossible_folds_are_refused(toy, runs, folds):
    with pytest.raises(InputError, match=f"{runs} simulations"):
        cross_validate(toy.table(toy.runs(runs)), SETTINGS, folds)


@pytest.mark.parametrize(
    ("name", "k_max", "limit"), [("murgia18_abg_highz", 1, 0.005), ("lace_mpgadget", 4, 0.01)]
)
def test_real_simulations(shared, name, k_max, limit):
    table = read_training_table(shared / "training" / f"{name}.h5")
    table = replace(table, k=table.k[table.k < k_max], p1d=table.p1d[..., table.k < k_max])
    summary = cross_validate(table, SETTINGS, 6).summary()
    assert max(each["rms_error"] for each in summary["redshifts"]) < limit
    assert 0.6 <= summary["within_1_sigma"] <= 0.85
    assert summary["within_2_sigma"] >= 0.9


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_leaving_out_in_closed_form_equals_solving_again_without_the_run(toy, recipe):
    table = toy.table(toy.runs(8))
    emulator = train(table, EmulatorSettings(recipe=recipe, restarts=0))
    whole, points = emulator.redshifts[0], table.params[table.sim_id == 3, 0]
    process, x = whole.process, (whole.features(points) - whole.origin) @ whole.projection
    kept = abs(process.inputs[:, None] - x).max(axis=2).min(axis=1) > 1e-6
    root = np.linalg.inv(process.whitener)
    covariance = root.T @ root
    part = covariance[np.ix_(kept, kept)]
    solved = replace(
        process,
        inputs=process.inputs[kept],
        weights=np.linalg.solve(part, (covariance @ process.weights)[kept]),
        whitener=np.linalg.inv(np.linalg.cholesky(part)).T,
    )
    expected = replace(whole, process=solved).predict(points, extrapolate=True)
    found = leave_out(table, emulator)
    np.testing.assert_allclose(found.p1d[table.sim_id == 3, 0], expected.p1d, rtol=1e-4)
    np.testing.assert_allclose(found.sigma[table.sim_id == 3, 0], expected.sigma, rtol=1e-2)
