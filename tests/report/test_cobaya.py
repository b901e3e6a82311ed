"""The likelihood in the real Cobaya, against our own posterior."""

import re
from pathlib import Path

import numpy as np
import pytest
import yaml

from darkforest.pipeline.campaign.campaign import open_campaign
from darkforest.pipeline.campaign.survey import survey
from darkforest.pipeline.report.results import latest_result

from ..campaigns import AWKWARD

cobaya = pytest.importorskip("cobaya")
LoggedError = pytest.importorskip("cobaya.log").LoggedError

FOREST = "darkforest.pipeline.report.cobaya_likelihood.Forest"
SHARE = {"A_s": "As", "n_s": "ns"}
WIDE = {"As": {"prior": {"min": 1e-10, "max": 9e-9}}, "ns": {"prior": {"min": 0.8, "max": 1.2}}}


def result_of(driver):
    campaign = open_campaign(driver.root)
    return latest_result(campaign, survey(campaign), "axion")


def info_of(driver, params=None, **options):
    likelihood = {FOREST: {"campaign": str(driver.root), **options}}
    return {"likelihood": likelihood, "debug": 40} | ({"params": params} if params else {})


def test_alone_it_has_our_posterior_up_to_a_constant(reference):
    model, result = cobaya.get_model(info_of(reference)), result_of(reference)
    names = ["forest_log10_mass", "forest_tau0_z4p95", "forest_tau0_z4p24"]
    assert list(model.parameterization.sampled_params()) == names
    points = result.posterior.scatter(20, np.random.default_rng(0))
    offsets = [model.logpost(point) for point in points] - result.posterior.log_density(points)
    assert np.isfinite(offsets).all() and np.ptp(offsets) < 1e-6


def test_shared_parameters_move_to_our_pivot_and_lose_our_priors(imported):
    model = cobaya.get_model(info_of(imported, WIDE, share=SHARE))
    posterior = result_of(imported).posterior
    for at_cmb_pivot, tilt, damping in [(2.1e-9, 0.96, 0.5), (1.7e-9, 1.02, 0.3)]:
        values = posterior.prior.expand(
            np.array([[at_cmb_pivot * 40 ** (tilt - 1), tilt, damping]])
        )
        own_prior = -(((damping - 0.4) / 0.1) ** 2) / 2
        expected = posterior.likelihood.log_likelihood(values)[0] + own_prior
        assert model.loglike([at_cmb_pivot, tilt, damping])[0] == pytest.approx(expected)
    # This A_s is within the table's range at 0.05/Mpc, and beyond it at 2/Mpc.
    assert model.loglike([2.8e-9, 1.04, 0.5])[0] == -np.inf


@pytest.mark.filterwarnings("ignore:Setting a value on a DataFrame")  # raised inside Cobaya
def test_cobayas_sampler_with_the_other_probe_gives_our_marginals(imported):
    """Our analysis has that probe as its `primordial` prior."""
    params = {
        "As": {"prior": {"dist": "norm", "loc": 2.1e-9, "scale": 1e-10}, "proposal": 5e-11},
        "ns": {"prior": {"dist": "norm", "loc": 0.965, "scale": 0.01}, "proposal": 0.005},
        "ours": {"derived": "lambda As, ns: As * 40 ** (ns - 1)"},
    }
    mcmc = {"seed": 1, "max_samples": 1500, "learn_proposal": False, "measure_speeds": False}
    info = info_of(imported, params, share=SHARE) | {"sampler": {"mcmc": mcmc}}
    samples = cobaya.run(info, no_mpi=True)[1].samples(to_getdist=True)
    marginals = result_of(imported).summary["parameters"]
    (damping,) = (name for name in samples.getParamNames().list() if name.startswith("forest_"))
    for theirs, ours in {"ours": "A_s", "ns": "n_s", damping: AWKWARD}.items():
        mean, std = marginals[ours]["mean"], marginals[ours]["std"]
        assert samples.mean(theirs) == pytest.approx(mean, abs=0.25 * std)
        assert samples.std(theirs) == pytest.approx(std, rel=0.2)


@pytest.mark.parametrize(
    ("options", "params", "message"),
    [
        ({"share": {"A_s": "As"}}, WIDE, "both A_s and n_s"),
        ({"share": {"omega_m": "omegam"}}, {"omegam": 0.3}, "omega_m, which the emulator cannot"),
        ({"share": SHARE}, WIDE | {"nrun": {"prior": [-1, 1]}}, "do not vary nrun"),
        ({"analysis": "other"}, {}, "Try axion, _fixed"),
    ],
)
def test_what_would_be_wrong_is_refused(imported, options, params, message):
    info = info_of(imported, params, **options)
    info["likelihood"]["one"] = None
    with pytest.raises(LoggedError, match=message):
        cobaya.get_model(info)


def test_the_manuals_example_runs(imported):
    page = (Path(__file__).parents[2] / "docs/report.md").read_text()
    info = yaml.safe_load(re.search(r"```yaml\n(.*?)```", page, re.DOTALL)[1])
    info["likelihood"][FOREST]["campaign"] = str(imported.root)
    model = cobaya.get_model(info | {"debug": 40})
    assert np.isfinite(model.get_valid_point(100)[1].logpost)
