"""Which column of a table holds what, and what its header says about it."""

import re
import unicodedata
from dataclasses import dataclass

from ...common.errors import InputError
from ...common.tables import Table
from .settings import Columns

_UNIT = re.compile(
    r"s/km|skm(-1)?|km-1s|s_?(per_?)?km|km_?/?_?s(-1)?|(h(-1)?[/_]?|1/)?c?mpc(-1|[/_]?h(-1)?)?"
)
_DIMENSIONLESS = r"kp(1d|f|flux)?k?/?pi|deltaf?2f?k?"
_P = rf"p(1d|f|flux|lya)?(k|kz|zk)?|(1d)?(flux)?power(spectrum)?|{_DIMENSIONLESS}"
_CORRECTED = r"rc|corr|corrected"
_ERROR = r"e|d|err|errors?|sig|sigma|std|stddev|unc|uncertainty"


def _error(kind: str) -> str:
    return rf"({_P})?(({_ERROR})({_P})?({kind})|({kind})({_ERROR})?)({_P})?"


#: Patterns for a name, once its unit and punctuation are gone.
_NAMES = {
    "z": r"(mean|bar)?(z|redshift)(mean|bar|bin|eff|c)?",
    "k": r"(log10|log|lg|ln)?(k|wavenumber)(c|bin|mean|eff|par|parallel|cent(er|re))?",
    "p1d": rf"({_P})({_CORRECTED})?",
    "total": _error("tot|total"),
    "plain": rf"({_P})?({_ERROR})({_P})?",
    "stat": _error("stat|statistical"),
    "syst": _error("sys|syst|systematic"),
}


@dataclass(frozen=True)
class Layout:
    """Indices of a table's columns."""

    z: int | None
    k: int
    p1d: int
    errors: tuple[int, ...]


def find_layout(table: Table, stated: Columns) -> Layout:
    """The columns as stated, else as named. Four with no names are z, k, P and its error."""
    found = {role: columns_named(table, role) for role in _NAMES}
    if not any(found.values()) and table.width == 4 and stated == Columns():
        if table.names and not any(map(str.isdecimal, table.names)):
            raise _unclear(table, "k", [])
        return Layout(0, 1, 2, (3,))
    corrected = [i for i in found["p1d"] if re.search(f"({_CORRECTED})$", _bare(table.names[i]))]
    found["p1d"] = corrected or found["p1d"]

    def place(role: str, given: int | str | None) -> int:
        if given is not None:
            return table.place(given)
        if len(found[role]) != 1:
            raise _unclear(table, role, found[role])
        return found[role][0]

    z = place("z", stated.z) if stated.z is not None or found["z"] else None
    k, p1d = place("k", stated.k), place("p1d", stated.p1d)
    errors = _errors(table, found) if stated.errors is None else map(table.place, stated.errors)
    layout = Layout(z, k, p1d, tuple(errors))
    used = [layout.z, layout.k, layout.p1d, *layout.errors]
    if len(set(used)) < len(used):
        raise InputError(f"{table.path}: one column cannot hold two things. Correct `columns`.")
    return layout


def _errors(table: Table, found: dict[str, list[int]]) -> list[int]:
    """A total error if there is one, else the statistical and systematic ones."""
    if len(found["total"]) == 1:
        return found["total"]
    first = found["stat"] + found["plain"]
    if len(first) > 1 or found["total"] or len(found["syst"]) > len(first):
        raise _unclear(table, "errors", found["total"] + first + found["syst"])
    return first + found["syst"]


def columns_named(table: Table, role: str) -> list[int]:
    return [i for i, name in enumerate(table.names) if re.fullmatch(_NAMES[role], _bare(name))]


def _unclear(table: Table, role: str, candidates: list[int]) -> InputError:
    if candidates:
        problem = f"{role} could be " + " or ".join(repr(table.names[i]) for i in candidates)
    elif table.names:
        problem = f"none of {', '.join(table.names)} is a known name for {role}"
    else:
        problem = f"its {table.width} columns have no header"
    return InputError(
        f"{table.path}: {problem}.\nState `columns`, by name or counted from 1, "
        "such as {z: 1, k: 2, p1d: 3, errors: [4, 5]}."
    )


def _squeezed(name: str) -> str:
    """Lower case with no spaces or typesetting: `$\\sigma_{P}$ (km s^-1)` is `sigma_p(kms-1)`."""
    name = unicodedata.normalize("NFKC", name).casefold()
    spelled = {
        "\N{GREEK SMALL LETTER SIGMA}": "sigma",
        "\N{GREEK SMALL LETTER DELTA}": "delta",
        "\N{GREEK SMALL LETTER PI}": "pi",
        "\N{MINUS SIGN}": "-",
    }
    return re.sub(r"\\(math)?rm|[\s$\\{}^*]", "", name.translate(str.maketrans(spelled)))


def _bare(name: str) -> str:
    """A name without its unit and punctuation. An unknown unit or a ratio matches no pattern."""
    return re.sub(r"[^\w%/]|_", "", _UNIT.sub("", _squeezed(name))).rstrip("/")


def length_unit(name: str) -> str | None:
    """The system of units in a column's name, given as the unit of k in that system."""
    unit = _UNIT.search(_squeezed(name))
    if unit is None:
        return None
    if "mpc" not in unit[0]:
        return "s/km"
    return "h/Mpc" if "h" in unit[0] else "1/Mpc"


def logarithm(name: str) -> str | None:
    """Astronomers' log is to base 10."""
    prefix = re.match("log|lg|ln", _bare(name))
    return prefix and ("ln" if prefix[0] == "ln" else "log10")


def is_dimensionless(name: str) -> bool:
    return re.match(_DIMENSIONLESS, _bare(name)) is not None
