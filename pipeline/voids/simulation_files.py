"""Tracers as simulations write them: snapshots, MP-Gadget's halos and Quijote's."""

import logging
import re
import struct
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..common.arrays import Floats, Ints
from ..common.errors import InputError
from ..simulation.snapshot import DARK_MATTER, Snapshot
from ..simulation.snapshot_files import BigFiles, damaged, open_files
from .settings import SourceSettings
from .source import Quantity, Source

log = logging.getLogger(__name__)

#: From Gadget's kpc/h, km/s and 1e10 Msun/h.
_SCALES = {"position": 1e-3, "velocity": 1.0, "mass": 1e10}
_ROWS_AT_ONCE = 2**20

_GROUPS: Any = "FOFGroups"
_GROUP_BLOCKS = {"position": "MassCenterPosition", "velocity": "MassCenterVelocity", "mass": "Mass"}

_QUIJOTE_NAME = re.compile(r"group_tab_(\d+)\.\d+")
_QUIJOTE_REDSHIFTS = {0: 3.0, 1: 2.0, 2: 1.0, 3: 0.5, 4: 0.0}
#: Halos in this piece and in all, particles in this piece and in all, and pieces.
_QUIJOTE_HEADER = struct.Struct("<iiiQI")
#: Blocks of 4-byte words follow it. Where ours start, and their widths, in words per halo.
_QUIJOTE_BLOCKS = {"mass": (2, ()), "position": (3, (3,)), "velocity": (6, (3,))}
_QUIJOTE_WORDS = 21


def open_simulation(path: Path, stated: SourceSettings) -> Source | None:
    """None for a plain array or table."""
    pieces = sorted(path.glob("group_tab_*.0")) if path.is_dir() else [path]
    if len(pieces) == 1 and (name := _QUIJOTE_NAME.fullmatch(pieces[0].name)):
        source = _quijote(pieces[0], int(name[1]), stated.redshift)
    elif path.is_dir() and not (path / "Header").is_dir() and not any(path.glob("*.h*5")):
        raise InputError(
            f"{path} is not a folder of tracers. Name one such as output/PIG_002, "
            "output/PART_002 or Quijote's groups_004."
        )
    elif path.is_dir() or (not stated.position and _is_gadget(path)):
        source = _gadget(path)
    else:
        return None
    for option in ("position", "velocity", "mass", "units"):
        if getattr(stated, option):
            raise InputError(f"{path} has a fixed layout and units. Leave --{option} out.")
    return source


def _is_gadget(path: Path) -> bool:
    try:
        with h5py.File(path, "r", locking=False) as file:
            return "Header" in file and any(name.startswith("PartType") for name in file)
    except OSError:
        return False


class _HaloCatalogue(Snapshot):
    """A PIG folder, whose header is a snapshot's but for the counts."""

    def __init__(self, path: Path, files: BigFiles) -> None:
        files.attributes["TotNumPart"] = files.attributes.get("NumPartInGroupTotal", 0)
        super().__init__(path, files)
        self.count = int(self._number("NumFOFGroupsTotal"))

    def halos(self, quantity: Quantity, rows: Ints) -> Floats:
        block = _GROUP_BLOCKS[quantity]
        if (length := self._files.length(_GROUPS, block)) != self.count:
            raise damaged(self.path, f"{_GROUPS}/{block} has {length} of {self.count} halos")
        values = self._files.read(_GROUPS, block, 0, length)[rows].astype(float)
        return np.asarray(values * (self._factors[quantity.title()] * _SCALES[quantity]))


def _gadget(path: Path) -> Source:
    files = open_files(path)
    if isinstance(files, BigFiles) and "NumFOFGroupsTotal" in files.attributes:
        catalogue = _HaloCatalogue(path, files)
        return Source(catalogue.count, catalogue.halos, "halos", *_background(catalogue))
    snapshot = Snapshot(path, files)
    count = snapshot.header.counts[DARK_MATTER]

    def read(quantity: Quantity, rows: Ints) -> Floats:
        """In parts, so that a subsample of a large snapshot takes little memory."""
        parts = []
        for start in range(0, count, _ROWS_AT_ONCE):
            part = snapshot.read(DARK_MATTER, quantity.title(), start, start + _ROWS_AT_ONCE)
            first, last = np.searchsorted(rows, [start, start + _ROWS_AT_ONCE])
            parts.append(part[rows[first:last] - start])
        return np.concatenate(parts, dtype=float) * _SCALES[quantity]

    return Source(count, read, "particles", *_background(snapshot))


def _background(snapshot: Snapshot) -> tuple[float, float, float]:
    header = snapshot.header
    z = max(0.0, round(header.z, 6))
    return header.box_kpc_h * _SCALES["position"], z, header.cosmology.omega_m


def _quijote(piece: Path, number: int, redshift: float | None) -> Source:
    """Gadget-3's friends-of-friends tables. They store a times the peculiar velocity."""
    if redshift is None and (redshift := _QUIJOTE_REDSHIFTS.get(number)) is not None:
        log.info(
            "Taking z = %g, as for Quijote's output %d. --redshift sets another.", redshift, number
        )
    _, total, pieces = _quijote_header(piece)
    files = (piece.with_suffix(f".{index}") for index in range(pieces))
    counts = {file: _quijote_header(file)[0] for file in files}
    if sum(counts.values()) != total:
        raise InputError(
            f"The pieces of {piece.with_suffix('')} hold {sum(counts.values())} halos, but its "
            f"header says {total}. Copy them all again."
        )

    def read(quantity: Quantity, rows: Ints) -> Floats:
        start, shape = _QUIJOTE_BLOCKS[quantity]
        parts = [
            np.fromfile(
                file, np.dtype(("<f4", shape)), n, offset=_QUIJOTE_HEADER.size + 4 * start * n
            )
            for file, n in counts.items()
        ]
        scale = 1 + (redshift or 0) if quantity == "velocity" else _SCALES[quantity]
        return np.concatenate(parts, dtype=float)[rows] * scale

    return Source(total, read, "halos", redshift=redshift)


def _quijote_header(file: Path) -> tuple[int, int, int]:
    """Halos here, halos in all, and pieces. A run with gas adds one word for each halo."""
    if not file.exists():
        raise InputError(f"{file} is missing. Copy every piece of the halo catalogue.")
    with file.open("rb") as stream:
        header = stream.read(_QUIJOTE_HEADER.size).ljust(_QUIJOTE_HEADER.size, b"\0")
    count, total, _, _, pieces = _QUIJOTE_HEADER.unpack(header)
    words = (file.stat().st_size - _QUIJOTE_HEADER.size) / 4
    if words not in (count * _QUIJOTE_WORDS, count * (_QUIJOTE_WORDS + 1)):
        raise InputError(
            f"{file} is cut short, or is not a halo catalogue of Quijote's kind. Copy it again."
        )
    return count, total, pieces
