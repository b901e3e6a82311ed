from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial import Delaunay

from darkforest.pipeline.emulator.process import lift
from darkforest.pipeline.inference.proposal.candidates import anywhere
from darkforest.pipeline.inference.proposal.decision import decide
from darkforest.pipeline.inference.proposal.design import Runs
from darkforest.pipeline.inference.proposal.direct_test import discrepancy, run_at_limit
from darkforest.pipeline.inference.proposal.edges import _Hull, _picking
from darkforest.pipeline.inference.proposal.forward import ForwardModel
from darkforest.pipeline.inference.proposal.planner import Planner
from darkforest.pipeline.inference.proposal.variance import Variance
from darkforest.pipeline.inference.sampling import sample
from darkforest.pipeline.inference.settings import ProposalSettings, SamplerSettings, Tolerances


def sampled(toy, priors=None, **truth):
    posterior = toy.posterior(toy.data(redshifts=[4.2], **truth), priors=priors)
    return posterior, sample(posterior, SamplerSettings(max_steps=500)).samples()


@pytest.fixture(scope="module")
def known(toy):
    return *sampled(toy), toy.design()


def planner(known, seed=0, **changes):
    posterior, samples, design = known
    rng = np.random.default_rng(seed)
    return Planner(posterior, samples, replace(design, **changes), Tolerances(), rng)


@pytest.fixture(scope="module")
def batch(known):
    return planner(known).batch(4)


def columns(members):
    return {name: np.array([m.inputs[name] for m in members]) for name in members[0].inputs}


def test_the_forward_model_learns_a_law_that_is_not_its_trend(toy):
    forward = ForwardModel(toy.design(), toy.emulator("default"))
    inputs = anywhere(toy.design(), 256, np.random.default_rng(0), overhang=0)
    for name, true in toy.thermal(inputs).items():
        errors = forward(inputs).values[f"{name}_z4.6"] - true
        rms = np.sqrt(np.mean((errors if name == "gamma_igm" else errors / true) ** 2))
        assert rms < 0.05 and 0.3 < rms / forward.errors[name] < 3


def test_a_batch_is_in_range_spread_out_and_lands_where_it_aims(known, batch, toy):
    assert batch == planner(known).batch(4) != planner(known, seed=1).batch(4)
    for member in batch:
        assert all(low <= member.inputs[n] <= high for n, (low, high) in toy.ranges.items())
        assert member.target["T0_z4.2"] == pytest.approx(toy.thermal(member.inputs)["T0"], rel=0.1)
    assert 0.2 < sum(member.gain for member in batch) < 1
    places = planner(known).forward.coordinates(columns(batch))
    assert np.linalg.norm(places[:, None] - places, axis=-1)[np.triu_indices(4, 1)].min() > 0.2


def test_pending_runs_are_not_proposed_again(known, batch):
    later = planner(known, pending=[member.inputs for member in batch])
    (member,) = later.batch(1)
    places = later.forward.coordinates(columns([member, *batch]))
    assert np.linalg.norm(places[1:] - places[0], axis=1).min() > 0.2
    assert member.gain < max(each.gain for each in batch)


def test_a_run_that_was_lost_is_not_proposed_again(known, batch):
    later = planner(known, lost=[batch[0].inputs])
    one, other = later.forward.coordinates(columns([*later.batch(1), batch[0]]))
    assert np.linalg.norm(one - other) > 0.2


def test_the_expected_reduction_is_that_of_a_process_solved_afresh(known, batch):
    posterior, samples, design = known
    points, emulator = samples[::40], posterior.emulator.at(4.2)
    run = ForwardModel(design, posterior.emulator)(columns(batch[:1]))
    variance = Variance(posterior, points)
    drop = variance.exploration - variance.after(run).exploration
    assert variance.reduction(run)[0] == pytest.approx(drop, rel=1e-2)

    def kernel(a, b, p=emulator.process):
        squared = ((a[:, None] - b) ** 2).sum(axis=-1)
        return p.bias_variance + p.linear_variance * a @ b.T + p.rbf_variance * np.exp(-squared / 2)

    x = np.vstack([emulator.process.inputs, emulator.process_inputs(run.rows(emulator))])
    (rows,) = posterior.likelihood.theory.emulator_rows(posterior.prior.expand(points))
    at, noisy = emulator.process_inputs(rows), kernel(x, x) + emulator.process.noise * np.eye(25)
    left = np.diag(kernel(at, at) - kernel(at, x) @ np.linalg.solve(noisy, kernel(x, at)))
    ours = emulator.with_pending_runs(run.rows(emulator)).process.predict(lift(at))[1]
    np.testing.assert_allclose(ours, left + emulator.process.noise, rtol=0.02)


def test_a_chosen_run_removes_more_error_than_nearly_any_other(known, batch):
    posterior, samples, design = known
    forward, variance = ForwardModel(design, posterior.emulator), Variance(posterior, samples[::9])
    others = forward(anywhere(design, 256, np.random.default_rng(1), overhang=0))
    chosen = variance.reduction(forward(columns(batch))).max()
    assert chosen > np.quantile(variance.reduction(others), 0.95)


@pytest.mark.parametrize("seed", range(5))
def test_what_a_run_adds_to_a_hull_is_what_a_triangulation_finds(seed):
    rng = np.random.default_rng(seed)
    corners, points, places = rng.normal(size=(9, 2)), *rng.normal(0, 1.5, size=(2, 60, 2))
    runs = Runs({"alpha": np.zeros(60), "x": places[:, 0], "y": places[:, 1]})
    hull = _Hull(_picking("x", "y"), lambda r: r.values["x"] < 2, corners, points, 1).after(
        runs[[]]
    )

    def inside(*more):
        return (Delaunay(np.vstack([corners, *more])).find_simplex(points) >= 0).sum()

    expected = [(inside(place) - inside()) * (place[0] < 2) for place in places]
    assert hull.gain(runs).tolist() == expected and max(expected) > 0


def test_an_edge_counts_only_if_a_run_in_range_can_move_it(toy):
    """The data ask for a u0 that takes the most heating and the earliest reionization."""
    known = (*sampled(toy, T0=13000, u0=17), toy.design())
    assert planner(known).movable_edges()["the hull of T0_z4.2 and u0_z4.2"] > 0.1
    best = max(planner(known).batch(2), key=lambda member: sum(member.edges.values()))
    assert toy.thermal(best.inputs)["u0"] > toy.thermal(toy.design().inputs)["u0"].max()
    narrow = toy.ranges | {"heat_amplitude": (1.3, 1.6), "z_rei": (8.5, 9.5)}
    assert not planner(known, ranges=narrow).movable_edges()


def test_the_cdm_limit_and_the_users_own_edges_do_not_count(toy):
    tight = {"T0": {"min": 8500, "max": 11500}, "u0": {"fixed": 7}}
    posterior, samples = sampled(toy, tight)
    assert np.quantile(samples[:, 0], 0.99) > -19.1
    edges = planner((posterior, samples, toy.design())).movable_edges()
    assert not [name for name in edges if "envelope" in name or "alpha" in name]


@pytest.mark.parametrize("rule", ["default", "paper"])
def test_no_verdict_is_given_while_an_edge_can_be_moved(toy, rule):
    posterior, samples = sampled(toy, T0=13000, u0=17)
    steady = {"converged": True, "limit": None, "parameters": {}}

    def decision(**tolerances):
        settings = ProposalSettings(rule=rule, convergence={"exploration": 1e9} | tolerances)
        history = {"summaries": [steady] * 3, "runs": [20, 22, 24]}
        rng = np.random.default_rng(0)
        return decide(posterior, samples, toy.design(), settings, **history, size=1, rng=rng)

    held = decision()
    assert not held["converged"] and "beyond the hull" in held["unmet"][0]
    assert held["batch"][0]["edges"]
    assert decision(edge_share=1)["converged"]


def test_the_direct_test_sits_at_the_limit_and_sees_a_wrong_simulation(known, toy):
    posterior, samples, _ = known
    limit = {"parameter": "log10_mass", "value": np.quantile(samples[:, 0], 0.05)}
    aim = run_at_limit(*known, limit, np.random.default_rng(0))
    assert aim["point"]["log10_mass"] == limit["value"]
    values = posterior.prior.expand(np.array([list(aim["point"].values())]))
    (rows,) = posterior.likelihood.theory.emulator_rows(values)
    assert rows[0, 0] == aim["inputs"]["alpha"]
    emulated = posterior.emulator.at(4.2).predict(rows).p1d
    assert discrepancy(posterior, values, [emulated])["chi_squared"] < 1e-12
    found = discrepancy(posterior, values, [1.1 * emulated])
    excess = 0.1 * posterior.likelihood.predict(values)[0][0]
    chi_squared = excess @ np.linalg.solve(posterior.likelihood.covariance, excess)
    assert found["chi_squared"] == pytest.approx(chi_squared) and found["covered"]


def test_the_direct_test_keeps_to_a_thermal_state_that_the_prior_fixes(toy):
    posterior, samples = sampled(toy, {"T0": {"fixed": 9500}, "u0": {"fixed": 7}})
    limit = {"parameter": "log10_mass", "value": np.quantile(samples[:, 0], 0.05)}
    aim = run_at_limit(posterior, samples, toy.design(), limit, np.random.default_rng(0))
    assert toy.thermal(aim["inputs"]) == pytest.approx({"T0": 9500, "u0": 7}, rel=0.05)
