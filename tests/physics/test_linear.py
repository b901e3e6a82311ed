import numpy as np
import pytest
from classy import Class

from darkforest.pipeline.physics.background import Cosmology, km_s_per_mpc_h
from darkforest.pipeline.physics.linear import solve_linear_theory


@pytest.fixture(scope="module")
def theory():
    return solve_linear_theory(20)


def test_background():
    planck = Cosmology.from_omega_m(0.3209)
    assert (planck.h, planck.omega_b) == pytest.approx((0.6686, 0.049496), rel=1e-5)
    assert planck.omega_radiation * planck.h**2 == pytest.approx(2.4728e-5 * 1.6918, rel=2e-4)
    assert 2.5 * km_s_per_mpc_h(5.0, 0.3209) == pytest.approx(348.59, rel=1e-4)


@pytest.mark.filterwarnings("ignore:pk_lin is deprecated")
def test_one_solution_serves_another_cosmology(theory):
    """Against CLASS's own P(k), run directly with its usual pivot."""
    h, n_s, a_s = Cosmology.from_omega_m(0.26).h, 0.9, 2.5e-9
    direct = Class()
    direct.set({"h": h, "omega_b": 0.022126, "omega_cdm": 0.121324, "N_ur": 3.046, "YHe": 0.2453})
    direct.set({"n_s": n_s, "A_s": a_s * 0.025 ** (n_s - 1), "output": "mPk", "z_pk": 99})
    direct.set({"P_k_max_1/Mpc": 20})
    direct.compute()
    k = np.geomspace(0.3, 25, 30)
    expected = [direct.pk_lin(each * h, 99) * h**3 for each in k]
    np.testing.assert_allclose(theory.matter_power(k, h=h, n_s=n_s, a_s=a_s), expected, rtol=1e-3)


def test_tables_match_those_of_the_reference_run(theory, shared):
    k, power = np.loadtxt(shared / "mp-gadget/cdm/linear_power.txt").T
    within = (k > 0.1) & (k < 25)
    found = theory.matter_power(k[within], h=0.6686, n_s=0.9635, a_s=1.83e-9)
    np.testing.assert_allclose(found, power[within], rtol=2e-3)
    species = np.loadtxt(shared / "mp-gadget/cdm/linear_transfer.txt")
    np.testing.assert_allclose(theory.species[10], species[10, 1:], rtol=0.01)
