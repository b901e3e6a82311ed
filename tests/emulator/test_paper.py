import GPy
import numpy as np
import pytest
from GPy.inference.latent_function_inference.posterior import PosteriorExact

from darkforest.pipeline.emulator.model import load_emulator
from darkforest.pipeline.emulator.settings import EmulatorSettings
from darkforest.pipeline.emulator.train import train


@pytest.fixture(scope="module")
def emulator(table, tmp_path_factory):
    path = tmp_path_factory.mktemp("paper") / "emulator.h5"
    train(table, EmulatorSettings(recipe="paper")).save(path, {"software": {"a": "1"}})
    return load_emulator(path)


@pytest.fixture(scope="module")
def plain(table, emulator):
    """The paper's recipe, written straight in GPy, at the hyperparameters that we found."""
    low, high = table.limits(0).T
    p1d = table.p1d[:, 0]
    reference = p1d[np.argsort(p1d.mean(axis=1))[len(p1d) // 2]]
    model = GPy.models.GPRegression(
        (table.params[:, 0] - low) / (high - low),
        p1d / reference - 1,
        GPy.kern.Linear(7) + GPy.kern.RBF(7),
        noise_var=1e-10,
    )
    model.optimize()
    optimum = model.log_likelihood()
    ours = emulator.at(5.0).process
    length = 1 / (emulator.at(5.0).projection[0, 0] * (high - low)[0])
    model[:] = ours.linear_variance / length**2, ours.rbf_variance, length, ours.noise
    assert model.log_likelihood() > optimum - 0.1
    return model, lambda points: (points - low) / (high - low), reference


def gpy_prediction(model, x):
    """Through GPy's triangular solver: its explicit inverse loses digits at so little noise."""
    old = model.posterior
    model.posterior = PosteriorExact(
        woodbury_chol=old.woodbury_chol, woodbury_vector=old.woodbury_vector, K=old._K
    )
    return model.predict(x)


def test_the_saved_predictor_equals_gpy(emulator, plain, toy):
    model, unit, reference = plain
    points = toy.runs(20, seed=1)
    mean, variance = gpy_prediction(model, unit(points))
    found = emulator.at(5.0).predict(points, extrapolate=True)
    np.testing.assert_allclose(found.p1d / reference, 1 + mean, atol=1e-4)
    np.testing.assert_allclose(found.sigma, np.sqrt(variance) * reference, rtol=1e-3)


def test_pending_rows_give_gpys_variance_and_the_same_mean(emulator, plain, toy):
    model, unit, reference = plain
    points = toy.runs(20, seed=1)
    pending = np.repeat(points[:1], 10, axis=0)
    pending[:, 3] = np.linspace(0.75, 1.25, 10)
    grown = model.copy()
    grown.set_XY(np.vstack([model.X, unit(pending)]), np.pad(model.Y, ((0, 10), (0, 0))))
    before = emulator.at(5.0).predict(points, extrapolate=True)
    after = emulator.at(5.0).with_pending(pending).predict(points, extrapolate=True)
    np.testing.assert_allclose(after.p1d, before.p1d, rtol=1e-7)
    expected = np.sqrt(gpy_prediction(grown, unit(points))[1]) * reference
    np.testing.assert_allclose(after.sigma, expected, rtol=1e-3)
    assert (after.sigma[0] < 0.1 * before.sigma[0]).all()


def test_errors_are_uncorrelated(emulator):
    assert np.array_equal(emulator.at(4.2).error_correlation(np.array([1.0, 1.01])), np.eye(2))
