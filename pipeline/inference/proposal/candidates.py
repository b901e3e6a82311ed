"""Runs within the ranges of the inputs, among which to choose."""

from collections.abc import Mapping

import numpy as np
from scipy.stats import qmc

from ...common.arrays import Floats
from ...physics.parameters import COSMOLOGY, INPUTS, TRANSFER
from ...physics.transfer import alpha_for_half_power, half_power_wavenumber
from ..posterior import Posterior
from .design import Design

Inputs = dict[str, Floats]


def anywhere(design: Design, count: int, rng: np.random.Generator, *, overhang: float) -> Inputs:
    """A power of two of them, drawn from ranges that are wider by `overhang` and then put back.

    Many thus lie on the faces of the box, where the extreme thermal states are.
    """
    unit = qmc.Sobol(len(INPUTS), rng=rng).random(count) * (1 + 2 * overhang) - overhang
    ends = (design.ranges[name] for name in INPUTS)
    spread = (low + (high - low) * u for (low, high), u in zip(ends, unit.T, strict=True))
    return _in_range(design, dict(zip(INPUTS, spread, strict=True)))


def like(points: Floats, posterior: Posterior, design: Design, others: Inputs) -> Inputs:
    """With the dark matter and the cosmology of points of the posterior, and the rest of `others`.

    Where the ranges do not hold the model's shape, it is the nearest with the same half-mode.
    """
    prior, values = posterior.prior, posterior.prior.expand(points)
    given = {name: values[:, prior.index[name]] for name in COSMOLOGY if name in prior.index}
    alpha, beta, gamma = posterior.likelihood.theory.shape(values).T
    inputs = _in_range(design, others | given | {"beta": beta, "gamma": gamma})
    moved = (inputs["beta"] != beta) | (inputs["gamma"] != gamma)
    with np.errstate(divide="ignore", invalid="ignore"):
        k_half = half_power_wavenumber(alpha, beta, gamma)
        matched = alpha_for_half_power(k_half, inputs["beta"], inputs["gamma"])
    alpha = np.where(moved & np.isfinite(matched), matched, alpha)
    return _in_range(design, inputs | {"alpha": alpha})


def near(
    inputs: Mapping[str, Floats],
    pool: Mapping[str, Floats],
    design: Design,
    *,
    step: float,
    rng: np.random.Generator,
) -> Inputs:
    """Heating moved by about `step` of its ranges; for half, the rest is taken from the `pool`."""
    count = len(inputs["alpha"])
    donors = rng.integers(len(pool["alpha"]), size=count)
    moved: Inputs = {}
    for group in (TRANSFER, COSMOLOGY):
        swapped = rng.random(count) < 0.5
        moved |= {name: np.where(swapped, pool[name][donors], inputs[name]) for name in group}
    for name in (name for name in INPUTS if name not in moved):
        moved[name] = inputs[name] + step * np.ptp(design.ranges[name]) * rng.normal(size=count)
    return _in_range(design, moved)


def _in_range(design: Design, inputs: Mapping[str, Floats]) -> Inputs:
    return {name: np.clip(inputs[name], *design.ranges[name]) for name in INPUTS}
