"""A table of z, k, P and errors, read as its header and the user's settings say."""

import re

import numpy as np

from ...common.arrays import Floats
from ...common.errors import InputError
from ...common.tables import Table
from ...physics.background import km_s_per_mpc_h
from .columns import Layout, find_layout, is_dimensionless, length_unit, logarithm
from .covariance import matched_to_errors, read_covariance
from .flux import FluxData
from .settings import TableSettings

#: No spectrograph resolves the forest beyond this k in s/km, while any table in Mpc goes beyond.
_HIGHEST_K = 0.5
#: Below this k in s/km, the forest at z >= 2 has P above 1 km/s but kP/pi below 1.
_LARGE_SCALE_K = 0.02
_HIGHEST_Z = 10
#: Names of what is not the power, or not its absolute standard error.
_TRANSFORMED = re.compile(r"%|(?<![a-z])(log|lg|ln|rel(ative)?|frac(tional)?|var(iance)?)(?![a-z])")

#: A whole number follows, and neither the start of a range nor a product.
_VALUE = r"\s*[=:]\s*(\d+(?:\.\d+)?)(?!\.?\d|\s*(?:[-\u2013/]|to|and|,)\s*\d)"
_MEAN_REDSHIFT = re.compile(rf"(?:\\bar\{{z\}}|<z>|z_?(?:mean|eff)|mean z|mean redshift){_VALUE}")
_REDSHIFT = re.compile(rf"\b(?:z|redshift){_VALUE}")


def read_measurement(
    table: Table, settings: TableSettings, *, binary_covariance: bool = False
) -> FluxData:
    layout = find_layout(table, settings.columns)
    for index in (layout.p1d, *layout.errors):
        if _TRANSFORMED.search(_name(table, index).casefold()):
            raise InputError(
                f"{table.path}: {_describe(table, index)} must be the power itself or its absolute "
                "error, not a logarithm, fraction or variance. Convert it, and rename it."
            )
    z, z_note = _redshifts(table, layout, settings)
    k, scale = _wavenumbers(table, layout, settings)
    units = _units(table, layout, settings, k)
    power = np.array(table.column(layout.p1d))
    velocity = _km_s_per_unit(table, settings, units, z)
    k = k / velocity
    quantity = settings.quantity or _quantity(table, layout, k, power)
    to_km_s = np.pi / k if quantity == "kP/pi" else velocity
    rank = np.lexsort((k, z)).argsort()
    errors = _errors(table, layout)
    if path := settings.covariance or settings.inverse_covariance:
        inverse = settings.covariance is None
        covariance = read_covariance(path, len(k), inverse=inverse, binary=binary_covariance)
        how = "in the table's order"
        if layout.errors:
            covariance, how = matched_to_errors(covariance, errors, rank, path)
        covariance_note = f"{'the inverse of ' * inverse}{path.name}, {how}"
    elif layout.errors:
        covariance, covariance_note = np.diag(np.sum(errors**2, axis=0)), "diagonal"
    else:
        raise InputError(
            f"{table.path} has no column with a known name for errors. "
            "State `columns: {errors: [...]}`, or give a `covariance`."
        )
    unused = set(range(table.width)) - {layout.z, layout.k, layout.p1d, *layout.errors}
    notes = (
        f"{table.path.name}:",
        f"  z: {z_note}",
        f"  k: {_describe(table, layout.k)}, as {scale} in {units}",
        f"  power: {_describe(table, layout.p1d)}, as {quantity}",
        f"  errors: {_describe(table, *layout.errors)}",
        f"  covariance: {covariance_note}",
        f"  unused: {_describe(table, *sorted(unused))}",
    )
    covariance = covariance * np.outer(to_km_s, to_km_s)
    return FluxData(str(table.path), z, k, power * to_km_s, covariance, notes=notes)


def _name(table: Table, index: int) -> str:
    return table.names[index] if table.names else ""


def _describe(table: Table, *indices: int) -> str:
    described = (
        f"column {i + 1}" + (f" {table.names[i]!r}" if table.names else "") for i in indices
    )
    return " and ".join(described) or "none"


def _redshifts(table: Table, layout: Layout, settings: TableSettings) -> tuple[Floats, str]:
    if layout.z is not None:
        if settings.redshift is not None:
            raise InputError(f"{table.path} has a column of z, so do not state `redshift`.")
        z = np.array(table.column(layout.z))
        if z.max() > _HIGHEST_Z:
            raise InputError(
                f"{table.path}: {_describe(table, layout.z)} reaches {z.max():g}, which is no "
                "redshift of the forest. State `columns`."
            )
        return z, _describe(table, layout.z)
    if settings.redshift is not None:
        return np.full(len(table.rows), settings.redshift), f"{settings.redshift:g}, as stated"
    text = table.notes.casefold()
    found = set(map(float, _MEAN_REDSHIFT.findall(text) or _REDSHIFT.findall(text)))
    if len(found) != 1:
        raise InputError(
            f"{table.path} has no column of z, and no single 'z = ...' in its title or notes. "
            "State `redshift`, or `columns: {z: ...}`."
        )
    (redshift,) = found
    return np.full(len(table.rows), redshift), f"{redshift:g}, from the text around the table"


def _wavenumbers(table: Table, layout: Layout, settings: TableSettings) -> tuple[Floats, str]:
    k = np.array(table.column(layout.k))
    scale = settings.k_scale or logarithm(_name(table, layout.k)) or "linear"
    with np.errstate(over="ignore"):
        k = k if scale == "linear" else 10**k if scale == "log10" else np.exp(k)
    for row in np.flatnonzero(~((k > 0) & np.isfinite(k)))[:1]:
        raise InputError(
            f"{table.path}, line {table.line_numbers[row]} has k = {k[row]:g}. "
            "Correct it, or state `k_scale`: linear, log10 or ln."
        )
    return k, "k" if scale == "linear" else f"{scale} k"


def _units(table: Table, layout: Layout, settings: TableSettings, k: Floats) -> str:
    """The unit of k. Without one, s/km is taken only where the values allow nothing else."""
    if settings.k_units:
        return settings.k_units
    names = [_name(table, index) for index in (layout.k, layout.p1d, *layout.errors)]
    named = {length_unit(name) for name in names} - {None}
    if len(named) > 1:
        raise InputError(
            f"{table.path} mixes units in {', '.join(names)}. P and its errors must be in the "
            "inverse of k's unit; if they are, state `k_units`."
        )
    units = next(iter(named), None) or "s/km"
    if units == "s/km" and k.max() > _HIGHEST_K:
        raise InputError(
            f"{table.path} has k up to {k.max():g}, which is too high for s/km. "
            "State `k_units` (s/km, h/Mpc or 1/Mpc), or check `columns` and `k_scale`."
        )
    if not named and re.search(r"\bk\b[^\n,;]{0,12}mpc", table.notes.casefold()):
        raise InputError(f"{table.path} speaks of k in Mpc. State `k_units`: s/km, h/Mpc or 1/Mpc.")
    return units


def _km_s_per_unit(table: Table, settings: TableSettings, units: str, z: Floats) -> Floats:
    if units == "s/km":
        if settings.omega_m or settings.h:
            raise InputError(
                f"{table.path} is read with k in s/km, which needs no `omega_m` or `h`. "
                "Remove them, or state `k_units`."
            )
        return np.ones_like(z)
    h = 1.0 if units == "h/Mpc" else settings.h
    if settings.omega_m is None or h is None:
        keys = "`omega_m`" if units == "h/Mpc" else "`omega_m` and `h`"
        raise InputError(f"{table.path} has k in {units}. State the {keys} that it assumed.")
    return km_s_per_mpc_h(z, settings.omega_m) * h


def _quantity(table: Table, layout: Layout, k: Floats, power: Floats) -> str:
    name = _name(table, layout.p1d)
    if is_dimensionless(name):
        return "kP/pi"
    if np.median(power) <= 0:
        raise InputError(
            f"{table.path}: most of {_describe(table, layout.p1d)} is not above zero. "
            "Give the power itself, not its logarithm."
        )
    too_small = k.min() < _LARGE_SCALE_K and power.max() < 1
    if not length_unit(name) and too_small:
        raise InputError(
            f"{table.path}: power of at most {power.max():g}, with no unit in the header, "
            "could be P or kP/pi. State `quantity`: P or kP/pi."
        )
    return "P"


def _errors(table: Table, layout: Layout) -> Floats:
    """errors[column, row], in the unit of the power's column."""
    errors = np.array([table.column(index) for index in layout.errors])
    if not layout.errors:
        return errors
    for row in np.flatnonzero((errors < 0).any(axis=0) | ~errors.any(axis=0))[:1]:
        raise InputError(
            f"{table.path}, line {table.line_numbers[row]} has an error of "
            f"{errors[:, row].min():g}. Errors must be above zero."
        )
    return errors
