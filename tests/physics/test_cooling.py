import math

import pytest
from scipy.integrate import solve_ivp

from darkforest.pipeline.physics.constants import BOLTZMANN, LIGHT_SPEED, PROTON_MASS
from darkforest.pipeline.physics.cooling import Exposure, energy_after, net_heating, rate_table
from darkforest.pipeline.physics.ionization import neutral_energy

TABLE = rate_table()
DARK = (0.0, 0.0, 0.0)


def lit(hydrogen):
    return Exposure(hydrogen, (5e-13, 3e-13, 1e-15), (3e-24, 3e-24, 3e-26), -100.0, 6.0)


def test_thin_hot_gas_cools_on_the_compton_time():
    energy = neutral_energy(1e7)
    rate, electrons = net_heating(TABLE, energy, Exposure(1e-12, DARK, DARK, -100.0, 10.0), 1.0)
    radiation, thomson, electron_mass = 7.565733e-15 * 27.255**4, 6.6524587e-25, 9.1093837e-28
    share = electrons / (electrons + 1 + 0.24 / (4 * 0.76))
    expected = share * 8 * thomson * radiation / (3 * electron_mass * LIGHT_SPEED)
    assert -rate / energy == pytest.approx(expected, rel=0.005)


def test_dense_hot_gas_cools_by_bremsstrahlung():
    kelvin, helium = 1e8, 0.24 / (4 * 0.76)
    energy = 1.5 * BOLTZMANN * kelvin * (2 + 3 * helium) * 0.76 / PROTON_MASS
    rate, _ = net_heating(TABLE, energy, Exposure(1.0, DARK, DARK, -100.0, 1.0), 1.0)
    emissivity = 1.42e-27 * 1.2 * math.sqrt(kelvin) * (1 + 4 * helium) * (1 + 2 * helium)
    assert -rate * PROTON_MASS / 0.76 == pytest.approx(emissivity, rel=0.05)


@pytest.mark.parametrize("kelvin", [100, 2e4, 1e6])
@pytest.mark.parametrize("hydrogen", [1e-5, 1e-3, 1.0])
@pytest.mark.parametrize("seconds", [1e12, 1e15, 1e17])
def test_one_step_of_any_length_agrees_with_a_stiff_integrator(kelvin, hydrogen, seconds):
    gas, first = lit(hydrogen), neutral_energy(kelvin)

    def slope(_, energy):
        return [seconds / first * net_heating(TABLE, max(energy[0], 1e-3) * first, gas, 1.0)[0]]

    expected = solve_ivp(slope, (0, 1), [1.0], "Radau", rtol=1e-4).y[0, -1] * first
    found, _ = energy_after(TABLE, first, gas, 1.0, seconds, 1.0)
    assert found == pytest.approx(expected, rel=0.015)


def test_cooling_stops_at_the_floor():
    floor, gas = neutral_energy(1e5), Exposure(1.0, DARK, DARK, -100.0, 6.0)
    assert energy_after(TABLE, 10 * floor, gas, 1.0, 1e17, floor)[0] == floor
