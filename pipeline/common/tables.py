"""The one reader of text tables. It finds the delimiter, the title, the header and the notes."""

import csv
import math
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError
from .files import read_text

if TYPE_CHECKING:
    from .arrays import Floats

_DELIMITERS = ("\t", ";", "|", ",", " ")
_COMMENT = "#"


@dataclass(frozen=True)
class Table:
    """Rows of cells, with the header's names (if it has any) and the text around them."""

    path: Path
    names: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    line_numbers: tuple[int, ...]
    notes: str

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def column(self, which: str | int) -> list[float]:
        """The finite numbers of a column, chosen by position or by name in any letter case."""
        index = which if isinstance(which, int) else self._index(which)
        values = []
        for line, row in zip(self.line_numbers, self.rows, strict=True):
            value = _number(row[index])
            if value is None or not math.isfinite(value):
                cure = "Write decimals with a point." if "," in row[index] else "Correct it."
                raise InputError(
                    f"{self.path}, line {line}, column {index + 1}: "
                    f"{row[index]!r} is not a finite number. {cure}"
                )
            values.append(value)
        return values

    def array(self, *, columns: int | None = None) -> "Floats":
        """The whole table as numbers, which must have so many columns if `columns` is given."""
        import numpy as np

        if columns not in (None, self.width):
            raise InputError(f"{self.path} has {self.width} columns, but needs {columns}.")
        return np.column_stack([self.column(index) for index in range(self.width)])

    def _index(self, name: str) -> int:
        found = [i for i, own in enumerate(self.names) if own == name] or [
            i for i, own in enumerate(self.names) if own.casefold() == name.casefold()
        ]
        if len(found) != 1:
            problem = "more than one column" if found else "no column"
            has = ", ".join(self.names) or "missing"
            raise InputError(f"{self.path} has {problem} named {name!r}; its header is {has}.")
        return found[0]


def read_table(path: Path) -> Table:
    """Read the block of numeric rows in a file, whatever lies above and below it.

    No row is passed over: a line within the block that does not fit is an error.
    """
    lines = [
        (number, line)
        for number, line in enumerate(read_text(path).splitlines(), start=1)
        if line.strip("".join(_DELIMITERS) + '"')
    ]
    content = [(number, line) for number, line in lines if not line.lstrip().startswith(_COMMENT)]
    delimiter = _delimiter([line for _, line in content[:200]])
    split = [(number, _cells(line, delimiter)) for number, line in content]
    numeric = [index for index, (_, cells) in enumerate(split) if _is_data(cells)]
    if not numeric:
        raise InputError(f"{path} holds no rows of numbers. Decimals need a point, not a comma.")
    block = split[numeric[0] : numeric[-1] + 1]
    width = Counter(len(cells) for _, cells in block).most_common(1)[0][0]
    for number, cells in block:
        if len(cells) != width:
            raise InputError(
                f"{path}, line {number} has {len(cells)} cells where the other rows have "
                f"{width}. Complete it, or start it with {_COMMENT}."
            )
    numbers = tuple(number for number, _ in block)
    above = (line.lstrip().lstrip(_COMMENT) for number, line in lines[::-1] if number < numbers[0])
    headers = (cells for line in above for cells in [_cells(line, delimiter)])
    names = next((cells for cells in headers if len(cells) == width and not _is_data(cells)), ())
    notes = "\n".join(line for number, line in lines if not numbers[0] <= number <= numbers[-1])
    return Table(path, names, tuple(cells for _, cells in block), numbers, notes)


def _delimiter(lines: list[str]) -> str:
    """The delimiter that yields the most numbers; a comma within 1,5;2,5 is not one."""

    def numbers_found(delimiter: str) -> int:
        rows = (_cells(line, delimiter) for line in lines)
        return sum(_looks_numeric(cell) for cells in rows if _is_data(cells) for cell in cells)

    return max(_DELIMITERS, key=numbers_found)


def _cells(line: str, delimiter: str) -> tuple[str, ...]:
    if delimiter == " ":
        line = " ".join(line.split())
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    cells = [cell.strip() for cell in row]
    if delimiter == "|" and cells and not cells[0]:
        del cells[0]
    for index, cell in enumerate(cells):
        if index and cell.startswith(_COMMENT):
            del cells[index:]
            break
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)


def _is_data(cells: tuple[str, ...]) -> bool:
    """Whether numbers make up most of a row, or lead one that is half numbers."""
    surplus = 2 * sum(map(_looks_numeric, cells)) - len(cells)
    return surplus > 0 or (surplus == 0 and bool(cells) and _looks_numeric(cells[0]))


def _looks_numeric(cell: str) -> bool:
    return _number(cell.replace(",", ".", 1)) is not None


def _number(cell: str) -> float | None:
    cell = re.sub(r"(?<=[\d.])[dD](?=[-+]?\d)", "e", cell.replace("\N{MINUS SIGN}", "-"))
    try:
        return None if "_" in cell else float(cell)
    except ValueError:
        return None
