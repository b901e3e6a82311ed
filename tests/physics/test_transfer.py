import numpy as np
import pytest

from darkforest.pipeline.physics.transfer import (
    alpha_for_half_power,
    half_power_wavenumber,
    transfer_function,
)


@pytest.mark.parametrize("shape", [(0.02, 2.24, -4.46), (0.1, 10, -0.1), (1e-3, 1, -100)])
def test_half_power(shape):
    k_half = half_power_wavenumber(*shape)
    assert transfer_function(k_half, *shape) ** 2 == pytest.approx(0.5)
    assert alpha_for_half_power(k_half, *shape[1:]) == pytest.approx(shape[0])


def test_cold_dark_matter_never_reaches_half_power():
    assert np.isposinf(half_power_wavenumber([0, 0.1], 2, [-2, 0])).all()
