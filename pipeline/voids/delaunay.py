"""A Delaunay triangulation that grows point by point (Bowyer 1981; Watson 1981).

Corner k of tetrahedron t, and the face opposite it, are both numbered 4 t + k. The corners of face
f are f ^ 1, f ^ 2 and f ^ 3, which follow corner f in a right-handed order.
"""

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, Ints
from ..common.jit import jit
from .predicates import SIDE, circumcentre, dot, exactly, is_doubtful, minus, orientation, row

Indices = NDArray[np.uint32]

#: The first vertices: a tetrahedron around the box and the images that touch it.
_FRAME = SIDE * (np.vstack([np.zeros(3), 14 * np.eye(3)]) - 2)
FIRST_VERTEX = len(_FRAME)

#: The squared radius that marks a tetrahedron as removed. Every point lies within it.
REMOVED = 1e300

_HASH = 0x1E3779B97F4A7C15


class Triangulation:
    """`vertices[corner]` is a row of `points`, and `links[face]` the same face seen from the other
    side. `spheres[t]` holds the centre and the squared radius of the circumsphere. Tetrahedron 0
    stands for the outside of the frame."""

    def __init__(self, expected_points: int) -> None:
        self.points = _FRAME
        self.count = 2
        self.vertices = np.array([0, 0, 0, 0, 0, 1, 2, 3], np.uint32)
        self.links = np.zeros(8, np.uint32)
        self.spheres = np.array([[0, 0, 0, -REMOVED], [*[5 * SIDE] * 3, 147 * SIDE**2]])
        self._spare = np.empty(0, np.uint32)
        self._spares = 0
        self._reserve(10 * expected_points)

    def add(self, points: Floats) -> Ints:
        """Insert distinct points, and return the order in which they were appended."""
        order = _insertion_order(points)
        done, self.points = len(self.points), np.concatenate([self.points, points[order]])
        most_faces = 2 * len(self.points)
        rim = np.empty((most_faces + 1, 4), np.uint32)
        edges = np.zeros((32 * most_faces + 2048, 2), np.int64)
        while done < len(self.points):
            if self.count + most_faces > len(self.spheres):
                self._reserve(2 * (self.count + most_faces))
            mesh = self.points, self.vertices, self.links, self.spheres, self._spare
            done, self.count, self._spares = _insert(
                done, self.count, self._spares, *mesh, rim, edges
            )
        return order

    def _reserve(self, tetrahedra: int) -> None:
        """Room that is never written to takes no memory."""
        for name, each in ("vertices", 4), ("links", 4), ("spheres", 1), ("_spare", 1):
            old = getattr(self, name)[: each * self.count]
            new = np.empty((each * (tetrahedra + self.count), *old.shape[1:]), old.dtype)
            new[: len(old)] = old
            setattr(self, name, new)


def _insertion_order(points: Floats) -> Ints:
    """Ever larger random samples, each along a Morton curve (Amenta, Choi & Rote 2003)."""
    bits = ((points + SIDE) * (2**18 / SIDE)).astype(np.int64)
    for shift, mask in (
        (32, 0x1F00000000FFFF),
        (16, 0x1F0000FF0000FF),
        (8, 0x100F00F00F00F00F),
        (4, 0x10C30C30C30C30C3),
        (2, 0x1249249249249249),
    ):
        bits = (bits | bits << shift) & mask
    rounds = np.minimum(np.random.default_rng(0).geometric(7 / 8, len(points)), 7)
    return np.argsort((bits[:, 0] << 2 | bits[:, 1] << 1 | bits[:, 2]) - (rounds << 60))


@jit(_nrt=False)
def _insert(
    first: int,
    count: int,
    spares: int,
    points: Floats,
    vertices: Indices,
    links: Indices,
    spheres: Floats,
    spare: Indices,
    rim: Indices,
    edges: Ints,
) -> tuple[int, int, int]:
    """Insert points from `first` while there is room. Return the new `first`, `count`, `spares`."""
    latest = count - 1
    while spheres[latest, 3] == REMOVED:
        latest -= 1
    for point in range(first, len(points)):
        if count + len(rim) - 1 > len(spheres):
            return point, count, spares
        start = _walk(point, latest, points, vertices, links, spheres)
        spares, faces = _dig(point, start, spares, points, vertices, links, spheres, spare, rim)
        here = row(points, point)
        for face in range(faces):
            if spares:
                spares -= 1
                latest = int(np.int64(spare[spares]))
            else:
                latest = count
                count += 1
            base, outer = np.uint32(4 * latest), rim[face, 0]
            a, b, c = rim[face, 1], rim[face, 2], rim[face, 3]
            vertices[base], vertices[base + 1] = point, a
            vertices[base + 2], vertices[base + 3] = b, c
            links[base], links[outer], rim[face, 0] = outer, base, base
            centre = circumcentre(
                minus(row(points, a), here),
                minus(row(points, b), here),
                minus(row(points, c), here),
            )
            for axis in range(3):
                spheres[base >> 2, axis] = here[axis] + centre[axis]
            spheres[base >> 2, 3] = dot(centre, centre)
        _stitch(point, faces, rim, links, edges)
    return len(points), count, spares


@jit(_nrt=False, forceinline=True)
def _is_within(point: int, tet: int, points: Floats, vertices: Indices, spheres: Floats) -> bool:
    """Whether a point is strictly inside a circumsphere. Ties then need no further rule."""
    offset = minus(row(points, point), row(spheres, tet))
    power = dot(offset, offset) - spheres[tet, 3]
    if is_doubtful(power, spheres[tet, 3]):
        origin = row(points, vertices[4 * tet])
        power = exactly(
            minus(row(points, vertices[4 * tet + 1]), origin),
            minus(row(points, vertices[4 * tet + 2]), origin),
            minus(row(points, vertices[4 * tet + 3]), origin),
            minus(row(points, point), origin),
        )[4]
    return bool(power < 0)


@jit(_nrt=False)
def _walk(
    point: int, tet: int, points: Floats, vertices: Indices, links: Indices, spheres: Floats
) -> int:
    """Step from `tet` towards the point, as far as a tetrahedron whose sphere holds it."""
    here, entry = row(points, point), -1
    while not _is_within(point, tet, points, vertices, spheres):
        for face in range(4 * tet, 4 * tet + 4):
            if face == entry:
                continue
            a = minus(row(points, vertices[face ^ 1]), here)
            b = minus(row(points, vertices[face ^ 2]), here)
            if orientation(a, b, minus(row(points, vertices[face ^ 3]), here)) < 0:
                entry = int(np.int64(links[face]))
                tet = entry >> 2
                break
        else:
            raise ValueError("a point was inserted twice")
    return tet


@jit(_nrt=False)
def _dig(
    point: int,
    start: int,
    spares: int,
    points: Floats,
    vertices: Indices,
    links: Indices,
    spheres: Floats,
    spare: Indices,
    rim: Indices,
) -> tuple[int, int]:
    """Move every tetrahedron whose sphere holds the point to `spare`, and list the faces of the
    cavity in `rim`: the link outwards, then the vertices. Return the lengths of both.

    Entries are always written and sometimes counted, since branches here cannot be predicted.
    """
    spare[spares], spheres[start, 3] = start, REMOVED
    visited, spares, faces = spares, spares + 1, 0
    while visited < spares:
        base = np.uint32(4 * spare[np.uint32(visited)])
        visited += 1
        for k in range(4):
            other = links[base + k] >> 2
            radius_squared = spheres[other, 3]
            within = _is_within(point, other, points, vertices, spheres)
            spheres[other, 3] = max(radius_squared, REMOVED * (2 * within - 1))
            spare[np.uint32(spares)] = other
            spares += within & (radius_squared != REMOVED)
            rim[np.uint32(faces), 0] = base + k
            faces += not within
    for index in range(faces):
        face = rim[index, 0]
        rim[index, 0] = links[face]
        for k in range(1, 4):
            rim[index, k] = vertices[face ^ k]
    return spares, faces


@jit(_nrt=False)
def _stitch(point: int, faces: int, rim: Indices, links: Indices, edges: Ints) -> None:
    """Link the new tetrahedra, two of which run along each edge of the rim in opposite senses.

    `edges` is a hash table from an edge to its face. Entries of earlier points count as empty.
    """
    mask = 2047
    while mask < 16 * faces:
        mask = 2 * mask + 1
    for index in range(faces):
        for k in range(1, 4):
            key = rim[index, k % 3 + 1] << 32 | rim[index, (k + 1) % 3 + 1]
            slot = np.uint32(key * _HASH >> 40 & mask)
            while edges[slot, 1] >> 32 == point:
                slot = np.uint32(slot + 1 & mask)
            edges[slot, 0], edges[slot, 1] = key, point << 32 | rim[index, 0] + k
    for index in range(faces):
        for k in range(1, 4):
            key = rim[index, (k + 1) % 3 + 1] << 32 | rim[index, k % 3 + 1]
            slot = np.uint32(key * _HASH >> 40 & mask)
            while edges[slot, 0] != key:
                slot = np.uint32(slot + 1 & mask)
            links[np.uint32(rim[index, 0] + k)] = np.uint32(edges[slot, 1])
