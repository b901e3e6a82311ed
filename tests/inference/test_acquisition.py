from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import OptimizeResult

from darkforest.pipeline.common.errors import DarkforestError, InputError
from darkforest.pipeline.inference import acquisition
from darkforest.pipeline.inference.acquisition import Acquisition, propose_batch
from darkforest.pipeline.inference.convergence import verdict
from darkforest.pipeline.inference.inverse import InverseMap
from darkforest.pipeline.inference.sampling import sample
from darkforest.pipeline.inference.settings import ProposalSettings, SamplerSettings, Tolerances


@pytest.fixture(scope="module", params=["paper", "default"])
def sampled(request, toy):
    posterior = toy.posterior(toy.data(redshifts=[4.2]), recipe=request.param)
    return posterior, sample(posterior, SamplerSettings(max_steps=1000)).samples()


def propose(sampled, design, seed=0, size=3, **settings):
    rng = np.random.default_rng(seed)
    return propose_batch(*sampled, design, ProposalSettings(**settings), size=size, rng=rng)


def test_the_maximum_beats_every_sample(sampled):
    posterior, samples = sampled
    function = Acquisition(posterior, posterior, 0.85, samples.std(axis=0))
    best = function.maximum(samples[::20])
    points = np.vstack([best, samples[::20]])
    exploration = posterior.likelihood.exploration(posterior.prior.expand(points))
    formula = posterior.log_density(points) + 0.85 * exploration
    assert formula.argmax() == 0
    assert np.median(abs(function(points) - formula)) < 1e-9


def test_a_batch_is_runnable_on_the_axion_curve_and_repeatable(sampled, toy):
    batch = propose(sampled, toy.design())
    assert batch == propose(sampled, toy.design()) != propose(sampled, toy.design(), seed=1)
    for member in batch:
        for name, (low, high) in toy.ranges.items():
            assert low <= member.inputs[name] <= high
        assert member.inputs["omega_m"] == 0.3
        shape = sampled[0].model.shape(member.target, h=np.sqrt(0.14345 / 0.3), omega_dm=0.25)
        assert member.inputs["alpha"] == pytest.approx(shape[0, 0])
        assert "tau0_z4.2" not in member.target and member.target != member.optimum
        reached = toy.thermal(member.inputs)
        assert reached["T0"] == pytest.approx(member.target["T0_z4.2"], rel=0.1)
        assert reached["u0"] == pytest.approx(member.target["u0_z4.2"], rel=0.2)


def test_a_pending_run_removes_the_error_at_its_place_and_keeps_the_mean(sampled):
    posterior, samples = sampled
    values = posterior.prior.expand(samples[-1:])
    now, later = posterior.likelihood, posterior.likelihood.with_pending(values[0])
    assert later.exploration(values) < 0.5 * now.exploration(values)
    np.testing.assert_allclose(later.predict(values)[0], now.predict(values)[0], rtol=1e-6)


def test_inputs_out_of_range_are_refused_not_clipped(sampled, toy):
    design = replace(toy.design(), ranges=toy.ranges | {"heat_amplitude": (5, 6)})
    assert not InverseMap(sampled[0], design).inputs(sampled[1][:50])[1].any()
    with pytest.raises(InputError, match=r"Widen inputs\.heat_amplitude"):
        propose(sampled, design, size=1)


def test_a_failed_search_is_not_used(sampled, toy, monkeypatch):
    def fail(function, start, **options):
        return OptimizeResult(x=start, fun=0.0, success=False, message="Linear search failed")

    monkeypatch.setattr(acquisition, "minimize", fail)
    with pytest.raises(DarkforestError, match="Linear search failed"):
        propose(sampled, toy.design())


def test_a_round_that_added_no_run_proves_nothing():
    summaries = [summary(-20)] * 3
    assert "added no run" in verdict(summaries, 0, Tolerances(), runs=[50, 55, 55])["unmet"][0]


def summary(limit, shift=0.0):
    marginal = {"median": shift, "interval_68": [shift - 1, shift + 1], "std": 1.0}
    bound = limit and {"value": limit, "parameter": "log10_mass"}
    return {"converged": True, "limit": bound, "parameters": {"T0": marginal}}


@pytest.mark.parametrize(
    ("summaries", "exploration", "unmet"),
    [
        ([summary(-21), summary(-20), summary(-20.04, 0.19), summary(-20.01)], 0.99, None),
        ([summary(-20)] * 2, 0.1, "it takes 3 rounds"),
        ([summary(-20), summary(-20.03), summary(-20.06)], 0.1, "limit moved by 0.060"),
        ([summary(-20), summary(-20, 0.21), summary(-20)], 0.1, "T0 moved by 0.21"),
        ([summary(None), summary(-20), summary(-20)], 0.1, "only some"),
        ([summary(-20)] * 3, 1.01, "exploration term is 1.01"),
    ],
)
def test_both_locks_must_open(summaries, exploration, unmet):
    found = verdict(summaries, exploration, Tolerances(), runs=range(len(summaries)))
    assert found["converged"] == (unmet is None)
    assert [unmet in each for each in found["unmet"]] == [True] * bool(unmet)
