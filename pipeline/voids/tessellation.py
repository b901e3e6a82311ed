"""The exact Voronoi tessellation of a periodic box.

The box is cut into blocks, whatever the number of threads. Each is triangulated, and the points
around it are added until no circumsphere at one of its own points could hold another.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..common.arrays import Floats, Ints
from ..common.cells import sort_into_cells
from ..common.jit import jit
from ..common.progress import progress
from ..common.workers import Workers
from .delaunay import FIRST_VERTEX, REMOVED, Indices, Triangulation
from .predicates import SIDE
from .voronoi import voronoi_cells

#: Larger blocks have less surface, but take more memory and occupy fewer threads.
_BLOCK_POINTS = 2**16


@dataclass(frozen=True)
class Tessellation:
    """`cell` gives each point's cell, and `volumes` each cell's share of the box.

    Points that coincide have one cell. Cells are numbered in the order of their first points.
    `pairs` lists the cells that share a face, lower first, once for each such face.
    """

    cell: Ints
    volumes: Floats
    pairs: Indices


@dataclass(frozen=True)
class _Grid:
    """About one point to a bin. Bin b holds the points `order[start[b]:start[b + 1]]`."""

    points: Floats
    bins: int
    order: Ints
    start: Ints

    def gather(self, bins: Ints) -> tuple[Ints, Floats]:
        """The points in these bins, which may lie in other images of the box, and their places."""
        image, within = np.divmod(bins, self.bins)
        flat = np.ravel_multi_index(tuple(within.T), (self.bins,) * 3)
        counts = self.start[flat + 1] - self.start[flat]
        places = np.repeat(self.start[flat + 1] - counts.cumsum(), counts) + np.arange(counts.sum())
        labels = self.order[places]
        return labels, self.points[labels] + SIDE * image.repeat(counts, axis=0)


def tessellate(positions: Floats, box: float, *, threads: int = 1) -> Tessellation:
    """Positions wrap into the box."""
    points, cell = _distinct(np.rint(np.multiply(positions, SIDE / box, dtype=float)) % SIDE)
    bins = round(len(points) ** (1 / 3))
    grid = _Grid(points, bins, *sort_into_cells(points, SIDE, bins))
    blocks = list(_blocks(np.diff(grid.start).reshape(bins, bins, bins), np.zeros(3, np.int64)))

    def measure(block: int, _: int) -> Indices:
        own, own_volumes, pairs = _block_cells(grid, *blocks[block])
        volumes[own] = own_volumes
        return pairs

    volumes = np.empty(len(points))
    pairs = []
    with Workers(threads) as workers, progress("Tessellating blocks") as advance:
        for part in workers.over(measure, len(blocks), 1):
            pairs.append(part)
            advance(len(pairs), len(blocks))
    return Tessellation(cell, volumes / SIDE**3, np.concatenate(pairs))


def _distinct(points: Floats) -> tuple[Floats, Ints]:
    """The first of each set of equal points, and for each point the index of that one."""
    hashes = points.astype(np.int64) @ [0x1E3779B97F4A7C15, 0x42B2AE3D27D4EB4F, 0x165667B19E3779F9]
    ordered, same = np.sort(hashes), np.arange(len(points))
    suspects = np.flatnonzero(np.isin(hashes, ordered[1:][ordered[1:] == ordered[:-1]]))
    _, first, which = np.unique(points[suspects], axis=0, return_index=True, return_inverse=True)
    same[suspects] = suspects[first[which.ravel()]]
    is_first = same == np.arange(len(points))
    return np.ascontiguousarray(points[is_first]), (is_first.cumsum() - 1)[same]


def _blocks(counts: Ints, low: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Halve the points in a box of bins until few enough are left. Yield each part's corners."""
    axis = int(np.argmax(counts.shape))
    if counts.sum() > _BLOCK_POINTS and counts.shape[axis] > 1:
        below = np.moveaxis(counts, axis, 0).sum(axis=(1, 2)).cumsum()
        cut = 1 + int(np.argmin(abs(below[:-1] - below[-1] / 2)))
        lower, upper = np.split(counts, [cut], axis)
        yield from _blocks(lower, low)
        yield from _blocks(upper, low + cut * (np.arange(3) == axis))
    elif counts.any():
        yield low, low + counts.shape


def _block_cells(grid: _Grid, low: Ints, high: Ints) -> tuple[Ints, Floats, Indices]:
    """The points of a block, the volumes of their cells, and their pairs.

    The margin from which points may be added widens in steps, because the first spheres at the
    surface are vast. No neighbour lies further than one box away along any axis.
    """
    taken = np.ones(high - low, bool)
    own, points = grid.gather(np.argwhere(taken) + low)
    mesh = Triangulation(2 * len(own))
    own = own[mesh.add(points)]
    labels, margin, is_closed = [np.zeros(FIRST_VERTEX, np.int64), own], 0, False
    while not is_closed and margin < grid.bins:
        step = min(max(1, margin // 2), grid.bins - margin)
        margin, taken = margin + step, np.pad(taken, step)
        marks = np.zeros(np.add(taken.shape, 1), np.int64)
        tetrahedra = mesh.vertices, mesh.spheres[: mesh.count], FIRST_VERTEX + len(own)
        is_closed = _mark_spheres(*tetrahedra, grid.bins / SIDE, low - margin, margin, marks)
        wanted = (marks.cumsum(0).cumsum(1).cumsum(2)[:-1, :-1, :-1] > 0) & ~taken
        taken |= wanted
        added, points = grid.gather(np.argwhere(wanted) + low - margin)
        labels.append(added[mesh.add(points)])
    return own, *voronoi_cells(mesh, len(own), np.concatenate(labels))


@jit(_nrt=False)
def _mark_spheres(
    vertices: Indices,
    spheres: Floats,
    own: int,
    scale: float,
    corner: Ints,
    margin: int,
    marks: Ints,
) -> bool:
    """Mark the bins within reach of each sphere that touches a vertex below `own`, in a window of
    bins from `corner`. Return whether the window holds all those spheres whole.

    Each range of bins is marked at its eight corners, for running sums to fill.
    """
    nx, ny, nz = marks.shape[0] - 1, marks.shape[1] - 1, marks.shape[2] - 1
    is_closed = True
    for tet in range(1, len(spheres)):
        x = spheres[tet, 0] * scale - corner[0]
        y = spheres[tet, 1] * scale - corner[1]
        z = spheres[tet, 2] * scale - corner[2]
        depth = min(x, nx - x, y, ny - y, z, nz - z)
        reach = spheres[tet, 3] * scale**2 * (1 + 1e-8) + 1e-8
        if (depth > margin and (depth - margin) ** 2 > reach) or spheres[tet, 3] == REMOVED:
            continue
        touches = False
        for k in range(4):
            touches |= FIRST_VERTEX <= vertices[4 * tet + k] < own
        if not touches:
            continue
        is_closed &= depth > 0 and depth**2 > reach
        xx, yy, zz = max(-x, x - nx, 0) ** 2, max(-y, y - ny, 0) ** 2, max(-z, z - nz, 0) ** 2
        xs = _span(x, reach - yy - zz, nx)
        ys = _span(y, reach - xx - zz, ny)
        zs = _span(z, reach - xx - yy, nz)
        for end in range(8):
            i, j, k = end & 1, end >> 1 & 1, end >> 2
            marks[xs[i], ys[j], zs[k]] += 1 - 2 * (i ^ j ^ k)
    return is_closed


@jit()
def _span(centre: float, reach_squared: float, bins: int) -> tuple[int, int]:
    reach = np.sqrt(reach_squared)
    return int(min(max(centre - reach, 0), bins)), int(min(max(centre + reach + 1, 0), bins))
