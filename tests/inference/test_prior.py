import numpy as np
import pytest
from scipy.spatial import Delaunay
from scipy.stats import multivariate_normal

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.inference.assumptions import at_our_pivot
from darkforest.pipeline.inference.settings import Primordial


def draws(posterior, count=3000):
    values = posterior.prior.expand(posterior.scatter(count, np.random.default_rng(0)))
    return dict(zip(posterior.prior.index, values.T, strict=True))


def test_limits_steps_and_the_hull_of_the_runs_within_the_limits(toy):
    priors = {"T0": {"max": {5.0: 11000}, "max_step": 1500}, "u0": {"max": 12}}
    posterior = toy.posterior(priors=priors)
    drawn, runs = draws(posterior), toy.thermal(toy.design().inputs)
    assert drawn["T0_z5"].max() < 11000 < drawn["T0_z4.2"].max()
    assert abs(drawn["T0_z5"] - drawn["T0_z4.6"]).max() < 1500
    assert abs(drawn["T0_z5"] - drawn["T0_z4.2"]).max() > 1500

    kept = np.column_stack([runs["T0"] / 1e3, runs["u0"]])[(runs["T0"] < 11000) & (runs["u0"] < 12)]
    grid = np.random.default_rng(1).uniform((4, 1), (15, 19), (2000, 2))
    values = np.tile([drawn[name][0] for name in drawn], (2000, 1))
    for z in ("5", "4.6", "4.2"):
        columns = [posterior.prior.index[f"{name}_z{z}"] for name in ("T0", "u0")]
        values[:, columns] = grid * (1e3, 1)
    inside = Delaunay(kept).find_simplex(grid) >= 0
    assert 100 < inside.sum() < 1500
    np.testing.assert_array_equal(posterior.prior.allows(values), inside)


@pytest.mark.parametrize("recipe", ["default", "paper"])
@pytest.mark.parametrize("model", ["ula", "free"])
def test_everything_allowed_is_covered(toy, recipe, model):
    posterior = toy.posterior(recipe=recipe, model=model)
    values = posterior.prior.expand(posterior.scatter(5000, np.random.default_rng(0)))
    theory = posterior.likelihood.theory
    extended = np.hstack([values, theory.shape(values)])
    assert len(values) > 50
    for each in theory.redshifts:
        assert each.emulator.coverage.covers(extended[:, each.columns]).all()


def test_gaussians_correlations_and_the_measure_of_the_mass(toy):
    prior = toy.posterior(
        priors={"tau0": {"mean": {5: 0.9, 4.6: 1, 4.2: 1.1}, "sigma": 0.05}}
        | {"log10_mass": {"min": -21, "flat_in": "inverse"}},
        correlations=[{"between": ["tau0_z5", "tau0_z4.2"], "coefficient": 0.8}],
    ).prior
    values = prior.expand(prior.scatter(20, np.random.default_rng(0)))
    tau0 = values[:, [prior.index[f"tau0_z{z}"] for z in (5, 4.6, 4.2)]]
    gaussian = multivariate_normal(
        [0.9, 1, 1.1], np.array([[1, 0, 0.8], [0, 1, 0], [0.8, 0, 1]]) / 400
    )
    expected = gaussian.logpdf(tau0) + np.log(10 ** -values[:, 0])
    assert np.ptp(prior.log_density(values) - expected) < 1e-9
    median = prior.sampled[0].quantiles(np.array([0.5]))[0]
    assert 10**-median == pytest.approx((1e21 + 1e19) / 2, rel=1e-4)


def test_power_laws_leave_two_values_free(toy):
    posterior = toy.posterior(priors={"T0": {"power_law": True}})
    drawn = draws(posterior, 100)
    assert "T0_z4.6" not in [each.name for each in posterior.prior.sampled]
    slopes = [
        np.log(drawn[f"T0_z{z}"] / drawn["T0_z4.2"]) / np.log((1 + z) / 5.2) for z in (5, 4.6)
    ]
    np.testing.assert_allclose(*slopes)


def test_planck_moves_to_our_pivot_with_its_correlation():
    planck = Primordial(A_s=2.1e-9, A_s_sigma=3e-11, n_s=0.9649, n_s_sigma=0.0042, correlation=0.2)
    a_s, n_s = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.2], [0.2, 1]], 10**5).T
    n_s = 0.9649 + 0.0042 * n_s
    a_s = (2.1e-9 + 3e-11 * a_s) * (2 / 0.05) ** (n_s - 1)
    gaussians, correlation = at_our_pivot(planck)
    assert gaussians["A_s"][0] / a_s.mean() == pytest.approx(1, abs=1e-3)
    assert gaussians["A_s"][1] / a_s.std() == pytest.approx(1, abs=0.01)
    assert correlation.coefficient == pytest.approx(np.corrcoef(a_s, n_s)[0, 1], abs=0.01)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"priors": {"n_s": {"mean": 1, "sigma": 1}}}, "priors has n_s, but the parameters are"),
        ({"priors": {"log10_mass": {"max": -18}}}, "where the ula model holds"),
        ({"priors": {"omega_m": {"fixed": 0.4}}}, r"omega_m = 0\.4, but only \[0\.26, 0\.33\]"),
        ({"priors": {"T0": {"mean": {5: 1e4}, "sigma": 100}}}, r"no Gaussian at z = 4\.6"),
        ({"priors": {"T0": {"max": {4.95: 9000}}}}, r"names z = 4\.95, but the simulations have 5"),
        ({"priors": {"T0_z5": {"max": 9000}}}, "For one redshift write T0"),
        ({"priors": {"T0": {"max": 5600}}}, "no hull"),
        ({"priors": {"T0": {"flat_in": "log"}}}, "applies only"),
        ({"hulls": [["T0", "tau0"]]}, "must be two of"),
        ({"correlations": [{"between": ["u0", "T0"], "coefficient": 0.1}]}, "Gaussian priors"),
        ({"model": "wdm", "recipe": "paper"}, "do not cover the wdm model: .* is outside"),
    ],
)
def test_priors_that_cannot_hold_are_refused(toy, settings, message):
    with pytest.raises(InputError, match=message):
        toy.posterior(**settings)


def test_priors_that_leave_no_room_are_refused(toy):
    priors = {"tau0": {"max": {5: 0.8}, "min": {4.6: 1.2}, "max_step": 0.1}}
    with pytest.raises(InputError, match="no room for tau0"):
        toy.posterior(priors=priors).scatter(4, np.random.default_rng(0))
