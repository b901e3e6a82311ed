"""The tracers in a file, after a mass cut, subsampling and a shift into redshift space."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..common.arrays import Floats, Ints
from ..common.errors import InputError
from ..physics.background import km_s_per_mpc_h
from .array_files import open_arrays
from .settings import SourceSettings, TracerSettings
from .simulation_files import open_simulation
from .source import Quantity, Source

log = logging.getLogger(__name__)

#: Twice the distance to the horizon. A larger box was probably given in kpc/h.
_LARGEST_BOX_MPC_H = 2e4

#: The fraction of the box by which rounding may move a position, or the box's stated side.
_SLACK = 1e-3


@dataclass(frozen=True)
class Tracers:
    """Lengths are comoving Mpc/h. `rows` counts from 0 in the file."""

    positions: Floats
    box: float
    rows: Ints
    redshift: float | None
    settings: TracerSettings


def read_tracers(
    path: Path,
    settings: TracerSettings,
    box: float | None = None,
    stated: SourceSettings | None = None,
) -> Tracers:
    """Read a halo catalogue, a snapshot, an array or a table. The last two need the `box`.

    A simulation's files decide the `kind` of tracer, and one that was set must agree with them.
    """
    stated = stated or SourceSettings()
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    source = open_simulation(path, stated) or open_arrays(path, stated)
    if source.kind and "kind" in settings.model_fields_set and source.kind != settings.kind:
        raise InputError(f"{path} holds {source.kind}, not {settings.kind}. Name another file.")
    settings = settings.model_copy(update={"kind": source.kind or settings.kind})
    box = _agreed(path, "--box", source.box, box)
    if box is None:
        raise InputError(f"{path} does not record the side of its box. Give --box, in Mpc/h.")
    redshift = _agreed(path, "--redshift", source.redshift, stated.redshift)
    omega_m = _agreed(path, "--omega-m", source.omega_m, stated.omega_m)

    rows = _chosen_rows(path, source, settings)
    positions = _finite(path, source, "position", rows)
    require_box(positions, box, str(path))
    if source.box is None:
        _require_filled(positions, box, path)
    if box > _LARGEST_BOX_MPC_H:
        log.warning("The box is %g Mpc/h. If that is kpc/h, correct --box and --units.", box)
    if settings.redshift_space:
        if redshift is None or (redshift > 0 and omega_m is None):
            raise InputError(
                f"Redshift space needs the redshift of {path} and, unless that is 0, Omega_m. "
                "Give --redshift and --omega-m."
            )
        axis = "xyz".index(settings.redshift_space)
        speeds = _finite(path, source, "velocity", rows)[:, axis]
        positions[:, axis] += speeds / km_s_per_mpc_h(redshift, omega_m or 1)
    return Tracers(positions % box, box, rows, redshift, settings)


def require_box(positions: Floats, box: float, name: str) -> None:
    """Raise InputError unless the positions fit into one box, wherever its corner is."""
    if not 0 < box < math.inf:
        raise InputError(f"The side of the box is {box:g}. Give a positive length in Mpc/h.")
    if positions.shape[1:] != (3,) or not len(positions) or not np.isfinite(positions).all():
        raise InputError(f"In {name}, each tracer must have three finite coordinates.")
    for axis, values in zip("xyz", positions.T, strict=True):
        if np.ptp(values) > (1 + _SLACK) * box:
            raise InputError(
                f"In {name}, {axis} runs from {values.min():g} to {values.max():g} Mpc/h, but the "
                f"box is {box:g}. Correct --box or --units, or wrap the positions into the box."
            )


def _require_filled(positions: Floats, box: float, path: Path) -> None:
    """An empty slab at the box's edge, far wider than any within, would pass for a void.

    A few clustered tracers can leave one by chance, but hardly along all three axes.
    """
    faults = []
    for axis, values in zip("xyz", positions.T, strict=True):
        widest = np.diff(np.sort(values)).max(initial=0)
        if box - np.ptp(values) > max(10 * widest, _SLACK * box):
            faults.append(f"{axis} runs only from {values.min():g} to {values.max():g} Mpc/h")
    if len(positions) > 2 and len(faults) >= (1 if len(positions) >= 1000 else 3):
        raise InputError(
            f"In {path}, {faults[0]}, but the box is {box:g}. Correct --box or --units: "
            "the tracers must fill a periodic cube."
        )


def _agreed(path: Path, option: str, own: float | None, given: float | None) -> float | None:
    if own is not None and given is not None and not abs(given - own) <= _SLACK * (1 + own):
        raise InputError(f"{option} is {given:g}, but {path} records {own:g}. Leave {option} out.")
    return given if own is None else own


def _chosen_rows(path: Path, source: Source, settings: TracerSettings) -> Ints:
    if not source.count:
        raise InputError(f"{path} holds no tracers. Name a later output, or another file.")
    heavy = None
    if (least := settings.min_mass_msun_h) is not None:
        if settings.kind == "particles":
            raise InputError(f"{path} holds particles, but a mass cut is for halos. Leave it out.")
        masses = _finite(path, source, "mass", np.arange(source.count))
        if not len(heavy := np.flatnonzero(masses >= least)):
            raise InputError(
                f"No halo in {path} reaches the mass cut of {least:g} Msun/h; the heaviest has "
                f"{masses.max():g}. Lower the cut."
            )
    count = source.count if heavy is None else len(heavy)
    if not (size := round(settings.subsample * count)):
        raise InputError(
            f"A subsample of {settings.subsample:g} leaves none of the {count} tracers in {path}. "
            "Raise it."
        )
    random = np.random.default_rng(settings.seed)
    rows = np.arange(count) if size == count else random.choice(count, size, False, shuffle=False)
    return np.sort(rows) if heavy is None else heavy[np.sort(rows)]


def _finite(path: Path, source: Source, quantity: Quantity, rows: Ints) -> Floats:
    values = source.read(quantity, rows)
    if len(broken := np.argwhere(~np.isfinite(values))):
        raise InputError(
            f"In {path}, the {quantity} of tracer {rows[broken[0, 0]]} (from 0) is "
            f"{values[broken[0, 0]]}. Correct or remove it."
        )
    return values
