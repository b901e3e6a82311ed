"""Transfer functions from the tables of CLASS, CAMB and axionCAMB, or from plain columns."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from ...common.arrays import Floats
from ...common.errors import InputError
from ...common.tables import Table, read_table
from .settings import CurveSettings

#: The name of all matter's column in CLASS's two formats and in CAMB's, best first.
_TOTAL_NAMES = ("d_m", "d_tot", "-t_tot/k2", "total")
#: Its place in files with no header, by their width: old CAMB, axionCAMB, CAMB.
_TOTAL_PLACES = {7: 6, 9: 8, 13: 6}

_POWER = re.compile(r"p(?![a-z])|pk|power|t\w*(\(k\))?(\^2|\*\*2|²)|t_?(2|sq\w*)(\(k\))?$")
_TRANSFER = re.compile(r"t(?![a-z])|tk|transfer|sqrt")
#: How far T may be from 1 at the lowest k.
_NORMALIZATION = 0.05


@dataclass(frozen=True, eq=False)
class Curve:
    """T = sqrt(P / P_CDM) at rising k in h/Mpc. `source` says what was read."""

    k: Floats
    transfer: Floats
    source: str


def read_curve(path: Path, settings: CurveSettings) -> Curve:
    """The table's one curve, divided by that of CDM over the range of k that they share."""
    curve = _read(read_table(path), settings)
    if settings.cdm is not None:
        cdm = _read(read_table(settings.cdm), settings)
        shared = (curve.k >= cdm.k[0]) & (curve.k <= cdm.k[-1])
        if not shared.any() or not cdm.transfer.all():
            raise InputError(f"{settings.cdm} must cover the k of {path}, and never be zero.")
        k = curve.k[shared]
        divisor = np.exp(CubicSpline(np.log(cdm.k), np.log(cdm.transfer))(np.log(k)))
        curve = Curve(k, curve.transfer[shared] / divisor, f"{curve.source}, over {settings.cdm}")
    if abs(curve.transfer[0] - 1) > _NORMALIZATION:
        cure = (
            "Use the same cosmology and redshift in both tables"
            if settings.cdm
            else "Unless it is a ratio to CDM, name the same output for CDM as `cdm`"
        )
        raise InputError(
            f"{curve.source}: T is {curve.transfer[0]:.3g} at the lowest k, "
            f"{curve.k[0]:.3g} h/Mpc, where it should be 1.\n{cure}; and start below the cut-off."
        )
    return curve


def _read(table: Table, settings: CurveSettings) -> Curve:
    """The amplitude in one table, which need not be a ratio."""
    k_index = next((i for i, name in enumerate(table.names) if _is_k(name)), 0)
    k = _wavenumbers(table, k_index, settings)
    index, known = _column(table, k_index, settings)
    quantity = settings.quantity or known or _quantity(table, index, settings)
    values = np.array(table.column(index))
    if quantity == "power" and (values < 0).any():
        raise InputError(f"{table.path}, column {index + 1} is negative, so it is not power.")
    amplitude = np.sqrt(values) if quantity == "power" else np.abs(values)
    k, amplitude = np.unique(np.column_stack([k, amplitude])[k > 0], axis=0).T
    if len(k) < 5 or not np.diff(k).all():
        raise InputError(
            f"{table.path} needs five or more wavenumbers, each with one value. "
            "Give one curve, at one redshift."
        )
    return Curve(k, amplitude, f"{table.path}, column {index + 1} as {quantity}")


def _is_k(name: str) -> bool:
    return re.match(r"k(?![a-gi-z])|wavenumber", name.casefold()) is not None


def _wavenumbers(table: Table, index: int, settings: CurveSettings) -> Floats:
    k = np.array(table.column(index))
    name = table.names[index].casefold() if table.names else ""
    if (k < 0).any() or name.startswith(("log", "ln")):
        raise InputError(f"{table.path}, column {index + 1} must be k itself, not its logarithm.")
    without_h = "mpc" in name and "h" not in name
    if settings.k_units == "h/Mpc" or not (settings.k_units or without_h):
        return k
    if settings.h is None:
        raise InputError(f"{table.path} has k in 1/Mpc. State `h`, to convert it to h/Mpc.")
    return np.asarray(k / settings.h)


def _column(table: Table, k_index: int, settings: CurveSettings) -> tuple[int, str | None]:
    """The place of the curve, and its quantity if the format fixes that."""
    names = [name.casefold() for name in table.names]
    totals = [names.index(name) for name in _TOTAL_NAMES if name in names]
    if settings.cdm and not names and table.width in _TOTAL_PLACES:
        totals.append(_TOTAL_PLACES[table.width])
    known = "transfer" if totals else None
    if settings.column is not None:
        return table.place(settings.column), known
    if totals:
        return totals[0], known
    named = [i for i, name in enumerate(names) if _POWER.match(name) or _TRANSFER.match(name)]
    if len(named) == 1 and named != [k_index]:
        return named[0], None
    if table.width == 1:
        raise InputError(f"{table.path} has one column, but needs k and T(k).")
    if table.width > 2:
        raise InputError(
            f"{table.path} has {table.width} columns. State `column`, by name or counted from 1."
        )
    return 1 - k_index, None


def _quantity(table: Table, index: int, settings: CurveSettings) -> str:
    name = table.names[index].casefold() if table.names else ""
    if _POWER.match(name):
        return "power"
    if _TRANSFER.match(name) or not (settings.cdm or "ratio" in name or "supp" in name):
        return "transfer"
    raise InputError(
        f"{table.path}, column {index + 1} could be T(k) or P(k). "
        "State `quantity`: transfer or power."
    )
