"""What catalogues must have in common before one network may read them."""

from dataclasses import dataclass
from typing import Any

from ..catalogue import Origin

#: A recorded value under its name, such as `finder.merging_threshold`.
Conditions = dict[str, Any]

_GROUPS = {
    "box_mpc_h": "box size",
    "redshift": "redshift",
    "finder": "finder settings",
    "tracers": "tracer selection",
}
#: What is recorded only where its whole group is.
_WITNESSES = {"box_mpc_h", "redshift", "finder.merging_threshold", "tracers.kind"}


@dataclass(frozen=True)
class Comparison:
    """`different` holds phrases, and `unrecorded` what only one of the two sides records."""

    different: list[str]
    unrecorded: list[str]


def conditions_of(origin: Origin) -> Conditions:
    """The seed of a subsample may vary, and so is left out."""
    found: Conditions = dict(origin.partial)
    if origin.n_tracers is not None:
        found["n_tracers"] = origin.n_tracers
    for name, digits in (("box_mpc_h", 3), ("redshift", 2)):
        if (value := getattr(origin, name)) is not None:
            found[name] = round(float(value), digits) + 0.0
    for group in ("finder", "tracers"):
        if settings := getattr(origin, group):
            found |= {f"{group}.{key}": value for key, value in settings if key != "seed"}
    return found


def compare(own: Conditions, expected: Conditions) -> Comparison:
    """The number of tracers counts only where both state it: a suite of halos has no one number."""
    different = [
        f"{name} is {value}, not {expected[name]}"
        for name, value in own.items()
        if name in expected and value != expected[name]
    ]
    return Comparison(different, _groups(own.keys() ^ expected.keys()))


def unrecorded(conditions: Conditions) -> list[str]:
    return _groups(_WITNESSES - conditions.keys())


def _groups(names: set[str]) -> list[str]:
    present = {name.partition(".")[0] for name in names}
    return [words for group, words in _GROUPS.items() if group in present]
