"""A user's template in k and z, at the points of a data set."""

from pathlib import Path

import numpy as np

from ...common.arrays import Floats
from ...common.errors import InputError
from ...common.tables import read_table
from .columns import columns_named, length_unit

#: A point may pass the template's last k or z by this fraction, as rounding makes it.
_ROUNDING = 1e-3


def template_at(path: Path, z: Floats, k: Floats) -> Floats:
    """Interpolate linearly in log k and in z, and never extrapolate.

    A table of two columns, k and the template, holds at every redshift.
    """
    *redshifts, wavenumbers, values = _read(path)
    if not redshifts:
        return _along_k(path, wavenumbers, values, k)
    nodes = np.unique(redshifts[0])
    _require_within(path, "z", nodes, z)
    result = np.zeros_like(k)
    for node in nodes:
        weight = np.interp(z, nodes, nodes == node)
        rows, near = redshifts[0] == node, weight > 0
        result[near] += weight[near] * _along_k(path, wavenumbers[rows], values[rows], k[near])
    return result


def _read(path: Path) -> list[Floats]:
    """z if there is one, k and the template: by their names, or else in that order."""
    table = read_table(path)
    roles = ("z", "k")[3 - table.width :]
    order = [index for role in roles for index in columns_named(table, role)]
    order = order or list(range(len(roles)))
    lacks_values = table.width == 2 and columns_named(table, "z")
    if table.width in (2, 3) and len(order) == len(roles) and not lacks_values:
        order += [index for index in range(table.width) if index not in order]
        columns = [np.array(table.column(index)) for index in order]
        unit = length_unit(table.names[order[-2]]) if table.names else None
        if unit in (None, "s/km") and (columns[-2] > 0).all():
            return columns
    raise InputError(f"{path} must hold z, k in s/km and the template, or only the last two.")


def _along_k(path: Path, known: Floats, values: Floats, k: Floats) -> Floats:
    order = known.argsort()
    if not np.diff(known[order]).all():
        raise InputError(f"{path} gives one k twice at the same redshift. Remove one.")
    _require_within(path, "k", known, k)
    return np.asarray(np.interp(np.log(k), np.log(known[order]), values[order]))


def _require_within(path: Path, name: str, known: Floats, wanted: Floats) -> None:
    low, high = known.min(), known.max()
    for value in wanted[(wanted < low * (1 - _ROUNDING)) | (wanted > high * (1 + _ROUNDING))][:1]:
        raise InputError(
            f"{path} covers {name} from {low:g} to {high:g}, but the data have {name} = {value:g}. "
            "Extend the template, or cut the data."
        )
