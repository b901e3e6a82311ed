import GPy
import numpy as np
import pytest
from scipy.optimize import approx_fprime

from darkforest.pipeline.common.errors import DarkforestError
from darkforest.pipeline.emulator import regression
from darkforest.pipeline.emulator.process import lift
from darkforest.pipeline.emulator.regression import Regression
from darkforest.pipeline.emulator.settings import EmulatorSettings
from darkforest.pipeline.emulator.train import train

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 3))
Y = np.sin(X[:, :1] * (1, 2)) + 0.3 * X[:, 1:2] + 0.01 * RNG.normal(size=(30, 2))
HYPER = np.array([0.3, 1.0, 2.0, -1.0, 0.5, -4.0])


def test_the_gradient_is_that_of_the_loss():
    model = Regression(X, Y)
    numerical = approx_fprime(HYPER, lambda hyper: model.loss(hyper)[0], 1e-6)
    np.testing.assert_allclose(model.loss(HYPER)[1], numerical, rtol=1e-3, atol=1e-3)


def test_the_process_equals_gpys_own_model():
    lengths, (trend, rbf, noise) = np.split(np.exp(HYPER), [3])
    kernel = (
        GPy.kern.RBF(3, rbf, lengths, ARD=True)
        + GPy.kern.Linear(3, trend / lengths**2, ARD=True)
        + GPy.kern.Bias(3, 10)
    )
    gpy = GPy.models.GPRegression(X, Y, kernel, noise_var=noise + regression.NOISE_FLOOR)
    points = np.random.default_rng(1).normal(size=(10, 3))
    mean, variance = Regression(X, Y).process(HYPER).predict(lift(points / lengths))
    np.testing.assert_allclose(mean, gpy.predict(points)[0], rtol=1e-8)
    np.testing.assert_allclose(variance, gpy.predict(points)[1][:, 0], rtol=1e-8)


def test_an_idle_input_gets_a_long_length_scale():
    _, lengths, _ = regression.fit_anisotropic(X, Y, EmulatorSettings())
    assert lengths[2] > 20 * lengths[0]


def test_held_out_errors_are_those_of_a_process_without_the_simulation(monkeypatch):
    monkeypatch.setattr(regression, "_optimum", lambda *_, **__: HYPER)
    sims = np.arange(30) // 3
    errors, deviations = regression.held_out_errors(X, Y, sims, HYPER, EmulatorSettings())
    without = Regression(X[3:], Y[3:]).process(HYPER)
    mean, variance = without.predict(lift(X[:3] / np.exp(HYPER[:3])))
    np.testing.assert_allclose(errors[:3], mean - Y[:3], rtol=1e-6)
    np.testing.assert_allclose(deviations[:3] ** 2, variance, rtol=1e-5)


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_a_search_that_runs_out_of_steps_is_an_error(monkeypatch, table, recipe):
    minimize, optimize = regression.minimize, GPy.core.GP.optimize
    monkeypatch.setattr(
        regression, "minimize", lambda *a, **k: minimize(*a, **k | {"options": {"maxiter": 1}})
    )
    monkeypatch.setattr(GPy.core.GP, "optimize", lambda self, **k: optimize(self, max_iters=1, **k))
    with pytest.raises(DarkforestError, match=r"At z = 5: no optimization .* converged"):
        train(table, EmulatorSettings(recipe=recipe))


def test_a_failed_start_is_reported_and_another_is_used(monkeypatch, caplog):
    search, failures = Regression.search, [np.linalg.LinAlgError("not positive definite")]

    def failing_once(self, start):
        if failures:
            raise failures.pop()
        return search(self, start)

    expected = regression.fit_anisotropic(X, Y, EmulatorSettings())[1]
    monkeypatch.setattr(Regression, "search", failing_once)
    found = regression.fit_anisotropic(X, Y, EmulatorSettings())[1]
    np.testing.assert_allclose(found, expected, rtol=0.05)
    assert "not positive definite" in caplog.text
