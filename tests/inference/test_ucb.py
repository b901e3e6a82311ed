from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import OptimizeResult

from darkforest.pipeline.common.errors import DarkforestError, InputError
from darkforest.pipeline.inference.proposal import ucb
from darkforest.pipeline.inference.proposal.inverse import InverseMap
from darkforest.pipeline.inference.proposal.ucb import Acquisition, propose_batch
from darkforest.pipeline.inference.sampling import sample
from darkforest.pipeline.inference.settings import ProposalSettings, SamplerSettings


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
        assert "tau0_z4.2" not in member.target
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

    monkeypatch.setattr(ucb, "minimize", fail)
    with pytest.raises(DarkforestError, match="Linear search failed"):
        propose(sampled, toy.design())
