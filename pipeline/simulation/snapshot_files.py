"""The two layouts of a snapshot on disk, each as stored: bigfile and Gadget-style HDF5."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import chdir, contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ..common.errors import InputError
from ..common.files import replacing

KINDS = 6

Piece = TypeVar("Piece")

#: The type of one row of a bigfile block, and the number of rows in each of its files.
_Layout = tuple[np.dtype[Any], dict[Path, int]]


def damaged(path: Path, fault: str) -> InputError:
    return InputError(
        f"The snapshot {path} is truncated or damaged: {fault}. "
        "Restore it, or delete it and run the simulation again."
    )


@contextmanager
def creating_bigfile(path: Path, attributes: Mapping[str, Any]) -> Iterator[Any]:
    """A new bigfile with this header, which appears at `path` only when whole."""
    import bigfile

    # The library refuses to create a path with a space in it, so it is given only the last name.
    with (
        replacing(path.absolute()) as temporary,
        chdir(temporary.parent),
        bigfile.File(temporary.name, create=True) as file,
    ):
        with file.create("Header") as header:
            for name, value in attributes.items():
                header.attrs[name] = value
        yield file


class BigFiles:
    """A folder with a header and one folder of binary files per block, as MP-Gadget writes."""

    def __init__(self, path: Path) -> None:
        import bigfile

        self.path, self._folder = path, path.absolute()
        self._layouts: dict[tuple[int, str], _Layout] = {}
        try:
            stored = bigfile.File(str(path))["Header"].attrs
            self.attributes: dict[str, Any] = {name: stored[name] for name in stored}
        except bigfile.Error:
            raise damaged(path, "its Header cannot be read") from None

    def peculiar_velocity_factor(self, a: float) -> float:
        return 1.0 if np.any(self.attributes.get("UsePeculiarVelocity", 0)) else 1 / a

    def blocks(self, kind: int) -> list[str]:
        return sorted(block.name for block in self._folder.glob(f"{kind}/*/"))

    def length(self, kind: int, block: str) -> int:
        """The rows of a block, once its files are seen to have the sizes that it declares."""
        row, files = self._layouts[kind, block] = self._layout(kind, block)
        for file, rows in files.items():
            size = file.stat().st_size if file.exists() else 0
            if size < rows * row.itemsize:
                fault = f"{kind}/{block}/{file.name} has {size} of {rows * row.itemsize} bytes"
                raise damaged(self.path, fault)
        return sum(files.values())

    def read(self, kind: int, block: str, start: int, stop: int) -> NDArray[Any]:
        """Rows of a block whose `length` is known, four times faster than the library reads."""
        row, files = self._layouts[kind, block]
        values = np.empty(stop - start, row)
        for file, offset, part in _parts(files.items(), start, values):
            with file.open("rb") as stream:
                stream.seek(offset * row.itemsize)
                if stream.readinto(part.data) != part.nbytes:
                    raise damaged(self.path, f"{kind}/{block}/{file.name} ends early")
        return values

    def _layout(self, kind: int, block: str) -> _Layout:
        folder = self._folder / str(kind) / block
        try:
            index = (folder / "header").read_text(encoding="ascii")
            fields = dict(re.findall(r"^(\w+): *(\S+)", index, re.MULTILINE))
            width = int(fields["NMEMB"])
            row = np.dtype((fields["DTYPE"], (width,) if width > 1 else ()))
            names = (f"{number:06X}" for number in range(int(fields["NFILE"])))
            return row, {folder / name: int(fields[name]) for name in names}
        except (OSError, KeyError, TypeError, ValueError):
            raise damaged(self.path, f"{kind}/{block}/header cannot be read") from None


class HdfFiles:
    """One HDF5 file, or several named STEM.0.hdf5, STEM.1.hdf5 and so on."""

    #: Gadget's names for the blocks that MP-Gadget calls otherwise.
    _NAMES = (
        ("Position", "Coordinates"),
        ("Velocity", "Velocities"),
        ("Mass", "Masses"),
        ("ID", "ParticleIDs"),
        ("NeutralHydrogenFraction", "NeutralHydrogenAbundance"),
    )

    def __init__(self, path: Path) -> None:
        self.path = path
        self._pieces: dict[tuple[int, str], list[tuple[Any, int]]] = {}
        given = self._open(path)
        if "Header" not in given:
            raise InputError(f"{path} has no Header group, so it is not a Gadget snapshot.")
        self.attributes: dict[str, Any] = {}
        for group in ("Units", "Parameters", "Header"):
            self.attributes.update(given[group].attrs if group in given else {})
        self._files = [given]
        pieces = int(np.ravel(self.attributes.get("NumFilesPerSnapshot", 1))[0])
        if pieces > 1:
            stem = re.sub(r"\.\d+$", "", path.stem)
            names = (f"{stem}.{number}{path.suffix}" for number in range(pieces))
            self._files = [self._open(path.with_name(name)) for name in names]
        for file in self._files:
            if np.any(file.get("Header", file).attrs.get("Time") != self.attributes.get("Time")):
                raise damaged(path, f"its piece {Path(file.filename).name} is of another Time")
        if "NumPart_Total" in self.attributes:
            low = np.asarray(self.attributes["NumPart_Total"], np.int64)
            high = np.asarray(self.attributes.get("NumPart_Total_HighWord", 0), np.int64)
            self.attributes["TotNumPart"] = low | high << 32

    def _open(self, path: Path) -> Any:
        import h5py

        if not path.exists():
            raise damaged(self.path, f"its piece {path.name} is missing")
        try:
            return h5py.File(path, "r", locking=False)
        except OSError as error:
            if error.errno:
                raise OSError(error.errno, os.strerror(error.errno), str(path)) from None
            if path == self.path and not h5py.is_hdf5(path):
                raise _no_snapshot(path) from None
            raise damaged(self.path, f"{path.name} does not open as HDF5") from None

    def peculiar_velocity_factor(self, a: float) -> float:
        return 1.0 if np.any(self.attributes.get("UsePeculiarVelocity", 0)) else float(np.sqrt(a))

    def blocks(self, kind: int) -> list[str]:
        ours = {gadget: own for own, gadget in self._NAMES}
        groups = [file.get(f"PartType{kind}", {}) for file in self._files]
        return sorted({ours.get(name, name) for group in groups for name in group})

    def length(self, kind: int, block: str) -> int:
        gadget = dict(self._NAMES).get(block, block)
        groups = [file.get(f"PartType{kind}", {}) for file in self._files]
        found = (group.get(gadget if gadget in group else block) for group in groups)
        pieces = [(dataset, len(dataset)) for dataset in found if dataset is not None]
        self._pieces[kind, block] = pieces
        return sum(rows for _, rows in pieces)

    def read(self, kind: int, block: str, start: int, stop: int) -> NDArray[Any]:
        """Rows of a block whose `length` is known."""
        pieces = self._pieces[kind, block]
        first = pieces[0][0]
        values = np.empty((stop - start, *first.shape[1:]), first.dtype)
        for dataset, offset, part in _parts(pieces, start, values):
            try:
                part[:] = dataset[offset : offset + len(part)]
            except OSError:
                raise damaged(self.path, f"{dataset.name} cannot be read") from None
        return values


def _parts(
    pieces: Iterable[tuple[Piece, int]], start: int, values: NDArray[Any]
) -> Iterator[tuple[Piece, int, NDArray[Any]]]:
    """For rows from `start` of pieces of given lengths: each piece that holds some, the first of
    them in it, and their place in `values`."""
    for piece, rows in pieces:
        part = values[max(-start, 0) : max(rows - start, 0)]
        if len(part):
            yield piece, max(start, 0), part
        start -= rows


def open_files(path: Path) -> BigFiles | HdfFiles:
    """Open a bigfile folder, an HDF5 file, or the folder or common stem of several."""
    if (path / "Header").is_dir():
        return BigFiles(path)
    if path.is_file():
        return HdfFiles(path)
    for suffix in ("hdf5", "h5"):
        named = [path.with_name(f"{path.name}{end}.{suffix}") for end in ("", ".0") if path.name]
        inside = [*path.glob(f"*.0.{suffix}")] or [*path.glob(f"*.{suffix}")]
        found = [file for file in named if file.is_file()] or inside
        if len(found) == 1:
            return HdfFiles(found[0])
    raise _no_snapshot(path)


def _no_snapshot(path: Path) -> InputError:
    problem = "is not a snapshot" if path.exists() else "does not exist"
    return InputError(
        f"{path} {problem}. Name a bigfile folder with a Header, such as output/PART_002, "
        "or an HDF5 file."
    )
