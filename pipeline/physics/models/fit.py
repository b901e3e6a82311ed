"""The fit of (alpha, beta, gamma) to a tabulated transfer function."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import least_squares

from ...common.arrays import Floats
from ...common.errors import InputError
from ..transfer import alpha_for_half_power, transfer_function
from .curves import Curve

#: The edge of the paper's design. A cut-off that is sharper still drives gamma to minus infinity
#: and alpha to zero while T(k) hardly changes, so its fit is made with gamma held here.
STEEPEST_GAMMA = -10.0

_HALF_POWER = np.sqrt(0.5)
#: A minimum of T ends the first cut-off only if it is this deep; a plateau is no oscillation.
_DEEP = 0.25
#: The fit starts at this fraction of the half-power wavenumber.
_START = 0.01
_POINTS = 400


@dataclass(frozen=True)
class Fit:
    """Wavenumbers are in h/Mpc, and residuals are differences in T^2.

    The fit ends at `k_max`; `ignored_residual` is the largest residual beyond.
    """

    alpha: float
    beta: float
    gamma: float
    k_half: float
    k_half_table: float
    k_max: float
    rms_residual: float
    max_residual: float
    ignored_residual: float

    def check(self, tolerance: float, source: str) -> None:
        """Refuse a curve that the three parameters cannot describe."""
        worst = max(self.max_residual, self.ignored_residual)
        if worst > tolerance:
            where = "before" if worst == self.max_residual else "past"
            raise InputError(
                f"{source}: the best (alpha, beta, gamma) misses T^2 by {worst:.2f} {where} "
                f"k = {self.k_max:.3g} h/Mpc, so no simulation has this shape.\n"
                f"To accept that error, raise `max_residual` from {tolerance:g}."
            )


def fit_transfer(curve: Curve) -> Fit:
    """Levenberg-Marquardt least squares in T^2, up to the end of the first cut-off.

    The points are spread evenly in log k, so the table's own spacing carries no weight.
    """
    below = np.flatnonzero(curve.transfer < _HALF_POWER)
    if not below.size:
        raise InputError(
            f"{curve.source}: T^2 is still above 1/2 at k = {curve.k[-1]:.3g} h/Mpc. "
            "Extend the table through the cut-off."
        )
    rises = (np.diff(curve.transfer) > 0) & (curve.transfer[:-1] < _DEEP)
    end = int(rises.argmax()) + 1 if rises.any() else len(curve.k)
    table = PchipInterpolator(np.log(curve.k[:end]), curve.transfer[:end])
    k_half = float(np.exp(table.solve(_HALF_POWER, extrapolate=False)[0]))
    k = np.geomspace(max(curve.k[0], _START * k_half), curve.k[end - 1], _POINTS)
    power = table(np.log(k)) ** 2

    found = _least_squares(k, power, [k_half, 3.0, 3.0])
    if found is None or found[2] < STEEPEST_GAMMA:
        found = _least_squares(k, power, [k_half, 3.0])
    if found is None:
        raise InputError(f"{curve.source}: the fit did not converge. Check that it is a cut-off.")
    shape = (float(alpha_for_half_power(*found)), *found[1:])
    residual = transfer_function(k, *shape) ** 2 - power
    ignored = transfer_function(curve.k[end:], *shape) ** 2 - curve.transfer[end:] ** 2
    return Fit(
        *shape,
        k_half=found[0],
        k_half_table=k_half,
        k_max=float(k[-1]),
        rms_residual=float(np.sqrt(np.mean(residual**2))),
        max_residual=float(np.abs(residual).max()),
        ignored_residual=float(np.abs(ignored).max(initial=0)),
    )


def _least_squares(
    k: Floats, power: Floats, start: list[float]
) -> tuple[float, float, float] | None:
    """(k_half, beta, gamma), which are far less degenerate than with alpha; None on failure.

    `start` holds their magnitudes. Without the third, gamma is held at its steepest.
    """

    def unpack(logs: Floats) -> tuple[float, float, float]:
        k_half, beta, *steepness = np.exp(logs).tolist()
        return k_half, beta, -steepness[0] if steepness else STEEPEST_GAMMA

    def residual(logs: Floats) -> Floats:
        k_half, beta, gamma = unpack(logs)
        alpha = alpha_for_half_power(k_half, beta, gamma)
        return transfer_function(k, alpha, beta, 2 * gamma) - power

    with np.errstate(all="ignore"):
        result = least_squares(residual, np.log(start), method="lm")
    return unpack(result.x) if result.success and np.isfinite(result.cost) else None
