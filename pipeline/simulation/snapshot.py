"""The one snapshot reader.

Whatever the files hold, it returns MP-Gadget's default units: comoving kpc/h, 1e10 solar masses/h,
peculiar km/s, and (km/s)^2 for internal energy.
"""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.errors import InputError
from ..common.limits import PARTICLES
from ..physics.background import Cosmology
from ..physics.constants import GRAVITY, KM, MPC
from .snapshot_files import KINDS, BigFiles, HdfFiles, damaged, open_files

GAS, DARK_MATTER = 0, 1

UNIT_LENGTH_CM = 3.085678e21
UNIT_MASS_G = 1.989e43
UNIT_VELOCITY_CM_S = 1e5

#: The critical density today, in the units above.
CRITICAL_DENSITY = (
    3 * (100 * KM / MPC) ** 2 / (8 * math.pi * GRAVITY) * UNIT_LENGTH_CM**3 / UNIT_MASS_G
)

_KERNELS = {1: "cubic", 2: "quintic", 4: "quartic"}

_ROW_SHAPES: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(["Position", "Velocity"], (3,)),
    **dict.fromkeys(["Mass", "Density", "SmoothingLength", "InternalEnergy"], ()),
    **dict.fromkeys(["ElectronAbundance", "NeutralHydrogenFraction"], ()),
}

#: Scale factors that agree this closely are one output; Snapshots.txt keeps six digits.
_TIME_TOLERANCE = 2e-5

_FLATNESS_TOLERANCE = 5e-3


@dataclass(frozen=True)
class Header:
    """`counts` and `masses` have one entry per particle kind; `kernel` is None if not recorded."""

    a: float
    z: float
    box_kpc_h: float
    cosmology: Cosmology
    counts: tuple[int, ...]
    masses: tuple[float, ...]
    code_version: str
    kernel: str | None


class Snapshot:
    """An open snapshot or set of initial conditions. Blocks go by MP-Gadget's names."""

    def __init__(self, path: Path, files: BigFiles | HdfFiles) -> None:
        self.path = path
        self._files = files
        self._whole: set[tuple[int, str]] = set()
        a = self._positive("Time")
        if not math.isclose(a * (1 + (z := self._number("Redshift", 1 / a - 1))), 1, rel_tol=1e-3):
            raise InputError(
                f"The header of {path} has Time = {a:g} and Redshift = {z:g}. "
                "Set Time to the scale factor."
            )
        length = self._positive("UnitLength_in_cm", UNIT_LENGTH_CM) / UNIT_LENGTH_CM
        mass = self._positive("UnitMass_in_g", UNIT_MASS_G) / UNIT_MASS_G
        speed = self._positive("UnitVelocity_in_cm_per_s", UNIT_VELOCITY_CM_S) / UNIT_VELOCITY_CM_S
        self._factors = {
            "Position": length,
            "SmoothingLength": length,
            "Velocity": speed * files.peculiar_velocity_factor(a),
            "InternalEnergy": speed**2,
            "Mass": mass,
            "Density": mass / length**3,
        }
        box = self._positive("BoxSize") * length
        for count in (n for n in self._per_kind("TotNumPart") if not 0 <= n <= PARTICLES):
            raise damaged(path, f"its header counts {count} particles, not 0 to {PARTICLES:.0e}")
        counts = tuple(int(count) for count in self._per_kind("TotNumPart"))
        masses = tuple(float(each) * mass for each in self._per_kind("MassTable"))
        omega_m = self._positive("Omega0")
        # Gadget-2 records no baryon density: it is the matter that the dark particles leave.
        omega_dark = counts[DARK_MATTER] * masses[DARK_MATTER] / (CRITICAL_DENSITY * box**3)
        omega_gas = counts[GAS] * masses[GAS] / (CRITICAL_DENSITY * box**3)
        implied = omega_m - omega_dark if omega_dark else omega_gas or None
        omega_b = self._number("OmegaBaryon", implied)
        self.header = Header(
            a=a,
            z=1 / a - 1,
            box_kpc_h=box,
            cosmology=Cosmology(omega_m, omega_b, self._positive("HubbleParam")),
            counts=counts,
            masses=masses,
            code_version="".join(np.ravel(files.attributes.get("CodeVersion", "")).astype(str)),
            kernel=_KERNELS.get(int(self._number("DensityKernel", 0))),
        )

    @property
    def is_plain_bigfile(self) -> bool:
        """Whether the files are bigfile and hold just what `read` returns."""
        return isinstance(self._files, BigFiles) and set(self._factors.values()) == {1.0}

    def read(self, kind: int, block: str, start: int = 0, stop: int | None = None) -> NDArray[Any]:
        """Rows `start:stop` of a block, in the precision in which they are stored."""
        start, stop, _ = slice(start, stop).indices(self.header.counts[kind])
        stop = max(start, stop)
        if block == "Mass" and self.header.masses[kind] and block not in self._files.blocks(kind):
            return np.full(stop - start, self.header.masses[kind])
        self.require(kind, [block])
        values = self._files.read(kind, block, start, stop)
        if block in _ROW_SHAPES and values.shape[1:] != _ROW_SHAPES[block]:
            raise damaged(self.path, f"the rows of {kind}/{block} have shape {values.shape[1:]}")
        factor = self._factors.get(block, 1.0)
        if factor != 1:
            values = values * factor
        return values

    def require(self, kind: int, blocks: Sequence[str]) -> None:
        """Raise InputError unless these blocks are present and whole."""
        for block in blocks:
            if (kind, block) in self._whole:
                continue
            if block not in self._files.blocks(kind):
                raise InputError(
                    f"The snapshot {self.path} has no block {kind}/{block}. If it was cut short, "
                    "run the simulation again; otherwise have the simulation write that block."
                )
            length, count = self._files.length(kind, block), self.header.counts[kind]
            if length != count:
                raise damaged(self.path, f"{kind}/{block} has {length} of {count} particles")
            self._whole.add((kind, block))

    def require_flat_lambda(self) -> None:
        """Raise InputError unless `header.cosmology` gives the snapshot's expansion rate."""
        omega_m = self.header.cosmology.omega_m
        omega_lambda = self._number("OmegaLambda", 1 - omega_m)
        if not abs(omega_m + omega_lambda - 1) < _FLATNESS_TOLERANCE:
            raise InputError(
                f"The header of {self.path} has Omega0 = {omega_m:g} and OmegaLambda = "
                f"{omega_lambda:g}. They must sum to 1: only flat Lambda cosmologies are supported."
            )

    def verify(self) -> None:
        """Raise InputError unless every block is whole. Only the sizes of files are read."""
        self._whole.clear()
        for kind, count in enumerate(self.header.counts):
            if count:
                self.require(kind, ["Position", "Velocity", *self._files.blocks(kind)])

    def _attribute(self, name: str, default: float | None = None) -> NDArray[Any]:
        value = self._files.attributes.get(name, default)
        if value is None:
            also = " or NumPart_Total" if name == "TotNumPart" else ""
            raise InputError(
                f"The header of {self.path} has no {name}{also}. "
                "If it is a snapshot, add that attribute."
            )
        values = np.ravel(value)
        if not len(values) or values.dtype.kind not in "biuf":
            raise InputError(f"In the header of {self.path}, {name} = {value!s} must be a number.")
        return values

    def _per_kind(self, name: str) -> NDArray[Any]:
        values = self._attribute(name)
        return np.pad(values, (0, max(0, KINDS - len(values))))

    def _number(self, name: str, default: float | None = None) -> float:
        return float(self._attribute(name, default)[0])

    def _positive(self, name: str, default: float | None = None) -> float:
        value = self._number(name, default)
        if not 0 < value < math.inf:
            raise damaged(self.path, f"{name} in its header is {value}")
        return value


def open_snapshot(path: Path) -> Snapshot:
    """Open a bigfile folder, a Gadget-style HDF5 file, or any one piece of several."""
    return Snapshot(path, open_files(path))


def find_snapshots(output: Path, redshifts: Sequence[float]) -> dict[float, Path]:
    """The snapshot in MP-Gadget's output folder for each redshift that has one.

    Checkpoints take snapshot numbers, so the choice is by time. Of several at one time the latest
    whole one wins; if none is whole the latest is returned, and its `verify` names the fault.
    """
    listed = _listed_times(output)
    times = {}
    for number, path in _numbered(output).items():
        try:
            times[path] = open_snapshot(path).header.a
        except InputError:
            times[path] = listed.get(number, math.nan)
    found = {}
    for z in redshifts:
        matches = [path for path, a in times.items() if abs(a * (1 + z) - 1) < _TIME_TOLERANCE]
        if len(matches) > 1:
            matches = [path for path in matches if _if_whole(path)] or matches
        if matches:
            found[z] = matches[-1]
    return found


def whole_snapshots(output: Path) -> list[Snapshot]:
    """The snapshots and checkpoints that verify, in order of time.

    MP-Gadget lists each in Snapshots.txt once it is written. One that the list omits was cut off
    between two blocks, which no file size shows, and is left out.
    """
    listed = _listed_times(output)
    paths = [path for number, path in _numbered(output).items() if number in listed or not listed]
    return sorted(filter(None, map(_if_whole, paths)), key=lambda snapshot: snapshot.header.a)


def _if_whole(path: Path) -> Snapshot | None:
    try:
        snapshot = open_snapshot(path)
        snapshot.verify()
    except InputError:
        return None
    return snapshot


def _numbered(output: Path) -> dict[int, Path]:
    numbers = ((path.name.removeprefix("PART_"), path) for path in output.glob("PART_*/"))
    return dict(sorted((int(number), path) for number, path in numbers if number.isdecimal()))


def _listed_times(output: Path) -> dict[int, float]:
    """Snapshots.txt, whose last line a kill may have cut short."""
    times = {}
    with suppress(FileNotFoundError):
        for line in (output / "Snapshots.txt").read_text(errors="replace").splitlines():
            with suppress(ValueError):
                number, a = line.split()
                times[int(number)] = float(a)
    return times
