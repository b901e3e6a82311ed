import numpy as np
import pytest
from scipy.optimize import brentq

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.physics.background import Cosmology
from darkforest.pipeline.physics.heat import cumulative_heat
from darkforest.pipeline.physics.recombination import hii_recombination
from darkforest.pipeline.physics.reionization import hydrogen_density, reionization_table
from darkforest.pipeline.physics.treecool import UVTable, read_treecool
from darkforest.pipeline.physics.uv_background import embedded_background

PLANCK = Cosmology.from_omega_m(0.3209)
WINDOWS = [(6, 13), (4.6, 13), (4.2, 12)]


def table(z_rei=8.0, heat_k=2e4, background=None):
    background = background or embedded_background()
    return reionization_table(background, PLANCK, z_rei=z_rei, heat_k=heat_k)


def heat(rates, window, **options):
    return cumulative_heat(rates, PLANCK, window=window, temperature_k=8022, **options)


def test_embedded_background_follows_haardt_and_madau(shared):
    z = np.linspace(0, 15, 3000)
    published = read_treecool(shared / "uv/TREECOOL_hm_2012")
    np.testing.assert_allclose(embedded_background().at(z), published.at(z), rtol=0.03)


def test_embedded_background_at_published_points_and_beyond():
    rates = embedded_background()
    np.testing.assert_allclose(rates.at([3.02, 4.89])[:, 0], [8.22e-13, 4.41e-13], rtol=0.03)
    assert not rates.at(15.2).any()


@pytest.mark.parametrize(("exact", "tolerance"), [(True, 0.025), (False, 0.05)])
def test_fiducial_table_matches_the_papers(shared, exact, tolerance):
    background = read_treecool(shared / "uv/TREECOOL_hm_2012") if exact else None
    ours, theirs = table(background=background), read_treecool(shared / "uv/TREECOOL_zrei8_Trei2e4")
    # All of their rows but those at the two switches that docs/method.md explains.
    z = theirs.z[(abs(theirs.z - 4.55) > 0.005) & (abs(theirs.z - 6.96) > 0.035)]
    np.testing.assert_allclose(ours.at(z)[:, :5], theirs.at(z)[:, :5], rtol=tolerance)
    # Their HeII heating has an error in the mean molecular weight.
    ratio = theirs.at([2.5, 3.05, 4.2])[:, 5] / ours.at([2.5, 3.05, 4.2])[:, 5]
    np.testing.assert_allclose(ratio, [1, 0.56, 0.94], rtol=0.05)


def test_fiducial_u0():
    found = [heat(table(), window) for window in WINDOWS]
    np.testing.assert_allclose(found, [4.50, 6.01, 6.76], rtol=0.005)


def test_u0_follows_the_heating_factor_of_mp_gadget():
    scaled = heat(table(), WINDOWS[0], heat_amplitude=2, heat_slope=-1)
    assert scaled / heat(table(), WINDOWS[0]) == pytest.approx(2 / 1.316, rel=1e-3)


def test_u0_of_constant_heating_of_neutral_hydrogen_is_power_times_time():
    rates = UVTable(np.array([0.0, 5, 20]), np.tile([0, 0, 0, 1e-27, 0, 0], (3, 1)) + 1e-60)
    omega_l = 1 - PLANCK.omega_m
    ages = np.arcsinh(np.sqrt(omega_l / PLANCK.omega_m / np.array([7.0, 14]) ** 3))
    seconds = 2 / 3 * (ages[0] - ages[1]) / np.sqrt(omega_l) / PLANCK.hubble_rate(0)
    assert heat(rates, (6, 13)) == pytest.approx(0.7547 * 1e-27 * seconds / 1.602177e-12, rel=1e-5)


@pytest.mark.parametrize("z_rei", np.arange(6, 15.1, 0.5))
def test_total_heat_grows_with_t_rei(z_rei):
    heats = [heat(table(z_rei, t), (4.2, 25)) for t in np.linspace(1.5e4, 4e4, 6)]
    assert np.diff(heats).min() > 0.1


@pytest.mark.parametrize(("z_rei", "clumping"), [(7.0, 2.0), (14.5, 1.5)])
def test_hydrogen_is_half_ionized_at_z_rei(z_rei, clumping):
    rate = table(z_rei).at(z_rei)[0]
    recombination = clumping * 1.0813 * hydrogen_density(z_rei, PLANCK) * hii_recombination(1e4)
    ionized = brentq(lambda q: rate * (1 - q) - recombination * q**2, 0, 1, xtol=1e-9)
    assert ionized == pytest.approx(0.5, abs=1e-3)


def test_the_earliest_reionization_starts_inside_the_table():
    rates = table(z_rei=15)
    assert rates.at(17)[0] > 0
    assert not rates.rates[-100:].any()


def test_a_background_that_ends_too_soon_is_refused():
    full = embedded_background()
    short = UVTable(full.z[full.z < 9], full.rates[full.z < 9])
    with pytest.raises(InputError, match="z_rei = 12"):
        table(z_rei=12, background=short)


def test_treecool_files_round_trip_and_bad_ones_are_refused(tmp_path):
    path, rates = tmp_path / "TREECOOL", table()
    path.write_text("# a table\n" + rates.text() + "0 0 0 0 0 0 0\n")
    np.testing.assert_allclose(read_treecool(path).rates, rates.rates, rtol=1e-8)
    path.write_text("0 1 1 1 1 1 1\n3 1 1 1 1 1 1\n9 1 1 1 1 1 1\n")
    with pytest.raises(InputError, match="not a TREECOOL table"):
        read_treecool(path)
