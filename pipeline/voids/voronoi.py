"""Voronoi cells from a Delaunay triangulation, whose circumcentres are their vertices."""

import numpy as np

from ..common.arrays import Floats, Ints
from ..common.jit import jit
from .delaunay import FIRST_VERTEX, REMOVED, Indices, Triangulation
from .predicates import cross, dot, minus, row

#: A face narrower than this, relative to the distance between its two points, is rounding error:
#: the cells touch along an edge or at a corner, as diagonal neighbours do on a lattice.
_NARROWEST_FACE = 1e-9


def voronoi_cells(mesh: Triangulation, count: int, labels: Ints) -> tuple[Floats, Indices]:
    """The volumes of the cells of the first `count` points added, and the pairs of labels across
    those of their faces that lead to a higher label. `labels` has one entry for each vertex."""
    vertices = mesh.vertices[: 4 * mesh.count]
    start = np.zeros(FIRST_VERTEX + count + 2, np.int64)
    stars = np.empty(len(vertices), np.uint32)
    _list_stars(vertices, mesh.spheres, start, stars)
    volumes, pairs = np.zeros(count), np.empty((start[-1] + 1, 2), np.uint32)
    hubs, neighbours = np.empty((2, len(labels) + 1), np.uint32)
    arrays = mesh.points, vertices, mesh.links, mesh.spheres, labels, start, stars
    found = _measure(*arrays, hubs, neighbours, np.zeros((len(labels), 2)), volumes, pairs)
    return volumes, pairs[:found].copy()


@jit(_nrt=False)
def _list_stars(vertices: Indices, spheres: Floats, start: Ints, stars: Indices) -> None:
    """Sort corners by vertex, so that `stars[start[v]:start[v + 1]]` are those at vertex v."""
    for corner in range(4, len(vertices)):
        if vertices[corner] + 2 < len(start) and spheres[corner >> 2, 3] != REMOVED:
            start[vertices[corner] + 2] += 1
    for vertex in range(1, len(start)):
        start[vertex] += start[vertex - 1]
    for corner in range(4, len(vertices)):
        if vertices[corner] + 2 < len(start) and spheres[corner >> 2, 3] != REMOVED:
            stars[start[vertices[corner] + 1]] = corner
            start[vertices[corner] + 1] += 1


@jit(_nrt=False)
def _measure(
    points: Floats,
    vertices: Indices,
    links: Indices,
    spheres: Floats,
    labels: Ints,
    start: Ints,
    stars: Indices,
    hubs: Indices,
    neighbours: Indices,
    sums: Floats,
    volumes: Floats,
    pairs: Indices,
) -> int:
    """Fill `volumes` and `pairs`, and return the number of pairs.

    Each face is a fan of triangles about the centre of one of its tetrahedra. For each neighbour,
    `hubs` holds its corner of that one, and `sums` holds 12 times the volume of the pyramid on the
    face and the squared lengths of the fan's spokes.
    """
    found = 0
    for vertex in range(FIRST_VERTEX, FIRST_VERTEX + len(volumes)):
        here, faces = row(points, vertex), 0
        for place in range(start[vertex], start[vertex + 1]):
            corner = stars[np.uint32(place)]
            for k in range(1, 4):
                hubs[vertices[corner ^ k]] = corner ^ k
        for place in range(start[vertex], start[vertex + 1]):
            corner = stars[np.uint32(place)]
            centre = row(spheres, corner >> 2)
            for k in range(1, 4):
                other = vertices[corner ^ k]
                neighbours[np.uint32(faces)] = other
                faces += hubs[other] == corner ^ k
                hub = row(spheres, hubs[other] >> 2)
                spoke = minus(centre, hub)
                following = minus(row(spheres, links[corner ^ (k % 3 + 1)] >> 2), hub)
                sums[other, 0] += dot(cross(spoke, following), minus(row(points, other), here))
                sums[other, 1] += dot(spoke, spoke)
        for face in range(faces):
            other = neighbours[face]
            pyramid, extent_squared = abs(sums[other, 0]), sums[other, 1]
            sums[other, 0] = sums[other, 1] = 0
            volumes[vertex - FIRST_VERTEX] += pyramid / 12
            step = minus(row(points, other), here)
            is_face = pyramid**2 > (2 * _NARROWEST_FACE * dot(step, step)) ** 2 * extent_squared
            pairs[found, 0], pairs[found, 1] = labels[vertex], labels[other]
            found += is_face & (labels[other] > labels[vertex])
    return found
