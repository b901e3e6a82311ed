"""The user's model as tables of T(k) along one parameter."""

from functools import partial
from typing import cast

import numpy as np
from scipy.interpolate import PchipInterpolator

from ...common.arrays import Floats
from ...common.errors import InputError
from ...common.tables import read_table
from ..parameters import Parameter
from ..transfer import alpha_for_half_power
from .base import Limit, Model, Shape
from .curves import Curve, read_curve
from .fit import fit_transfer
from .settings import ModelSettings


def tabulated_model(settings: ModelSettings) -> Model:
    """Fit each curve, and interpolate log k_half, log beta and 1 / gamma between them.

    Unlike alpha, these vary smoothly even where neighbouring fits trade alpha against gamma.
    """
    table_h = cast(float, settings.h)
    rows = []
    for value, curve in zip(settings.values, _curves(settings), strict=True):
        fit = fit_transfer(curve)
        fit.check(settings.max_residual, curve.source)
        rows.append((value, np.log(fit.k_half * table_h), np.log(fit.beta), 1 / fit.gamma))
    nodes = np.array(sorted(rows))
    name = str(settings.parameter)
    label = r"\mathrm{" + name.replace("_", r"\_") + "}"
    return Model(
        name="table",
        parameters=(
            Parameter(name, settings.unit, label, (min(settings.values), max(settings.values))),
        ),
        formula=partial(_shape, PchipInterpolator(nodes[:, 0], nodes[:, 1:])),
        limit=_limit(name, settings.unit, nodes[:, 1]),
        reference="fits to " + ", ".join(path.name for path in settings.paths),
    )


def _curves(settings: ModelSettings) -> list[Curve]:
    if len(settings.paths) > 1:
        return [read_curve(path, settings) for path in settings.paths]
    path, width = settings.paths[0], len(settings.values) + 1
    if (found := read_table(path).width) != width:
        raise InputError(
            f"{path} has {found} columns, but k and {width - 1} values need {width}. "
            "Give one value for each curve."
        )
    columns = range(2, width + 1)
    return [read_curve(path, settings.model_copy(update={"column": each})) for each in columns]


def _limit(name: str, unit: str, log_k_half: Floats) -> Limit | None:
    if not name.startswith("log10_"):
        return None
    steps = np.diff(log_k_half)
    if not ((steps > 0).all() or (steps < 0).all()):
        raise InputError(
            f"The cut-off does not move one way along {name}, so it can have no limit. "
            "Check that `values` and the curves are in the same order."
        )
    return Limit(name, "high" if steps[0] > 0 else "low", name.removeprefix("log10_"), unit)


def _shape(spline: PchipInterpolator, /, h: Floats, omega_dm: Floats, **values: Floats) -> Shape:
    """The cut-off stays at the tables' k in 1/Mpc, whatever h is."""
    log_k_half, log_beta, inverse_gamma = spline(*values.values()).T
    beta, gamma = np.exp(log_beta), 1 / inverse_gamma
    return alpha_for_half_power(np.exp(log_k_half) / h, beta, gamma), beta, gamma
