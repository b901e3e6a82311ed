import numpy as np
import pytest

from darkforest.pipeline.physics.background import Cosmology
from darkforest.pipeline.physics.heat import cumulative_heat
from darkforest.pipeline.physics.one_zone import one_zone_states
from darkforest.pipeline.physics.reionization import reionization_table
from darkforest.pipeline.physics.uv_background import embedded_background

COSMOLOGY = Cosmology.from_omega_m(0.3209)
WINDOWS = {4.95: (6.0, 13.0), 4.24: (4.2, 12.0)}


def states(z_rei, amplitude, slope):
    table = reionization_table(embedded_background(), COSMOLOGY, z_rei=z_rei, heat_k=2e4)
    heating = {"heat_amplitude": np.array(amplitude), "heat_slope": np.array(slope)}
    return table, one_zone_states(table, COSMOLOGY, WINDOWS, **heating)


def test_long_after_reionization_the_gas_follows_the_asymptote_of_hui_and_gnedin():
    """Heating goes as T^-0.7 times the density, so T goes as (amplitude x density)^(1 / 1.7)."""
    _, (usual, doubled, tilted) = states(15, [1.0, 2.0, 1.0], [0.0, 0.0, -0.5])[:2]
    assert doubled[0, 0] / usual[0, 0] == pytest.approx(2 ** (1 / 1.7), rel=0.04)
    assert usual[0, 1] - 1 == pytest.approx(1 / 1.7, abs=0.08)
    assert usual[0, 1] - tilted[0, 1] == pytest.approx(0.5 / 1.7, abs=0.04)


def test_the_fiducial_run_has_the_papers_temperature_and_its_own_heat():
    table, (state,) = states(8, [1.0], [0.0])
    assert state[:, 0] == pytest.approx([8022, 8673], rel=0.13)
    for (_, _, u0), window in zip(state, WINDOWS.values(), strict=True):
        heat = cumulative_heat(table, COSMOLOGY, window=window, temperature_k=state[0, 0])
        assert u0 == pytest.approx(heat, rel=0.02)
