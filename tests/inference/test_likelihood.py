from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.inference.binning import km_s_per_unit
from darkforest.pipeline.inference.calibration import Calibration, Spectrum
from darkforest.pipeline.inference.data.load import mock_data
from darkforest.pipeline.inference.data.settings import DataSettings
from darkforest.pipeline.inference.suite import Suite
from darkforest.pipeline.physics.background import km_s_per_mpc_h
from darkforest.pipeline.physics.models.choose import load_model
from darkforest.pipeline.physics.models.settings import ModelSettings


def some_values(posterior, count=5):
    return posterior.prior.expand(posterior.scatter(count, np.random.default_rng(0)))


def by_hand(toy, posterior, row, data):
    """The paper's likelihood, from the emulator's public predictions and np.interp."""
    value = dict(zip(posterior.prior.index, row, strict=True))
    h = np.sqrt(0.14345 / value["omega_m"])
    shape = load_model(ModelSettings(name="ula")).shape(value, h=h, omega_dm=0.27)[0]
    value |= dict(zip(("alpha", "beta", "gamma"), shape, strict=True))
    mean, sigma = [], []
    for z in np.unique(data.z):
        emulator = toy.emulator("paper").at(z)
        point = [value.get(name, value.get(f"{name}_z{z:g}")) for name in emulator.param_names]
        predicted = emulator.predict(np.array([point]))
        k = emulator.k / km_s_per_mpc_h(z, value["omega_m"])
        mean += list(np.interp(data.k[data.z == z], k, predicted.p1d[0]))
        sigma += list(np.interp(data.k[data.z == z], k, predicted.sigma[0]))
    covariance = data.covariance + np.diag(sigma) ** 2
    density = multivariate_normal(mean, covariance, allow_singular=False).logpdf(data.p1d)
    return density + len(mean) * np.log(2 * np.pi) / 2, np.array(sigma)


@pytest.mark.parametrize("omega_m", [{"fixed": 0.3}, {"min": 0.29, "max": 0.33}])
@pytest.mark.parametrize("coupled", [False, True])
def test_paper_likelihood_equals_a_plain_gaussian(toy, omega_m, coupled):
    data = toy.data()
    data = replace(data, covariance=data.covariance + coupled * np.outer(data.p1d, data.p1d) / 100)
    posterior = toy.posterior(data, recipe="paper", priors={"omega_m": omega_m})
    values = some_values(posterior)
    expected, sigma = zip(*(by_hand(toy, posterior, row, data) for row in values), strict=True)
    np.testing.assert_allclose(posterior.likelihood.log_likelihood(values), expected, rtol=1e-6)
    exploration = [each @ np.linalg.solve(data.covariance, each) for each in sigma]
    np.testing.assert_allclose(posterior.likelihood.exploration(values), exploration, rtol=1e-4)


def test_default_errors_are_correlated_in_k_and_between_data_sets(toy):
    first, second = toy.data(), toy.data(error=0.2, redshifts=[4.6], tau0=1.1)
    posterior = toy.posterior(first, second)
    likelihood, values = posterior.likelihood, some_values(posterior)
    correlation = likelihood.theory.error_correlation()
    twins = np.equal.outer(likelihood.z, likelihood.z) & np.equal.outer(likelihood.k, likelihood.k)
    assert twins.sum() == 64 + 32 and np.allclose(correlation[twins], 1)
    assert correlation[0, 1] > 0.3
    for row, (mean, sigma) in enumerate(zip(*likelihood.predict(values), strict=True)):
        covariance = likelihood.covariance + correlation * np.outer(sigma, sigma)
        residual = mean - likelihood.p1d
        expected = residual @ np.linalg.solve(covariance, residual)
        assert likelihood.chi_squared(values)[row] == pytest.approx(expected)


def test_the_truth_fits(toy):
    posterior = toy.posterior(model="cdm")
    truth = {"tau0": 1, "T0": 9500, "u0": 7}
    point = np.array([[truth[each.parameter] for each in posterior.prior.sampled]])
    power = posterior.likelihood.predict(posterior.prior.expand(point))[0][0]
    np.testing.assert_allclose(power, posterior.likelihood.p1d, rtol=0.05)


def test_data_beyond_the_emulator_are_refused(toy):
    data = toy.data()
    with pytest.raises(InputError, match=r"data span k = .* to 0\.38 s/km"):
        toy.posterior(replace(data, k=2 * data.k))
    with pytest.raises(InputError, match="no redshift 3"):
        toy.posterior(toy.data(redshifts=[3.0]))


def test_data_that_share_measurements_are_refused(toy):
    with pytest.raises(InputError, match="not independent"):
        toy.posterior(toy.data(), toy.data(redshifts=[4.6], error=0.2))


def test_units_of_a_table_are_read_whole():
    background = {"omega_m": np.array([0.3]), "h": np.array([0.7])}
    with_h, without = (km_s_per_unit(unit, 3, **background) for unit in ("Mpc / h", "1/Mpc (no h)"))
    assert (with_h[0], without[0]) == pytest.approx((111.52, 78.07), rel=1e-3)
    with pytest.raises(InputError, match="cannot be compared"):
        km_s_per_unit("Mpc h^-1", 3, **background)


def test_nuisance_terms_change_only_their_own_data(toy):
    plain = toy.data(redshifts=[4.6])
    nuisance = {"noise": {"p1d_km_s": 0.01}, "si_iii": True}
    noisy = mock_data(DataSettings(mock={}, nuisance=nuisance), plain.z, plain.k, 1.1 * plain.p1d)
    posterior = toy.posterior(plain, noisy, suite=Suite(tau_eff=(1.4e-3, 4)))
    power = posterior.likelihood.predict(some_values(posterior))[0]
    assert len(posterior.prior.sampled) == 6
    assert (power[:, :16] != power[:, 16:]).all()
    with pytest.raises(InputError, match="SiIII needs the mean flux"):
        toy.posterior(noisy)


def test_calibration_corrects_the_power_and_widens_the_errors(toy):
    k = np.geomspace(1e-3, 1, 9)

    def run(factor):
        return [Spectrum(z, k, factor / k) for z in toy.z]

    pairs = [(run(1), run(np.exp(0.1))), (run(2), run(2 * np.exp(0.3)))]
    calibration = Calibration([pairs], [run(np.exp(-0.05)), run(1), run(np.exp(0.05))], 0.5)
    plain, corrected = toy.posterior(), toy.posterior(suite=Suite(calibration=calibration))
    values = some_values(plain)
    ratio = corrected.likelihood.predict(values)[0] / plain.likelihood.predict(values)[0]
    np.testing.assert_allclose(ratio, np.exp(0.2))
    added = corrected.likelihood.covariance - plain.likelihood.covariance
    variance = 0.02 + (0.5 * 0.2) ** 2 + 0.05**2
    np.testing.assert_allclose(added, variance * np.outer(*[plain.likelihood.p1d] * 2))
    with pytest.raises(InputError, match="does not reach k = 2 s/km"):
        calibration.at(np.array([5.0]), np.array([2.0]))
