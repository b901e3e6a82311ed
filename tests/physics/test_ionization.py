import itertools
import math

import numpy as np
import pytest

from darkforest.pipeline.physics import recombination
from darkforest.pipeline.physics.constants import BOLTZMANN, PROTON_MASS
from darkforest.pipeline.physics.ionization import (
    HELIUM_PER_HYDROGEN,
    collisional_ionization,
    equilibrium,
    ionization_table,
    neutral_energy,
    shielding_density,
)

TABLE = ionization_table()
TRANSPARENT = -100.0


@pytest.mark.parametrize("light", [0.0, 1e-17, 1e-15, 1e-12])
def test_every_ion_is_in_balance_from_any_first_guess(light):
    photo = (light, 0.7 * light, 0.01 * light)
    kelvins, densities = [100, 8e3, 2e4, 5e4, 2e5, 1e7], [1e-6, 1e-3, 1.0]
    for kelvin, hydrogen, guess in itertools.product(kelvins, densities, [0.0, 0.5, 1.15]):
        energy = neutral_energy(kelvin)
        ions = equilibrium(TABLE, energy, hydrogen, photo, TRANSPARENT, guess)
        t, electrons = ions.temperature, ions.electrons
        mu = 4 / (1 + 3 * 0.76 + 4 * 0.76 * electrons)
        assert t == pytest.approx(2 / 3 * energy * mu * PROTON_MASS / BOLTZMANN, rel=1e-3)
        up = collisional_ionization(t) + np.divide(photo, electrons * hydrogen)
        heii = up[1] / (
            recombination.heii_recombination(t) + recombination.heii_dielectronic_recombination(t)
        )
        helium = np.array([1, heii, heii * up[2] / recombination.heiii_recombination(t)])
        helium *= HELIUM_PER_HYDROGEN / helium.sum()
        hi = 1 / (1 + up[0] / recombination.hii_recombination(t))
        assert (ions.hi, ions.hei, ions.heii) == pytest.approx((hi, *helium[:2]), rel=0.02)
        assert electrons == pytest.approx(1 - hi + helium @ [0, 1, 2], rel=0.02, abs=1e-8)


def test_collisions_alone_ionize_half_of_the_hydrogen_near_15800_kelvin():
    ions = equilibrium(TABLE, neutral_energy(15_800) * 1.46, 1e-3, (0.0,) * 3, TRANSPARENT, 1.0)
    assert ions.hi == pytest.approx(0.5, abs=0.05)


def test_gas_at_its_shielding_density_sees_a_fifth_of_the_light():
    arguments = TABLE, neutral_energy(1e4) * 2, 1e-5, (1e-12, 1e-12, 0.0)
    thin, thick = (equilibrium(*arguments, log, 1.0) for log in (TRANSPARENT, 0.0))
    assert thin.hi / thick.hi == pytest.approx(0.98 * 2**-2.28 + 0.02 * 2**-0.84, rel=2e-3)


def test_shielding_density_matches_table_2_of_rahmati_et_al():
    densities = shielding_density([8.34e-14, 1.16e-12], np.array([0.0, 3.0]), 0.17)
    assert [math.log10(n) for n in densities] == pytest.approx([-2.94, -2.06], abs=0.05)
