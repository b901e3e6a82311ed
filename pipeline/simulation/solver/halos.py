"""Friends-of-friends groups (Davis et al. 1985), and their catalogue in MP-Gadget's layout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats, Ints
from ...common.jit import jit
from ..snapshot import DARK_MATTER
from ..snapshot_files import KINDS
from .grid import WHOLE, Grid, make_grid, neighbours
from .model import HaloModel
from .particles import Particles

#: The `GroupID` of a particle that is in no group.
NO_GROUP = 2**32 - 1

#: Gas and stars join the nearest dark matter particle within this many linking lengths.
_ATTACHMENT = 4


def find_groups(particles: Particles, box: float, halos: HaloModel) -> NDArray[np.uint32]:
    """Each particle's group, numbered from 1 in order of falling size and then of lowest ID.

    Only dark matter links, but particles of every kind count towards the size.
    """
    dark = particles.kind == DARK_MATTER
    position = particles.position[dark]
    side = len(position) ** (1 / 3)
    link = halos.linking_length * box / side
    grid = make_grid(position, box, max(3, int(2 * side)))
    label = np.full(len(dark), len(position))
    label[np.flatnonzero(dark)[grid.order]] = _link(grid, link / box * WHOLE)
    if not dark.all():
        from scipy.spatial import KDTree

        tree = KDTree(position, boxsize=box)
        nearest = tree.query(particles.position[~dark], distance_upper_bound=_ATTACHMENT * link)[1]
        label[~dark] = np.append(label[dark], len(position))[nearest]
    size = np.bincount(label, minlength=len(position) + 1)
    lowest_id = np.full(len(size), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(lowest_id, label, particles.id)
    kept = np.flatnonzero(size[:-1] >= halos.fewest_members)
    number = np.full(len(size), NO_GROUP, np.uint32)
    number[kept[np.lexsort((lowest_id[kept], -size[kept]))]] = np.arange(1, len(kept) + 1)
    return np.take(number, label)


def members_in_order(groups: NDArray[np.uint32]) -> Ints:
    members = np.flatnonzero(groups != NO_GROUP)
    return members[np.argsort(groups[members], kind="stable")]


def group_blocks(
    particles: Particles, groups: NDArray[np.uint32], box: float, a: float
) -> dict[str, NDArray[Any]]:
    """The `FOFGroups` blocks. Moments are about the centre of mass, with momenta a^2 dx/dt."""
    members = members_in_order(groups)
    numbers, first, row = np.unique(groups[members], return_index=True, return_inverse=True)
    position, momentum = particles.position[members], particles.momentum[members]
    mass, kind = particles.mass[members], np.eye(KINDS)[particles.kind[members]]

    def weighted_sum(values: Floats) -> Floats:
        return np.add.reduceat(mass[:, None] * values, first)

    by_kind = weighted_sum(kind)
    total = by_kind.sum(axis=1, keepdims=True)
    offset = (position - position[first][row] + box / 2) % box - box / 2
    centre, motion = weighted_sum(offset) / total, weighted_sum(momentum) / total
    offset -= centre[row]
    singles = {
        "Mass": total[:, 0],
        "MassByType": by_kind,
        "FirstPos": position[first],
        "MassCenterVelocity": motion / a,
        "Imom": weighted_sum((offset[:, :, None] * offset[:, None]).reshape(-1, 9)),
        "Jmom": weighted_sum(np.cross(offset, momentum - motion[row])),
    }
    blocks = {
        **{name: values.astype(np.float32) for name, values in singles.items()},
        "GroupID": numbers,
        "MinID": np.minimum.reduceat(particles.id[members], first),
        "LengthByType": np.add.reduceat(kind, first).astype(np.uint32),
        "MassCenterPosition": (position[first] + centre) % box,
    }
    return {f"FOFGroups/{name}": values for name, values in blocks.items()}


@jit()
def _link(grid: Grid, length: float) -> Ints:
    """For each place, the lowest place that a chain of friends reaches."""
    parent = np.arange(len(grid.order))
    found = np.empty(len(parent) + 1, np.uint32)
    for place in range(len(parent)):
        own = _root(parent, place)
        for n in range(neighbours(grid, place, length, found)):
            other = _root(parent, int(np.int64(found[n])))
            parent[max(own, other)] = min(own, other)
            own = min(own, other)
    for place in range(len(parent)):
        parent[place] = parent[parent[place]]
    return parent


@jit()
def _root(parent: Ints, place: int) -> int:
    while parent[place] != place:
        parent[place] = parent[parent[place]]
        place = parent[place]
    return place
