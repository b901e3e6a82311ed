from dataclasses import replace

import GPy
import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.emulator.process import lift
from darkforest.pipeline.emulator.settings import EmulatorSettings
from darkforest.pipeline.emulator.table import TrainingTable
from darkforest.pipeline.emulator.train import train

SETTINGS = EmulatorSettings()


def fit(table):
    return train(table, SETTINGS).redshifts[0]


def errors_and_pulls(model, points, truth):
    p1d, sigma = model.predict(points, extrapolate=True)
    return p1d / truth - 1, (p1d - truth) / sigma


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def generic_table(params, p1d, sim_id):
    names = tuple("abcdef"[: params.shape[1]])
    k = np.arange(1.0, p1d.shape[1] + 1)
    return TrainingTable(names, params[:, None], [3.0], k, p1d[:, None], sim_id, "1/Mpc", "Mpc")


@pytest.fixture(scope="module")
def suite(toy):
    return toy.table(toy.runs(50))


@pytest.fixture(scope="module")
def model(suite):
    return fit(suite)


def test_the_predictor_equals_gpy(model, suite, toy):
    ours = model.process
    inputs = ours.inputs.shape[1]
    kernel = (
        GPy.kern.RBF(inputs, ours.rbf_variance)
        + GPy.kern.Linear(inputs, ours.linear_variance)
        + GPy.kern.Bias(inputs, ours.bias_variance)
    )
    outputs = (kernel.K(ours.inputs) + (ours.noise + 1e-8) * np.eye(50)) @ ours.weights
    gpy = GPy.models.GPRegression(ours.inputs, outputs, kernel, noise_var=ours.noise)
    x = (model.features(toy.runs(30, seed=1)) - model.origin) @ model.projection
    mean, variance = ours.predict(lift(x))
    np.testing.assert_allclose(mean, gpy.predict(x)[0], atol=1e-6)
    np.testing.assert_allclose(variance, gpy.predict(x)[1][:, 0], rtol=1e-3)
    # Those outputs are the table's own ln P.
    centred = model.features(suite.params[:, 0]) - model.origin
    point = np.linalg.norm((centred @ model.projection)[:, None] - ours.inputs, axis=2).argmin(1)
    coefficients = model.trend + outputs.reshape(50, *model.trend.shape)[point]
    rebuilt = np.einsum("rq,rqk->rk", model.polynomial(centred), coefficients)
    np.testing.assert_allclose(rebuilt, np.log(suite.p1d[:, 0]), atol=1e-3)


def test_it_beats_the_paper(model, suite, toy):
    points = toy.runs(400, seed=1)
    points = points[model.coverage.covers(points)]
    truth = toy.power(points, 5.0)
    errors, _ = errors_and_pulls(model, points, truth)
    paper = train(suite, EmulatorSettings(recipe="paper")).at(5.0)
    assert rms(errors) < 0.015
    assert rms(errors) < rms(errors_and_pulls(paper, points, truth)[0]) / 5


def test_errors_are_calibrated_over_designs(toy):
    """One design's error scale is uncertain by tens of percent, so several are pooled."""
    points = toy.runs(400, seed=99)
    models = [fit(toy.table(toy.runs(50, seed))) for seed in range(6)]
    pulls = [errors_and_pulls(each, points, toy.power(points, 5.0))[1] for each in models]
    assert 0.6 < np.mean(np.abs(pulls) < 1) < 0.85
    assert np.mean(np.abs(pulls) < 2) > 0.9


def test_labels_of_cold_dark_matter_mean_nothing(model, toy):
    points = np.repeat(toy.runs(1), 3, axis=0)
    points[:, :3] = (0, 2, -1), (0, 9, -8), (0.05, 3, 0)
    p1d, sigma = model.predict(points, extrapolate=True)
    np.testing.assert_allclose(p1d, p1d[[0, 0, 0]], rtol=1e-8)
    np.testing.assert_allclose(sigma, sigma[[0, 0, 0]], rtol=1e-4)


def test_more_rescalings_are_not_more_evidence(model, toy):
    dense, points = fit(toy.table(toy.runs(50), rescalings=20)), toy.runs(50, seed=1)
    assert len(dense.process.inputs) == len(model.process.inputs) == 50
    sigmas = [each.predict(points, extrapolate=True).sigma for each in (dense, model)]
    assert np.median(sigmas[0] / sigmas[1]) == pytest.approx(1, abs=0.15)


def test_units_and_row_order_do_not_matter(model, suite, toy):
    units, order = np.array([1, 1, 1, 2, 1e-4, 1e3, 1e9]), np.arange(200)[::-1]
    other = replace(
        suite,
        params=suite.params[order] * units,
        p1d=suite.p1d[order] * 1e-7,
        sim_id=suite.sim_id[order],
        ranges={},
    )
    points = toy.runs(20, seed=1)
    expected = model.predict(points, extrapolate=True)
    found = fit(other).predict(points * units, extrapolate=True)
    assert np.abs((found.p1d * 1e7 - expected.p1d) / expected.sigma).max() < 0.1


def test_the_same_seed_gives_the_same_emulator(model, suite):
    assert np.array_equal(fit(suite).process.weights, model.process.weights)


def test_errors_have_the_correlation_of_the_noise():
    rng = np.random.default_rng(0)
    params, draws = rng.uniform(-1, 1, (80, 2)), rng.normal(size=(80, 2))
    noise = draws[:, [0, 0, 1, 1]] * (0.01, 0.02, 0.01, -0.01)
    model = fit(generic_table(params, np.exp(params[:, :1] + noise), np.arange(80)))
    expected = [[1, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, -1], [0, 0, -1, 1]]
    np.testing.assert_allclose(model.error_correlation(model.k), expected, atol=0.25)
    assert np.linalg.eigvalsh(model.error_correlation(model.k)).min() > 1e-3
    between = model.error_correlation([2.0, 2.5])
    np.testing.assert_allclose(between, [[1, 0.5**0.5], [0.5**0.5, 1]], atol=0.1)
    p1d, sigma = model.predict(params)
    np.testing.assert_allclose(np.mean(sigma / p1d, axis=0), (0.01, 0.02, 0.01, 0.01), rtol=0.25)
    with pytest.raises(InputError, match=r"k = 4\.5 is outside"):
        model.error_correlation([1.0, 4.5])


def test_errors_follow_noise_that_varies_with_the_parameters():
    rng = np.random.default_rng(0)
    params = rng.uniform(-1, 1, (120, 1))
    noise = rng.normal(size=(120, 5)) * np.where(params > 0, 0.03, 0.003)
    model = fit(generic_table(params, np.exp(params + noise), np.arange(120)))
    quiet, loud = np.divide(*model.predict([[-0.6], [0.6]])[::-1])[:, 0]
    assert loud == pytest.approx(0.03, rel=0.4)
    assert 0.003 < quiet < loud / 2


def test_a_pending_run_shrinks_the_error_near_it_and_leaves_the_mean(model, toy):
    points = toy.runs(40, seed=1)
    before = model.predict(points, extrapolate=True)
    worst = (before.sigma / before.p1d)[:, 0].argmax()
    rows = np.repeat(points[[worst]], 10, axis=0)
    rows[:, 3] = np.linspace(0.75, 1.25, 10)
    pending = model.with_pending(rows)
    after = pending.predict(points, extrapolate=True)
    assert len(pending.process.inputs) == 51
    np.testing.assert_allclose(after.p1d, before.p1d, rtol=1e-7)
    assert (after.sigma <= before.sigma * 1.0001).all()
    assert (after.sigma[worst] < 0.5 * before.sigma[worst]).all()


def test_duplicate_runs_change_nothing(toy):
    table, points = toy.table(toy.runs(20)), toy.runs(30, seed=1)
    twice = replace(
        table,
        params=np.vstack([table.params] * 2),
        p1d=np.vstack([table.p1d] * 2),
        sim_id=np.concatenate([table.sim_id, table.sim_id + 100]),
    )
    once, again = (fit(each).predict(points, extrapolate=True) for each in (table, twice))
    assert np.abs((again.p1d - once.p1d) / once.sigma).max() < 0.1
    np.testing.assert_allclose(again.sigma, once.sigma, rtol=0.1)


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize("constant", [[4], [1, 2], [0, 1, 2], [0, 1, 2, 4, 5]])
def test_constant_columns(toy, recipe, constant):
    runs = toy.runs(25)
    runs[:, constant] = np.array([0.03, 5, -3, 1, 1e4, 8])[constant]
    model = train(toy.table(runs[:20]), EmulatorSettings(recipe=recipe)).at(5.0)
    errors, _ = errors_and_pulls(model, runs[20:], toy.power(runs[20:], 5.0))
    assert np.median(np.abs(errors)) < (0.01 if recipe == "default" else 0.2)
    moved = runs[:1].copy()
    assert model.coverage.covers(moved)[0]
    moved[0, constant[0]] *= 1.05
    assert not model.coverage.covers(moved)[0] or constant == [1, 2]


def test_ten_simulations_give_honest_errors(toy):
    pulls = []
    for seed in range(5):
        model, points = fit(toy.table(toy.runs(10, seed))), toy.runs(200, seed=99)
        points = points[model.coverage.covers(points)]
        errors, own = errors_and_pulls(model, points, toy.power(points, 5.0))
        assert np.median(np.abs(errors)) < 0.06
        pulls.append(own)
    assert 0.55 < np.mean(np.abs(np.vstack(pulls)) < 1) < 0.95
    assert np.mean(np.abs(np.vstack(pulls)) < 2) > 0.85


def test_runs_that_cluster_sharpen_the_peak_without_false_confidence_elsewhere(model, toy):
    rng = np.random.default_rng(0)
    peak = np.array([0.01, 5.7, -1.6, 1, 1e4, 8, 1.83e-9])
    near = peak * (1 + rng.normal(size=(140, 7)) * (0.1, 0.005, 0.02, 0.05, 0.03, 0.03, 0.01))
    grown = fit(toy.table(np.vstack([toy.runs(50), near[:40]])))
    truth = toy.power(near[40:], 5.0)
    errors, pulls = errors_and_pulls(grown, near[40:], truth)
    assert rms(errors) < rms(errors_and_pulls(model, near[40:], truth)[0]) / 5
    assert 0.1 < rms(pulls) < 1.5
    far = toy.runs(300, seed=1)
    assert rms(errors_and_pulls(grown, far, toy.power(far, 5.0))[1]) < 1.5


def power_law(params):
    a, b, c = params.T[:3, :, None]
    return a**1.5 * b ** (np.log(a * c) * np.array([0.1, 0.3, 0.5])) * c**0.5


@pytest.mark.parametrize(
    "case", ["two columns", "narrow", "one run", "mirrored", "some once", "jitter"]
)
def test_any_pattern_of_rescalings(case):
    rng = np.random.default_rng(0)
    sim_id = np.repeat(np.arange(20), 12)
    params, fresh = rng.uniform(1, 2, (20, 3))[sim_id], rng.uniform(1, 2, (240, 3))
    points = rng.uniform(1.2, 1.8, (50, 3))
    if case == "two columns":
        params[:, 1:] = fresh[:, 1:]
    elif case == "narrow":
        params[:, 1] *= fresh[:, 1] ** 0.1
    elif case == "one run":
        params[:12, 1] = fresh[:12, 1]
    elif case == "some once":
        params[60:, 1] = fresh[60:, 1]
    elif case == "jitter":
        params[:, 1] = fresh[:, 1]
        params[:, 0] += 1e-5 * fresh[:, 0]
    else:  # c follows b within each simulation, but not from one to the next
        params[:, 1:] *= fresh[:, 1:2] ** 0.2
        points[:, 1:] *= 1.1
    model = fit(generic_table(params, power_law(params), sim_id))
    assert rms(errors_and_pulls(model, points, power_law(points))[0]) < 5e-3


def test_a_column_that_spans_decades_or_crosses_zero():
    rng = np.random.default_rng(0)
    params = np.column_stack([10 ** rng.uniform(-6, 0, 40), rng.uniform(-1, 1, 40)])
    p1d = params[:, :1] ** np.array([0.1, 0.2]) * np.exp(np.sin(params[:, 1:]))
    model = fit(generic_table(params[:30], p1d[:30], np.arange(30)))
    assert rms(errors_and_pulls(model, params[30:], p1d[30:])[0]) < 3e-3


def test_power_that_depends_on_nothing():
    params = np.random.default_rng(0).uniform(size=(10, 2))
    model = fit(generic_table(params, np.ones((10, 3)), np.arange(10)))
    p1d, sigma = model.predict(params)
    np.testing.assert_allclose(p1d, 1)
    assert (sigma < 1e-6).all()
    assert np.isfinite(model.error_correlation(model.k)).all()


@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_too_few_distinct_simulations_are_refused(toy, recipe):
    settings = EmulatorSettings(recipe=recipe)
    with pytest.raises(InputError, match="at least 4 simulations, and has 3"):
        train(toy.table(toy.runs(3)), settings)
    with pytest.raises(InputError, match="differ in their parameters"):
        train(generic_table(np.ones((8, 2)), np.ones((8, 3)), np.arange(8)), settings)
