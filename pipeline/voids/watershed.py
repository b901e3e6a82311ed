"""Zones, and the nested voids that they merge into (Neyrinck 2008), on any graph of densities."""

from dataclasses import dataclass

import numpy as np

from ..common.arrays import Floats, Ints
from ..common.jit import jit
from .delaunay import Indices


@dataclass(frozen=True)
class Watershed:
    """`zone` has one entry per cell. The rest have one per zone, or void that grows from it.

    `core` is the zone's emptiest cell, `spill` the density at which its void stopped growing, and
    `parent` the smallest void around that one, or -1. In the order given by `place`, each void is
    its own zone and the `n_zones - 1` after it.
    """

    zone: Ints
    core: Ints
    spill: Floats
    parent: Ints
    place: Ints
    n_zones: Ints


def watershed(density: Floats, pairs: Indices, threshold: float | None) -> Watershed:
    """Flood the graph up to the `threshold`, if there is one.

    Where voids meet, that with the lowest core goes on and takes in the others, which stop. Of
    equal densities that with the lower index counts as lower, but no cell drains to its equal.
    """
    sink = np.arange(len(density))
    _drain(density, pairs, sink)
    is_core = sink == np.arange(len(density))
    core, zone = np.flatnonzero(is_core), (is_core.cumsum() - 1)[sink]

    sides, heights = np.empty_like(pairs), np.empty(len(pairs))
    ridges = _list_ridges(density, pairs, zone, sides, heights)
    sides, heights = sides[:ridges], heights[:ridges]
    passable = np.flatnonzero(heights <= (threshold or np.inf))
    rising = passable[np.argsort(heights[passable])]
    deepest_first = np.argsort(density[core], kind="stable")
    spill, parent = np.full(len(core), density.max()), np.full(len(core), -1)
    _flood(sides, heights, rising, np.argsort(deepest_first), np.arange(len(core)), spill, parent)

    place, n_zones = np.zeros(len(core), np.int64), np.ones(len(core), np.int64)
    _arrange(deepest_first, spill, parent, place, n_zones)
    return Watershed(zone, core, spill, parent, place, n_zones)


@jit(_nrt=False)
def _drain(density: Floats, pairs: Indices, sink: Ints) -> None:
    """Point each cell at its lowest neighbour, and then at the minimum to which that leads."""
    for index in range(len(pairs)):
        for side in range(2):
            cell, other = pairs[index, side], pairs[index, 1 - side]
            best = np.uint32(sink[cell])
            wins_tie = (density[other] == density[best]) & (other < best) & (best != cell)
            sink[cell] = other if (density[other] < density[best]) | wins_tie else best
    for cell in range(len(sink)):
        sink[cell] = _root(sink, cell)


@jit(_nrt=False)
def _root(pointer: Ints, item: int) -> int:
    while pointer[item] != item:
        pointer[item] = pointer[pointer[item]]
        item = pointer[item]
    return item


@jit(_nrt=False)
def _list_ridges(
    density: Floats, pairs: Indices, zone: Ints, sides: Indices, heights: Floats
) -> int:
    """For each pair that joins two zones, list those and the higher density. Return how many."""
    found = 0
    for index in range(len(pairs)):
        one, other = pairs[index, 0], pairs[index, 1]
        sides[found, 0], sides[found, 1] = zone[one], zone[other]
        heights[found] = max(density[one], density[other])
        found += zone[one] != zone[other]
    return found


@jit(_nrt=False)
def _flood(
    sides: Indices,
    heights: Floats,
    rising: Ints,
    rank: Ints,
    owner: Ints,
    spill: Floats,
    parent: Ints,
) -> None:
    """Merge across the ridges in `rising`. What is still growing then spills over its lowest."""
    for ridge in rising:
        one = _root(owner, int(np.int64(sides[ridge, 0])))
        other = _root(owner, int(np.int64(sides[ridge, 1])))
        if one != other:
            deep, shallow = (one, other) if rank[one] < rank[other] else (other, one)
            owner[shallow] = parent[shallow] = deep
            spill[shallow] = heights[ridge]
    for ridge in range(len(heights)):
        one = _root(owner, int(np.int64(sides[ridge, 0])))
        other = _root(owner, int(np.int64(sides[ridge, 1])))
        if one != other:
            spill[one] = min(spill[one], heights[ridge])
            spill[other] = min(spill[other], heights[ridge])


@jit(_nrt=False)
def _arrange(deepest_first: Ints, spill: Floats, parent: Ints, place: Ints, n_zones: Ints) -> None:
    """Number the zones depth first. A void keeps nothing that it met at its spill density."""
    for void in deepest_first:
        above = parent[void]
        if above >= 0 and parent[above] >= 0 and spill[above] == spill[void]:
            parent[void] = parent[above]
    placed = 0
    for void in deepest_first[::-1]:
        if parent[void] >= 0:
            place[void] = n_zones[parent[void]]
            n_zones[parent[void]] += n_zones[void]
        else:
            place[void] = placed
            placed += n_zones[void]
    for void in deepest_first:
        if parent[void] >= 0:
            place[void] += place[parent[void]]
