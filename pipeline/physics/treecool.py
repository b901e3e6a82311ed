"""Tables of photoionization and photoheating rates, in Gadget's TREECOOL format."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from ..common.arrays import Floats
from ..common.errors import InputError
from ..common.tables import read_table

_LOG_OF_ZERO = -9000.0


@dataclass(frozen=True, eq=False)
class UVTable:
    """`rates[z]` holds photoionization (1/s), then heating (erg/s), of HI, HeI and HeII."""

    z: Floats
    rates: Floats

    def at(self, z: ArrayLike) -> Floats:
        """The six rates along a last axis, as MP-Gadget interpolates them.

        That is a power law in 1 + z between rows, zero beside a row of zero and above the last
        row, and the first row's rates below it.
        """
        with np.errstate(divide="ignore"):
            logs = np.maximum(np.log10(self.rates), _LOG_OF_ZERO)
        wanted, known = np.log1p(z), np.log1p(self.z)
        columns = [np.interp(wanted, known, column, right=_LOG_OF_ZERO) for column in logs.T]
        return np.asarray(10 ** np.stack(columns, axis=-1))

    def text(self) -> str:
        rows = np.column_stack([np.log10(1 + self.z), self.rates])
        return "".join(" ".join(f"{value:.8e}" for value in row) + "\n" for row in rows)


def read_treecool(path: Path) -> UVTable:
    """Read log10(1 + z) and six rates. Rows of zeros, with which some tables end, are no data."""
    rows = read_table(path).array(columns=7)
    rows = np.unique(rows[rows.any(axis=1)], axis=0)
    if len(rows) < 3 or (rows < 0).any() or (np.diff(rows[:, 0]) == 0).any() or rows[-1, 0] > 4:
        raise InputError(
            f"{path} is not a TREECOOL table. It needs at least three rows, each with its own "
            "log10(1 + z) and six rates that are not negative."
        )
    return UVTable(10 ** rows[:, 0] - 1, rows[:, 1:])
