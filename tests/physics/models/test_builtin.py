import pytest

from darkforest.pipeline.physics.models.choose import load_model
from darkforest.pipeline.physics.models.settings import ModelSettings


def test_axion_check_value():
    model = load_model(ModelSettings.model_validate("ula"))
    shape = model.shape({"log10_mass": -19}, h=0.6686, omega_dm=0.27)
    assert shape[0] == pytest.approx([5.20867e-3, 5.85795, -1.29628], rel=5e-6)
