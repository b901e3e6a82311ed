"""The halo catalogue that either engine writes after a snapshot."""

import uuid
from pathlib import Path
from typing import Any

from ..common.errors import InputError
from .snapshot_files import BigFiles

_GROUPS: Any = "FOFGroups"
_BLOCKS = ("Mass", "MassCenterPosition", "MassCenterVelocity")


def halos_of(snapshot: Path) -> Path:
    return snapshot.with_name(snapshot.name.replace("PART_", "PIG_"))


def needs_halos(snapshot: Path) -> bool:
    """Whether its catalogue is missing or damaged. A damaged one is moved out of the way."""
    if not (path := halos_of(snapshot)).exists():
        return True
    try:
        files = BigFiles(path)
        count = files.attributes["NumFOFGroupsTotal"]
        if all(files.length(_GROUPS, block) == count for block in _BLOCKS):
            return False
    except (InputError, KeyError):
        pass
    path.rename(path.with_name(f"damaged-{path.name}-{uuid.uuid4().hex[:6]}"))
    return True
