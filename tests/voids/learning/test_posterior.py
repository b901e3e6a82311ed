"""Trained models against posteriors that are known, on a CPU and on a GPU if there is one."""

from dataclasses import asdict, replace

import numpy as np
import pytest
import torch

from darkforest.pipeline.common.errors import DarkforestError, InputError
from darkforest.pipeline.voids.learning.evaluation import (
    Evaluation,
    cross_validate,
    evaluate,
    read_evaluation,
    write_evaluation,
)
from darkforest.pipeline.voids.learning.model import Estimate, read_model, write_model
from darkforest.pipeline.voids.learning.settings import LearningSettings
from darkforest.pipeline.voids.learning.split import folds
from darkforest.pipeline.voids.learning.train import train

from .suites import exact, suite

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
on_each_device = pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
on_each_network = pytest.mark.parametrize("network", ["deep_sets", "histograms"])


def quick(network, **changes):
    return LearningSettings(**{"network": network, "epochs": 8, "members": 3, "width": 8} | changes)


@on_each_device
@pytest.mark.parametrize(
    ("settings", "voids"),
    [
        (LearningSettings(members=5, width=16, epochs=15), (15, 120)),
        (LearningSettings(network="histograms", epochs=15), (30, 30)),
    ],
    ids=["deep_sets", "histograms"],
)
def test_a_known_posterior_is_recovered(settings, voids, device):
    model = train(suite(1500, 1, voids), settings, device=device)
    fresh = suite(1500, 2, voids)
    found = evaluate(model, fresh, device=device)
    mean, sigma = exact(fresh)
    offset = (found.estimate.mean[:, :2] - mean) / sigma
    ratio = found.estimate.sigma[:, :2] / sigma
    assert (abs(offset.mean(axis=0)) < 0.1).all()
    assert (offset.std(axis=0) < 0.4).all()
    assert (abs(ratio.mean(axis=0) - 1) < 0.1).all()
    assert (ratio.std(axis=0) < 0.15).all()
    # The width follows the rate, and the number of voids wherever that varies.
    for column in (0, 1) if voids[0] < voids[1] else (1,):
        assert np.corrcoef(found.estimate.sigma[:, column], sigma[:, column])[0, 1] > 0.8
    scores = found.scores()
    assert [each["constrained"] for each in scores.values()] == [True, True, False]
    assert all(0.85 < each["chi2"] < 1.15 for each in scores.values())
    assert found.estimate.sigma[:, 2] == pytest.approx(12**-0.5, rel=0.05)


def test_errors_hold_on_average_when_there_are_only_forty_simulations():
    fresh = suite(300, 99, (200, 200))
    chi2, constrained = [], []
    for seed in range(8):
        model = train(suite(40, seed, (200, 200)), LearningSettings(network="histograms"))
        constrained.append(model.calibration.constrained)
        chi2.append([each["chi2"] for each in evaluate(model, fresh).scores().values()])
    assert (abs(np.log(np.mean(chi2, axis=0))) < np.log(1.4)).all()
    shape, rate, idle = np.sum(constrained, axis=0)
    assert shape == rate == 8 and idle <= 1


@on_each_network
def test_the_test_tenth_has_no_say_and_the_seed_has(network):
    training = suite(40, 0)
    held = folds(40, seed=0) == 0
    other = replace(
        training,
        params=training.params + 7 * held[:, None],
        voids=training.voids * np.where(np.repeat(held, 60), 1.1, 1).astype(np.float32)[:, None],
    )
    first, second, reseeded = (
        train(each, quick(network, seed=seed, learning_rate=0.03, members=9), device="cpu")
        for each, seed in ((training, 0), (other, 0), (training, 1))
    )
    assert held.sum() == 4 and len(first.seen) == 36
    assert first.network.checkpoints
    np.testing.assert_equal(asdict(first.network), asdict(second.network))
    np.testing.assert_equal(vars(first.calibration), vars(second.calibration))
    assert evaluate(first, training).sim_id.tolist() == np.flatnonzero(held).tolist()
    assert reseeded.seen != first.seen


@on_each_device
@on_each_network
def test_a_saved_model_predicts_the_same_on_a_cpu(network, device, tmp_path):
    training = suite(200, 0, (40, 80))
    model = train(training, quick(network, learning_rate=0.02), device=device)
    write_model(tmp_path / "model.h5", model)
    before = model.predict(training.catalogues, device=device)
    shuffled = [each[::-1] for each in training.catalogues[:3]]
    after = read_model(tmp_path / "model.h5").predict(shuffled, device="cpu")
    assert before.constrained[0, 0] and (before.epistemic[:, 0] > 0).all()
    assert (abs(after.mean - before.mean[:3]) < 1e-3 * after.sigma).all()
    np.testing.assert_allclose(after.sigma, before.sigma[:3], rtol=1e-3)


def test_ten_folds_predict_each_simulation_by_a_model_that_never_saw_it(tmp_path):
    training, settings = suite(63, 0, (300, 300)), quick("ellipticity", learning_rate=0.03)
    model = train(training, settings)
    pooled = cross_validate(model, training)
    rows = np.flatnonzero(folds(63, seed=0) == 6)
    alone = evaluate(train(training, settings, test_fold=6), training)
    assert alone.sim_id.tolist() == rows.tolist()
    np.testing.assert_allclose(pooled.estimate.mean[rows], alone.estimate.mean)
    assert pooled.scores()["shape"]["r2"] > 0.7
    write_evaluation(tmp_path / "scores.h5", pooled)
    np.testing.assert_equal(asdict(read_evaluation(tmp_path / "scores.h5")), asdict(pooled))
    with pytest.raises(InputError, match="not trained on this set"):
        cross_validate(model, suite(63, 1))


def test_scores_are_as_defined():
    truth, mean, sigma = np.array([[1.0, 3], [2, 2.5], [0.8, 1]])[..., None]
    estimate = Estimate(("a",), mean, sigma, sigma / 4, np.ones((2, 1), bool))
    assert Evaluation("deep_sets", 1, np.arange(2), truth, estimate).scores()["a"] == pytest.approx(
        {
            "constrained": True,
            "r2": 1 - 0.625,
            "rmse": 0.625**0.5,
            "relative_error": (1 + 1 / 6) / 2,
            "relative_sigma": 0.4,
            "chi2": (1.25**2 + 0.25) / 2,
            "within_1_sigma": 0.5,
            "within_2_sigma": 1,
            "epistemic_share": 0.25,
        }
    )


def test_too_few_simulations_and_divergence_are_named():
    with pytest.raises(InputError, match="19 simulations are too few"):
        train(suite(19, 0), quick("contrast"))
    with pytest.raises(DarkforestError, match="diverged"):
        train(suite(20, 0), quick("contrast", learning_rate=1e30))
