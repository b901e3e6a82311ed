import numpy as np
import pytest
from emcee.autocorr import integrated_time
from scipy.signal import lfilter
from scipy.stats import norm

from darkforest.pipeline.common.provenance import stamp
from darkforest.pipeline.inference import sampling
from darkforest.pipeline.inference.chain import autocorrelation_time, read_chain, write_chain
from darkforest.pipeline.inference.limit import one_sided_limit
from darkforest.pipeline.inference.prior import Prior, Quantity
from darkforest.pipeline.inference.sampling import sample
from darkforest.pipeline.inference.settings import SamplerSettings
from darkforest.pipeline.inference.summary import summarize
from darkforest.pipeline.physics.models.base import Limit

LOWER = Limit("log10_mass", "high", "m", "eV")


class Known:
    """A target whose likelihood is a formula."""

    def __init__(self, log_likelihood, *quantities):
        size = len(quantities)
        self.prior = Prior(quantities, np.eye(size), np.empty((0, size)), np.empty(0))
        self.scatter, self.log_likelihood, self.calls = self.prior.scatter, log_likelihood, 0

    def log_density(self, points):
        self.calls += len(points)
        density = self.log_likelihood(points) + self.prior.log_density(points)
        return np.where(self.prior.allows(points), density, -np.inf)


def mass(**options):
    return Quantity("log10_mass", None, -22, -19, **{"asked": (-22, -19)} | options)


def test_a_known_gaussian_is_recovered():
    scale = np.array([1e-10, 1, 1e3, 1, 1e3, 1])
    covariance = 0.8 ** abs(np.subtract.outer(range(6), range(6)))
    precision = np.linalg.inv(covariance)

    def log_likelihood(points):
        offsets = points / scale - 2
        return -((offsets @ precision) * offsets).sum(axis=1) / 2

    places = zip("abcbcd", [None, 5, 5, 4, 4, None], scale, strict=True)
    target = Known(log_likelihood, *(Quantity(n, z, -30 * s, 30 * s) for n, z, s in places))
    chain = sample(target, SamplerSettings(effective_samples=5000))
    assert chain.effective_samples >= 5000
    np.testing.assert_allclose((chain.samples() / scale).mean(axis=0), 2, atol=0.05)
    np.testing.assert_allclose(np.cov((chain.samples() / scale).T), covariance, atol=0.06)


@pytest.mark.parametrize("tilt", [0, -np.log(10)])
def test_a_known_one_sided_limit_is_recovered_within_its_error(tilt):
    x = np.linspace(-22, -19, 100_001)
    cumulative = np.cumsum(norm.cdf(x, -20.5, 0.15) * np.exp(tilt * (x + 20)))
    exact = np.interp(0.05, cumulative / cumulative[-1], x)
    pulls = []
    for seed in range(6):
        target = Known(lambda p: norm.logcdf(p[:, 0], -20.5, 0.15), mass(tilt=tilt))
        chain = sample(target, SamplerSettings(seed=seed))
        limit = one_sided_limit(chain.points[:, :, 0], target.prior.sampled[0], LOWER)["limit"]
        assert not limit["cut_off_detected"] and limit["monte_carlo_error"] < 0.025
        pulls.append((limit["value"] - exact) / limit["monte_carlo_error"])
    assert 0.3 < np.sqrt(np.mean(np.square(pulls))) < 2


def test_upper_limits_and_the_cases_with_no_limit():
    flat = np.random.default_rng(0).uniform(-22, -19, (2000, 10))
    half = flat / 2 - 11
    upper = one_sided_limit(half, mass(), Limit("log10_mass", "low", "s", ""))["limit"]
    assert (upper["side"], upper["value"]) == ("upper", pytest.approx(-20.575, abs=0.01))
    assert "do not constrain" in one_sided_limit(flat, mass(), LOWER)["no_limit"]
    assert "CDM-like end" in one_sided_limit(half + 1.5, mass(asked=(-22, -18)), LOWER)["no_limit"]


@pytest.mark.parametrize("tilt", [np.log(10), 0, -np.log(10)])
@pytest.mark.parametrize(
    ("likelihood", "expected"),
    [
        (lambda x: norm.pdf(x, -21.2, 0.07), "detected"),
        (lambda x: norm.cdf(x, -20.5, 0.15), "limit"),
        (lambda x: 1 + 0 * x, "do not constrain"),
        (lambda x: 0.4 * (x < -21.7) + (x > -20), "do not constrain"),
        (lambda x: np.exp(20 * (x + 19)), "piles up"),
    ],
)
def test_the_verdict_follows_the_likelihood_whatever_the_prior(tilt, likelihood, expected):
    x = np.linspace(-22, -19, 30_001)
    weights = likelihood(x) * np.exp(tilt * (x + 20))
    series = np.random.default_rng(0).choice(x, (3000, 32), p=weights / weights.sum())
    found = one_sided_limit(series, mass(tilt=tilt), LOWER)
    if expected in ("detected", "limit"):
        assert found["limit"]["cut_off_detected"] == (expected == "detected")
    else:
        assert expected in found["no_limit"]


def test_a_posterior_against_the_edge_of_the_training_set_says_so(toy):
    priors = {"T0": {"mean": 20_000, "sigma": 500}}
    posterior = toy.posterior(toy.data(redshifts=[4.6], error=2), model="cdm", priors=priors)
    settings = SamplerSettings(effective_samples=200, autocorrelation_times=20)
    (cut,) = summarize(sample(posterior, settings), posterior, settings)["prior_cuts"]
    assert "reaches its edge" in cut and "T0_z4.6" in cut and "tau0" in cut


def test_a_resumed_chain_equals_an_unbroken_one_and_takes_only_the_rest(tmp_path, monkeypatch):
    monkeypatch.setattr(sampling, "_CHECKPOINT_S", -1)
    settings = SamplerSettings(walkers=8, effective_samples=2500)
    first, second = (Known(lambda p: -((p[:, 0] + 20) ** 2), mass()) for _ in range(2))
    saved = []
    whole = sample(first, settings, checkpoint=saved.append)
    assert len(saved) > 2
    write_chain(tmp_path / "chain.h5", saved[1], stamp("key"))
    assert read_chain(tmp_path / "chain.h5", key="other") is None
    resumed = sample(second, settings, resume=read_chain(tmp_path / "chain.h5", key="key"))
    np.testing.assert_array_equal(resumed.points, whole.points)
    assert second.calls < 8 * (whole.steps - saved[1].steps + len(saved))


def test_autocorrelation_time_agrees_with_theory_and_sees_stuck_walkers():
    noise = np.random.default_rng(0).standard_normal((20_000, 16, 1))
    series = lfilter([1], [1, -0.9], noise, axis=0)
    assert autocorrelation_time(series)[0] == pytest.approx(19, rel=0.05)
    assert autocorrelation_time(series) == pytest.approx(integrated_time(series), rel=0.03)
    series[:, 0] += 20
    assert autocorrelation_time(series)[0] > 5000


def test_an_unconverged_chain_gives_no_bound(toy):
    posterior, settings = toy.posterior(), SamplerSettings(max_steps=200)
    summary = summarize(sample(posterior, settings), posterior, settings)
    assert (summary["converged"], summary["limit"], summary["parameters"]) == (False, None, {})
    assert "max_steps" in summary["no_limit"]


def test_a_cut_off_is_detected_and_its_mass_recovered(toy):
    shape = toy.posterior().model.shape({"log10_mass": -21.0}, h=0.6915, omega_dm=0.25)[0]
    truth = dict(zip(("alpha", "beta", "gamma"), shape, strict=True))
    posterior, settings = toy.posterior(toy.data(redshifts=[4.6], **truth)), SamplerSettings()
    summary = summarize(sample(posterior, settings), posterior, settings)
    assert summary["limit"]["cut_off_detected"]
    for name, value in {"log10_mass": -21, "tau0_z4.6": 1, "T0_z4.6": 9500, "u0_z4.6": 7}.items():
        low, high = summary["parameters"][name]["interval_95"]
        assert low < value < high
    assert summary["parameters"]["log10_mass"]["std"] < 0.1
    assert summary["fit"]["chi_squared"] < 2
