"""Suites and batches above the sizes at which the emulator changes how it works."""

import itertools
import logging
from types import SimpleNamespace

import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.emulator import model, regression, validation
from darkforest.pipeline.emulator import train as training
from darkforest.pipeline.emulator.process import lift
from darkforest.pipeline.emulator.settings import EmulatorSettings

SETTINGS = EmulatorSettings()


@pytest.fixture(scope="module")
def large(toy):
    return training.train(toy.table(toy.runs(300)), SETTINGS).at(5)


def test_a_large_suite_predicts_fresh_runs_with_honest_errors(toy, large, monkeypatch):
    points = toy.runs(400, seed=1)
    monkeypatch.setattr(regression, "MANY_SIMULATIONS", 300)
    thorough = training.train(toy.table(toy.runs(300)), SETTINGS).at(5)
    (p1d, sigma), (best, _) = (each.predict(points, extrapolate=True) for each in (large, thorough))
    truth = toy.power(points, 5)
    assert np.std(p1d / truth) < 1.05 * np.std(best / truth)
    assert 0.6 < np.mean(abs(p1d - truth) < sigma) < 0.85


def test_panels_give_the_variance_of_the_whole_whitener(toy, large, monkeypatch):
    x = large.process_inputs(toy.runs(20, seed=2))
    processes = [large.process, large.process.with_pending(x[:5]), large.process.without(x[:5])]
    found = [each.predict(lift(x))[1] for each in processes]
    monkeypatch.setattr("darkforest.pipeline.emulator.process._SMALL", 1000)
    np.testing.assert_allclose(found, [each.predict(lift(x))[1] for each in processes], rtol=1e-5)


def test_a_batch_in_parts_equals_the_whole(toy, large, monkeypatch):
    whole = large.predict(points := toy.runs(20, seed=2), extrapolate=True)
    monkeypatch.setattr(model, "_PAIRS", 7 * 300)
    np.testing.assert_allclose(large.predict(points, extrapolate=True), whole, rtol=1e-4)


def test_a_large_suite_is_validated_in_ten_folds_and_a_long_wait_is_announced(
    toy, monkeypatch, caplog
):
    monkeypatch.setattr(validation, "_MOST_FOLDS", 11)
    monkeypatch.setattr(
        validation, "time", SimpleNamespace(monotonic=itertools.count(0, 60).__next__)
    )
    with caplog.at_level(logging.INFO, "darkforest"):
        found = validation.cross_validate(toy.table(toy.runs(12)), EmulatorSettings(restarts=0))
    assert found.folds == 10
    assert "The other 9 folds will take about 9 minutes" in caplog.text


def test_a_costly_fit_is_announced_and_an_impossible_one_refused(toy, monkeypatch, caplog):
    paper = EmulatorSettings(recipe="paper")
    monkeypatch.setattr(training, "_MANY_POINTS", 20)
    training.train(toy.table(toy.runs(6)), SETTINGS)
    assert "hours" not in caplog.text
    training.train(toy.table(toy.runs(6)), paper)
    assert "24 training points" in caplog.text
    monkeypatch.setattr(training, "machine_memory_bytes", lambda: 16e9)
    with pytest.raises(InputError, match=r"9,300 training points need about 20 GB.*default recipe"):
        training.train(toy.table(toy.runs(930), rescalings=10), paper)
