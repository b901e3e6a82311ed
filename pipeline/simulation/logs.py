"""Reading the logs of MP-GenIC and MP-Gadget."""

import re
from pathlib import Path

_TAIL_BYTES = 1 << 16
_STEP = re.compile(r"Begin Step \d+, Time: .*?Redshift: ([-+.e\d]+),")
_CLOCK = re.compile(r"^\[ *[\d.]+ *\] *")
# From the most telling to the least: a bad parameter, the code's own error, anyone's error.
_CAUSES = (
    re.compile(r"Parameter `.*` is (unknown|required)|is malformed"),
    re.compile(r"ERROR: Task"),
    re.compile(r"error|killed|signal|not found|denied|no space|not enough|as root", re.IGNORECASE),
)


def tail(log: Path, *, start: int = 0) -> list[str]:
    """The last lines of a log, from no earlier than the byte `start`."""
    try:
        with log.open("rb") as file:
            file.seek(max(start, log.stat().st_size - _TAIL_BYTES))
            return file.read().decode(errors="replace").splitlines()
    except FileNotFoundError:
        return []


def current_redshift(lines: list[str]) -> float | None:
    step = next(filter(None, map(_STEP.search, reversed(lines))), None)
    return float(step[1]) if step else None


def decisive_line(lines: list[str]) -> str:
    """The line that best says why a program failed."""
    lines = [line for line in lines if line.strip("- \t")]
    candidates = (line for cause in _CAUSES for line in lines if cause.search(line))
    return _CLOCK.sub("", next(candidates, lines[-1] if lines else "its log is empty")).strip()
