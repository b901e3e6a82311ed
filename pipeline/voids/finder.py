"""From tracers in a periodic box to a catalogue of voids."""

import logging
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Bools, Floats, Ints
from ..common.cores import available_cores
from ..common.errors import InputError
from .catalogue import Catalogue, Members, Origin, from_columns
from .settings import FinderSettings
from .shapes import void_shapes
from .tessellation import tessellate
from .tracers import Tracers, require_box
from .watershed import Watershed, watershed

log = logging.getLogger(__name__)

_MAX_CONTRAST = 1e4

#: Cells this alike in volume are those of a lattice, as stored in single precision.
_UNIFORM = 1e-3


def find_voids(
    positions: Floats, box: float, settings: FinderSettings, *, threads: int | None = None
) -> Catalogue:
    """The voids of points in a periodic box, in order of falling contrast. Lengths are in Mpc/h.

    The result does not depend on `threads`, which is at most the number of cores given.
    """
    positions = np.ascontiguousarray(positions, float)
    require_box(positions, box, "the positions")
    cores = available_cores()
    cells = tessellate(positions, box, threads=min(threads or cores, cores))
    if shared := len(positions) - len(cells.volumes):
        log.warning("%d tracers lie exactly on others. They share those cells equally.", shared)
    volumes = cells.volumes * len(positions) / np.bincount(cells.cell)
    if volumes.max() < (1 + _UNIFORM) * volumes.min():
        raise InputError(
            f"The cells of these {len(positions)} tracers all have the same volume, as on a "
            "lattice, so there are no voids. Give more tracers, or ones that have clustered."
        )
    # In single precision, cells that are equal by symmetry are equal in spite of rounding.
    density = (1 / volumes).astype(np.float32).astype(float)
    basins = watershed(density, cells.pairs, settings.merging_threshold)
    columns, members = _measure(positions, float(box), cells.cell, volumes, density, basins)
    kept = _select(columns, np.bincount(members.zone), settings)
    return from_columns(
        {name: values[kept] for name, values in columns.items()},
        Origin(float(box), len(positions), finder=settings),
        replace(members, first=members.first[kept]),
    )


def voids_of(
    tracers: Tracers, settings: FinderSettings, *, threads: int | None = None
) -> Catalogue:
    """`find_voids`, recording how the tracers were chosen and naming them by row in the file."""
    found = find_voids(tracers.positions, tracers.box, settings, threads=threads)
    return replace(
        found,
        details=found.details | {"core_tracer": tracers.rows[found.details["core_tracer"]]},
        origin=replace(found.origin, redshift=tracers.redshift, tracers=tracers.settings),
        members=found.members and replace(found.members, row=tracers.rows[found.members.row]),
    )


def _measure(
    positions: Floats, box: float, cell: Ints, volumes: Floats, density: Floats, basins: Watershed
) -> tuple[dict[str, NDArray[Any]], Members]:
    """The void of every zone."""
    zone = basins.zone[cell]
    rows = np.argsort(basins.place[zone], kind="stable")
    bounds = np.append(0, np.bincount(basins.place[zone]).cumsum())
    members = Members(rows, zone[rows], volumes[cell[rows]], bounds[basins.place])
    counts = bounds[basins.place + basins.n_zones] - members.first
    core = np.searchsorted(np.maximum.accumulate(cell), basins.core)
    shapes = void_shapes(
        positions[rows], members.volume, box, members.first, counts, positions[core]
    )
    return shapes | {
        "void_id": np.arange(len(core)),
        "density_contrast": np.maximum(1, basins.spill / density[basins.core]),
        "n_tracers": counts,
        "n_zones": basins.n_zones,
        "core_tracer": core,
        "core_density": density[basins.core],
        **_hierarchy(basins, np.bincount(zone) > 1),
    }, members


def _select(columns: dict[str, NDArray[Any]], zone_sizes: Ints, settings: FinderSettings) -> Ints:
    """The voids that pass the cuts, in order of falling contrast."""
    kept, dropped = np.ones(len(zone_sizes), bool), []

    def drop(failing: Bools, reason: str) -> None:
        if count := np.count_nonzero(failing & kept):
            dropped.append(f"{count} {reason}")
            kept[failing] = False

    drop(zone_sizes == 1, "of one tracer")
    drop(columns["density_contrast"] > _MAX_CONTRAST, f"with contrast above {_MAX_CONTRAST:g}")
    smallest = settings.min_radius_mpc_h
    drop(columns["radius"] < smallest, f"with radius below {smallest:g} Mpc/h")
    if settings.top_level_only:
        drop(columns["parent_id"] >= 0, "within other voids")
    if (densest := settings.max_central_density) is not None:
        drop(columns["central_density"] > densest, f"with central density above {densest:g}")
    log.info("%d zones; dropped %s.", len(kept), ", ".join(dropped) or "none")
    voids = np.flatnonzero(kept)
    return voids[np.argsort(-columns["density_contrast"][voids], kind="stable")]


def _hierarchy(basins: Watershed, is_void: Bools) -> dict[str, Ints]:
    """As in VIDE, the tree leaves out zones of one tracer, but not what the other cuts drop."""
    parent, zones = basins.parent.copy(), len(is_void)
    while (orphans := (parent >= 0) & ~is_void[parent]).any():
        parent[orphans] = parent[parent[orphans]]
    opened, closed = (
        np.bincount(ends[is_void], minlength=zones + 1)
        for ends in (basins.place + 1, basins.place + basins.n_zones)
    )
    return {
        "parent_id": parent,
        "tree_level": (opened - closed).cumsum()[basins.place],
        "n_children": np.bincount(parent[is_void & (parent >= 0)], minlength=zones),
    }
