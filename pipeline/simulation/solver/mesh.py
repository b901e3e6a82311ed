"""The long-range part of gravity, on a mesh (Hockney & Eastwood 1988).

It is the force of a sphere of density (1 - r^2 / R^2)^2, which is Newton's beyond R.
"""

import math

import numpy as np
from scipy import fft

from ...common.arrays import Floats, Singles
from ...common.jit import jit
from ...common.workers import Workers
from .model import NEWTON


class Mesh:
    """Triangular-shaped clouds, four-point differences and a matching influence function."""

    def __init__(self, box: float, cells: int, radius: float) -> None:
        self._box, self._cells = box, cells
        width = box / cells
        angle = 2 * math.pi * fft.fftfreq(cells)
        angles = np.ix_(angle, angle, np.abs(angle[: cells // 2 + 1]))
        differences = [(8 * np.sin(x) - np.sin(2 * x)) / 6 for x in angles]
        window = math.prod(np.sinc(x / (2 * math.pi)) ** 6 for x in angles)
        aliases = math.prod(1 - np.sin(x / 2) ** 2 + 2 / 15 * np.sin(x / 2) ** 4 for x in angles)
        k_squared = np.asarray(sum(x**2 for x in angles))
        k_squared[0, 0, 0] = 1
        projection = sum(d * x for d, x in zip(differences, angles, strict=True))
        projection = projection / np.maximum(sum(d**2 for d in differences), 1e-12)
        sphere = _sphere_transform(np.sqrt(k_squared) * radius / width)
        influence = projection * sphere * window / (k_squared * aliases**2)
        self._influence = (-4 * math.pi * NEWTON / width**2 * influence).astype(np.float32)

    def acceleration(self, position: Floats, mass: Floats, workers: Workers) -> Floats:
        """Minus the comoving gradient of the potential of the comoving density."""
        cells, scale = self._cells, self._cells / self._box
        masses = np.full((cells,) * 3, -mass.sum() / cells**3, np.float32)
        _deposit(position, mass, scale, masses)
        modes = fft.rfftn(masses, workers=workers.threads)
        modes *= self._influence
        potential = fft.irfftn(modes, masses.shape, workers=workers.threads, overwrite_x=True)
        field = np.empty((cells, cells, cells, 3), np.float32)
        workers.run(_differentiate, cells, 16, np.pad(potential, 2, "wrap"), field)
        acceleration = np.empty_like(position)
        workers.run(_interpolate, len(mass), 8192, position, scale, field, acceleration)
        return acceleration


def _sphere_transform(x: Floats) -> Floats:
    """105 j_3(x) / x^3."""
    exact = 105 * ((15 - 6 * x**2) * np.sin(x) - (15 - x**2) * x * np.cos(x)) / x**7
    return np.where(x < 0.2, 1 - x**2 / 18 + x**4 / 792, exact)


@jit(fastmath=True)
def _cloud(x: float, cells: int) -> tuple[tuple[np.uint32, ...], tuple[np.float32, ...]]:
    """The three cells that share a particle along one axis, and their weights."""
    middle = min(int(x), cells - 1)
    offset = x - middle - 0.5
    below, above = middle - 1 if middle else cells - 1, middle + 1 if middle < cells - 1 else 0
    low, high = 0.5 * (0.5 - offset) ** 2, 0.5 * (0.5 + offset) ** 2
    weights = np.float32(low), np.float32(1 - low - high), np.float32(high)
    return (np.uint32(below), np.uint32(middle), np.uint32(above)), weights


@jit(fastmath=True)
def _deposit(position: Floats, mass: Floats, scale: float, masses: Singles) -> None:
    for particle in range(len(mass)):
        x, along_x = _cloud(position[particle, 0] * scale, len(masses))
        y, along_y = _cloud(position[particle, 1] * scale, len(masses))
        z, along_z = _cloud(position[particle, 2] * scale, len(masses))
        for i in range(3):
            for j in range(3):
                share = np.float32(mass[particle]) * along_x[i] * along_y[j]
                for k in range(3):
                    masses[x[i], y[j], z[k]] += share * along_z[k]


@jit(fastmath=True)
def _differentiate(first: int, last: int, padded: Singles, field: Singles) -> None:
    near, far = np.float32(8 / 12), np.float32(1 / 12)
    for i in range(first, last):
        for j in range(len(field)):
            x, y = i + 2, j + 2
            for k in range(len(field)):
                z = k + 2
                field[i, j, k, 0] = near * (padded[x - 1, y, z] - padded[x + 1, y, z]) - far * (
                    padded[i, y, z] - padded[x + 2, y, z]
                )
                field[i, j, k, 1] = near * (padded[x, y - 1, z] - padded[x, y + 1, z]) - far * (
                    padded[x, j, z] - padded[x, y + 2, z]
                )
                field[i, j, k, 2] = near * (padded[x, y, z - 1] - padded[x, y, z + 1]) - far * (
                    padded[x, y, k] - padded[x, y, z + 2]
                )


@jit(fastmath=True)
def _blend(
    row: Singles, cells: tuple[np.uint32, ...], weights: tuple[np.float32, ...], axis: int
) -> np.float32:
    low, middle, high = row[cells[0], axis], row[cells[1], axis], row[cells[2], axis]
    return np.float32(weights[0] * low + weights[1] * middle + weights[2] * high)


@jit(fastmath=True)
def _interpolate(
    first: int, last: int, position: Floats, scale: float, field: Singles, acceleration: Floats
) -> None:
    for particle in range(first, last):
        x, along_x = _cloud(position[particle, 0] * scale, len(field))
        y, along_y = _cloud(position[particle, 1] * scale, len(field))
        z, along_z = _cloud(position[particle, 2] * scale, len(field))
        sum_x = sum_y = sum_z = np.float32(0)
        for i in range(3):
            for j in range(3):
                row, weight = field[x[i], y[j]], along_x[i] * along_y[j]
                sum_x += weight * _blend(row, z, along_z, 0)
                sum_y += weight * _blend(row, z, along_z, 1)
                sum_z += weight * _blend(row, z, along_z, 2)
        acceleration[particle, 0] = sum_x
        acceleration[particle, 1] = sum_y
        acceleration[particle, 2] = sum_z
