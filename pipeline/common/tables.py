"""The one reader of text tables. It finds the delimiter, the title, the header and the notes."""

import csv
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .errors import InputError
from .files import read_text
from .limits import ARRAY_BYTES

if TYPE_CHECKING:
    from .arrays import Floats

Cells = tuple[str, ...]
RowTest = Callable[[Cells], bool]

_DELIMITERS = ("\t", ";", "|", ",", " ")
#: How much of each end of a long file shows its layout, and how much NumPy reads at once.
_END_CHARACTERS, _STRETCH_CHARACTERS = (2**12, 2**17), 2**20
#: What starts a comment. A spreadsheet's #N/A or #DIV/0! is a broken cell instead.
_COMMENT = re.compile(r"#(?!N/A|DIV/0!|(?:VALUE|REF|NUM|NULL)!|NAME\?)")
#: A line of delimiters alone, or a rule drawn across the table.
_BLANK = re.compile(r'[\s;|,"]*|[\s;|,"+:#]*[-=_]{3}[-=_\s;|,"+:]*')
_BRACKETED = r"\[[^\]]*\]|\([^)]*\)"
#: A word, with the units in brackets that follow it.
_NAME = re.compile(rf"(?:{_BRACKETED}|\S)+(?:\s+(?=[\[(])(?:{_BRACKETED}|\S)+)*")
#: How a title, a note or a header begins, unlike a row whose first number is missing.
_WORDS = re.compile(r"(?!(?:n/?a|nan|inf|null|none|missing)$)[^\W\d][^\d]*", re.IGNORECASE)
_UNIT = re.compile(r"[\[(].*|-*|(?:1|h|s|km|[kMG]pc|Msun)(?:[/ ^].*)?|K|eV.*")


@dataclass(frozen=True)
class Table:
    """Rows of cells, with the header's names (if it has any) and the text around them."""

    path: Path
    names: Cells
    rows: tuple[Cells, ...]
    line_numbers: tuple[int, ...]
    notes: str
    delimiter: str

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def column(self, which: str | int) -> list[float]:
        """The finite numbers of a column, chosen by index or by name in any letter case."""
        index = which if isinstance(which, int) else self._index(which)
        values = []
        for line, row in zip(self.line_numbers, self.rows, strict=True):
            value = _number(row[index])
            if value is None or not math.isfinite(value):
                commas = "Write decimals with a point, and no commas."
                cure = commas if "," in row[index] else "Correct it."
                raise InputError(
                    f"{self.path}, line {line}, column {index + 1}: "
                    f"{row[index]!r} is not a finite number. {cure}"
                )
            values.append(value)
        return values

    def text(self, name: str) -> list[str]:
        """The cells of a column as they were written."""
        index = self._index(name)
        return [row[index] for row in self.rows]

    def array(self, *, columns: int | None = None) -> "Floats":
        """The whole table as numbers, which must have so many columns if `columns` is given."""
        import numpy as np

        if columns not in (None, self.width):
            raise InputError(f"{self.path} has {self.width} columns, but needs {columns}.")
        return np.column_stack([self.column(index) for index in range(self.width)])

    def place(self, stated: str | int) -> int:
        """The index of a column as a user states it: by name, or counted from 1."""
        if isinstance(stated, str) and not stated.isdecimal():
            return self._index(stated)
        if not 1 <= int(stated) <= self.width:
            raise InputError(f"{self.path} has no column {stated}. Count from 1 to {self.width}.")
        return int(stated) - 1

    def _index(self, name: str) -> int:
        found = [i for i, own in enumerate(self.names) if own == name]
        found = found or [
            i for i, own in enumerate(self.names) if plain_name(own) == plain_name(name)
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
    return _table(path, enumerate(read_text(path).splitlines(), start=1))


def read_columns(path: Path, choose: Callable[[Table], list[int]]) -> "Floats":
    """The numbers that `read_table` gives in some columns, quickly enough for millions of rows.

    The layout is found from the two ends of the file, and `choose` sees a table of those. NumPy
    reads what lies between; a stretch that it cannot read is judged together with the ends.
    """
    import numpy as np

    def numbers(table: Table) -> "Floats":
        return np.column_stack([table.column(index) for index in choose(table)])

    text = read_text(path, most_bytes=ARRAY_BYTES)
    for size in _END_CHARACTERS:
        start, stop = text.find("\n", size) + 1, text.rfind("\n", 0, -size) + 1
        head = list(enumerate(text[:start].splitlines(), start=1))
        tail = list(enumerate(text[stop:].splitlines(), start=text.count("\n", 0, stop) + 1))
        with suppress(InputError):
            if 0 < start < stop:
                ends = _table(path, head + tail)
                if ends.line_numbers[0] <= len(head) < ends.line_numbers[-1]:
                    break
    else:
        return numbers(_table(path, enumerate(text.splitlines(), start=1)))
    outer, rows_above = numbers(ends), sum(line <= len(head) for line in ends.line_numbers)
    parts, line, chosen = [outer[:rows_above]], len(head) + 1, choose(ends)
    while start < stop:
        end = text.find("\n", min(start + _STRETCH_CHARACTERS, stop - 1)) + 1
        lines = text[start:end].splitlines()
        part = _plain_rows(lines, head[ends.line_numbers[0] - 1][1], ends, chosen)
        if part is None:
            table = _table(path, [*head, *enumerate(lines, start=line), *tail])
            if table.width != ends.width:  # a column that is empty at both ends is not so here
                return numbers(read_table(path))
            part = numbers(table)[rows_above : rows_above - len(outer)]
        parts.append(part)
        start, line = end, line + len(lines)
    return np.concatenate([*parts, outer[rows_above:]])


def _plain_rows(lines: list[str], like: str, ends: Table, chosen: list[int]) -> "Floats | None":
    """None unless each line is as wide as `like`, the first row, and finite where chosen."""
    import numpy as np

    separator = None if ends.delimiter == " " else ends.delimiter
    cells = tuple(cell.strip() for cell in like.split(separator))
    if cells[_indent(cells) :][: ends.width] != ends.rows[0] or any(
        '"' in line or "#" in line for line in lines
    ):
        return None
    places = [_indent(cells) + index for index in chosen]
    kinds = [(f"{place}", float if place in places else "U1") for place in range(len(cells))]
    try:
        with warnings.catch_warnings(action="ignore"):  # of lines that are all blank
            rows = np.loadtxt(lines, kinds, comments=None, delimiter=separator, ndmin=1)
        values = np.column_stack([rows[f"{place}"] for place in places])
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


def _table(path: Path, numbered: Iterable[tuple[int, str]]) -> Table:
    lines = [(number, line) for number, line in numbered if not _BLANK.fullmatch(line)]
    content = [(number, line) for number, line in lines if not _COMMENT.match(line.lstrip())]
    try:
        delimiter, is_row = _form([line for _, line in content[:100] + content[100:][-20:]])
        split = [(number, _cells(line, delimiter)) for number, line in content]
        block = _block(path, split, is_row)
        numbers = tuple(number for number, _ in block)
        indent = min(_indent(cells) for _, cells in block)
        rows = tuple(cells[indent:] for _, cells in block)
        above = [line for number, line in lines if number < numbers[0]]
        names = _header(above, delimiter, len(rows[0]))
        if not names and delimiter != " ":  # it may name empty columns at either end
            last = indent + len(rows[0])
            stored = dict(content)[numbers[0]].count(delimiter) + 1
            named = [len(cells) for line in above for cells in _readings(line, delimiter)]
            widths = range(last, min(stored, max(named, default=0)) + 1)
            names = max((_header(above, delimiter, n)[indent:last] for n in widths), default=())
    except csv.Error as error:
        raise InputError(f"{path} is not a text table ({error}). Check the path.") from None
    below = [line for number, line in lines if number > numbers[-1]]
    return Table(path, names, rows, numbers, "\n".join(above + below), delimiter)


def plain_name(name: str) -> str:
    """A name without its case, its unit, or the difference between a space and an underscore."""
    return re.sub(r"[\s_-]+", "_", re.sub(r"\s+[\[(].*|\[.*", "", name)).casefold()


def _form(lines: list[str]) -> tuple[str, RowTest]:
    """The delimiter that yields the most numbers (a comma within 1,5;2,5 is not one), and what
    marks a row: being mostly numbers or, in a table that is mostly text, holding one."""

    def numbers_found(form: tuple[str, RowTest]) -> int:
        rows = (_cells(line, form[0]) for line in lines)
        return sum(_looks_numeric(cell) for cells in rows if form[1](cells) for cell in cells)

    numeric = max(((delimiter, _is_data) for delimiter in _DELIMITERS), key=numbers_found)
    if numbers_found(numeric):
        return numeric
    return max(((delimiter, _has_number) for delimiter in _DELIMITERS), key=numbers_found)


def _block(path: Path, split: list[tuple[int, Cells]], is_row: RowTest) -> list[tuple[int, Cells]]:
    """The rows from the first that is data to the last, all of one width."""
    numeric = [index for index, (_, cells) in enumerate(split) if is_row(cells)]
    if not numeric:
        raise InputError(f"{path} holds no rows of numbers. Check that it is the whole table.")
    width = Counter(len(split[index][1]) for index in numeric).most_common(1)[0][0]
    first, last = numeric[0], numeric[-1]
    label = split[last][1][0]
    labelled = bool(label) and not _looks_numeric(label)

    def is_damaged_row(index: int) -> bool:
        """A row with gaps or words at either end must not pass for a title or a note."""
        cells = split[index][1] if 0 <= index < len(split) else ()
        if len(cells) != width:
            return False
        if labelled:
            return index > last or _has_number(cells)
        return _has_number(cells) and not _WORDS.fullmatch(cells[0])

    while is_damaged_row(first - 1):
        first -= 1
    while is_damaged_row(last + 1):
        last += 1
    for number, cells in split[first : last + 1]:
        if len(cells) != width:
            raise InputError(
                f"{path}, line {number} has {len(cells)} cells where the other rows have "
                f"{width}. Complete it, or start it with #."
            )
    return split[first : last + 1]


def _header(above: list[str], delimiter: str, width: int) -> Cells:
    """The nearest line with a name for each column, joined with a line of units beneath it."""
    units: Cells = ()
    for line in reversed(above):
        for cells in _readings(line.lstrip(" ").lstrip("#%!"), delimiter):
            cells = cells[min(_indent(cells), max(len(cells) - width, 0)) :]
            if len(cells) != width or _is_data(cells):
                continue
            # A dash stands for no unit, and is nobody's name for a column.
            if not units and ("-" in cells or all(map(_UNIT.fullmatch, cells))):
                units = tuple(cell.strip("[]()-") for cell in cells)
                break
            pairs = zip(cells, units or [""] * width, strict=True)
            return tuple(f"{name} [{unit}]" if unit else name for name, unit in pairs)
    return ()


def _readings(line: str, delimiter: str) -> Iterator[Cells]:
    """The ways to split a header, whose names may hold spaces and need not share the delimiter."""
    if re.match(r"\s*1:\D", line):  # CLASS numbers its columns
        yield tuple(name.strip() for name in re.split(r"(?:^|\s)\d+:", line)[1:])
    for other in (delimiter, *_DELIMITERS):
        if other != " " and other in line:
            yield _cells(line, other)
            return
    yield tuple(re.split(r"\s{2,}", line.strip())) if '"' not in line else ()
    yield tuple(_NAME.findall(line)) if '"' not in line else _cells(line, " ")


def _cells(line: str, delimiter: str) -> Cells:
    if delimiter == " ":
        line = " ".join(line.split())
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    cells = [cell.strip() for cell in row]
    if delimiter == "|" and cells and not cells[0]:
        del cells[0]
    if "#" in line:
        for index, cell in enumerate(cells):
            before, *comment = _COMMENT.split(cell)
            if comment and ((index and not before) or _looks_numeric(before)):
                cells[index:] = [before.strip()]
                break
    while cells and not cells[-1]:
        cells.pop()
    return tuple(cells)


def _indent(cells: Cells) -> int:
    """The number of empty cells that a row starts with."""
    return next((index for index, cell in enumerate(cells) if cell), 0)


def _is_data(cells: Cells) -> bool:
    """Whether numbers make up most of a row, or lead one that is half numbers."""
    surplus = 2 * sum(map(_looks_numeric, cells)) - len(cells)
    return surplus > 0 or (surplus == 0 and bool(cells) and _looks_numeric(cells[0]))


def _has_number(cells: Cells) -> bool:
    return any(map(_looks_numeric, cells))


def _looks_numeric(cell: str) -> bool:
    return _number(cell.replace(",", ".", 1)) is not None


def _number(cell: str) -> float | None:
    """A number, which may have Fortran's D for its exponent or a typeset minus."""
    try:
        plain = cell.replace("\N{MINUS SIGN}", "-").replace("D", "e").replace("d", "e")
        return None if "_" in cell else float(plain)
    except ValueError:
        return None
