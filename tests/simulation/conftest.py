import pytest

from darkforest.pipeline.physics.linear import solve_linear_theory
from darkforest.pipeline.physics.parameters import INPUTS
from darkforest.pipeline.physics.uv_background import embedded_background
from darkforest.pipeline.simulation.inputs import write_inputs
from darkforest.pipeline.simulation.settings import SimulationSettings


@pytest.fixture(scope="session")
def linear_theory():
    return solve_linear_theory(55)


@pytest.fixture
def make_inputs(tmp_path, linear_theory):
    """Writes the folder of a 2 x 16^3 run, with these inputs and settings changed."""

    def make(name="run", inputs=None, **settings):
        parameters = {key: each.fiducial for key, each in INPUTS.items()} | (inputs or {})
        chosen = SimulationSettings(**{"box_mpc_h": 2.5, "particles": 16} | settings)
        folder = tmp_path / name
        write_inputs(
            folder, parameters, chosen, linear=linear_theory, background=embedded_background()
        )
        return folder

    return make
