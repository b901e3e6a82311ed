"""The two models that name no particle: any cut-off, and none."""

from collections.abc import Mapping
from dataclasses import replace

from ...common.arrays import Floats
from ...common.errors import InputError
from ..parameters import INPUTS
from .base import Model, Shape

_PAPER_RANGES = {"alpha": (0.0, 0.1), "beta": (1.0, 10.0), "gamma": (-10.0, 0.0)}


def free_shape(ranges: Mapping[str, tuple[float, float]]) -> Model:
    """alpha, beta and gamma themselves, over the paper's ranges unless others are given."""
    for name, (low, high) in ranges.items():
        least, most = INPUTS[name].valid
        if low < least or high > most:
            raise InputError(
                f"The free model's range of {name}, [{low:g}, {high:g}], must lie within "
                f"[{least:g}, {most:g}]."
            )
    chosen = {**_PAPER_RANGES, **ranges}
    parameters = tuple(replace(INPUTS[name], valid=valid) for name, valid in chosen.items())
    return Model("free", parameters, _free, reference="Murgia et al. 2017")


def _free(alpha: Floats, beta: Floats, gamma: Floats, h: Floats, omega_dm: Floats) -> Shape:
    return alpha, beta, gamma


def _cold(h: Floats, omega_dm: Floats) -> Shape:
    return 0.0, INPUTS["beta"].fiducial, INPUTS["gamma"].fiducial


CDM = Model("cdm", (), _cold)
