"""The most that readers take: far above real use, and checked before anything is read."""

from pathlib import Path

from .errors import InputError

#: Sizes in bytes. Settings are YAML or parameter files, and an array is whatever is read whole.
SETTINGS_BYTES = 10**7
RECORD_BYTES = 10**8
TABLE_BYTES = 5 * 10**8
ARRAY_BYTES = 64 * 10**9

YAML_DEPTH = 50
#: With every alias written out, since a few nested ones can stand for billions.
YAML_VALUES = 400_000
PARTICLES = 10**13


def require_at_most(most_bytes: int, size: int, what: Path | str) -> None:
    if size > most_bytes:
        raise InputError(
            f"{what} takes {size / 1e6:,.0f} MB, and darkforest reads at most "
            f"{most_bytes / 1e6:,.0f} MB of its kind. Check that it is the right file, and whole."
        )
