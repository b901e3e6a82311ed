"""The `Name = value` parameter files of MP-GenIC and MP-Gadget."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ..common.errors import InputError
from ..common.files import read_text
from ..common.limits import SETTINGS_BYTES

GENIC = "genic.param"
GADGET = "gadget.param"
POWER = "linear_power.txt"
TRANSFER = "linear_transfer.txt"
TREECOOL = "TREECOOL"


@dataclass(frozen=True)
class ParamFile:
    """The values of one file, as text. MP-Gadget ignores the letter case of names, as this does."""

    path: Path
    values: Mapping[str, str]

    def text(self, name: str, default: str | None = None) -> str:
        for own, value in reversed(list(self.values.items())):
            if own.casefold() == name.casefold():
                return value
        if default is None:
            raise InputError(f"{self.path} does not set {name}. Add it.")
        return default

    def numbers(self, name: str, default: float | None = None) -> list[float]:
        text = self.text(name, None if default is None else repr(default))
        try:
            return [float(part) for part in text.strip('"').split(",")]
        except ValueError:
            raise InputError(f"{self.path}: {name} is {text!r}, but must be a number.") from None

    def number(self, name: str, default: float | None = None) -> float:
        return self.numbers(name, default)[0]

    def file(self, name: str) -> Path:
        """A path setting. Runs start in the folder of their parameter files."""
        return self.path.parent / self.text(name)


def read_params(path: Path) -> ParamFile:
    values = {}
    for number, line in enumerate(read_text(path, most_bytes=SETTINGS_BYTES).splitlines(), start=1):
        content = re.split("[#%]", line)[0].strip()
        if setting := re.fullmatch(r"(\w+)[\s=]+([^\s=].*)", content):
            values[setting[1]] = setting[2]
        elif content:
            raise InputError(f"{path}, line {number}: {content!r} is not 'Name = value'.")
    return ParamFile(path, values)


def output_times(gadget: ParamFile) -> list[float]:
    """The scale factors of a run's snapshots: those listed within it, and its end."""
    end = gadget.number("TimeMax", 1)
    return [*sorted({a for a in gadget.numbers("OutputList") if a < end * (1 - 1e-9)}), end]


def params_text(values: Mapping[str, object], overrides: Mapping[str, object] = {}) -> str:
    replaced = {name.casefold() for name in overrides}
    kept = {name: value for name, value in values.items() if name.casefold() not in replaced}
    return "".join(
        f"{name} = {int(value) if isinstance(value, bool) else value}\n"
        for name, value in {**kept, **overrides}.items()
    )
