"""Sums over the neighbours of one gas particle, with the cubic spline kernel."""

import math

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Singles
from ...common.jit import jit
from .grid import WHOLE, Grid, neighbours, separation

#: The sum of kernel weights when the support is twice the local separation: 33.5 neighbours.
_WEIGHT = math.pi

_LARGEST_SUPPORT = 0.49 * WHOLE

#: Neighbours are padded to a multiple of this with ones outside the kernel.
LANES = 8


@jit(fastmath=True)
def _weights(squares: Singles, count: int, support: float) -> tuple[float, float]:
    """The sums of w(q) and of -q dw/dq, where the kernel is 8 w / (pi support^3)."""
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    inverse, weight, slope = np.float32(1 / support), zero, zero
    for n in range(count):
        q = np.sqrt(squares[n]) * inverse
        outer, inner = max(one - q, zero), max(half - q, zero)
        outer2, inner2 = outer * outer, np.float32(4) * inner * inner
        weight += outer2 * outer - inner2 * inner
        slope += q * (outer2 - inner2)
    return 2.0 * float(weight), 6.0 * float(slope)


@jit(fastmath=True)
def fit_support(
    grid: Grid, place: int, support: float, found: NDArray[np.uint32], squares: Singles
) -> tuple[float, float, float, int]:
    """From a guess: the support, its two `_weights`, and the count of neighbours in `found`.

    Lengths are in the grid's integer units. `squares` is room for their squared distances.
    """
    coordinates = grid.coordinates
    searched, low, high, count = 0.0, 0.0, WHOLE, 0
    support = min(support, _LARGEST_SUPPORT)
    for _ in range(100):
        if support > searched:
            searched = min(1.06 * support, _LARGEST_SUPPORT)
            count = neighbours(grid, place, searched, found)
            for n in range(count):
                dx = separation(coordinates[0, place], coordinates[0, found[n]])
                dy = separation(coordinates[1, place], coordinates[1, found[n]])
                dz = separation(coordinates[2, place], coordinates[2, found[n]])
                squares[n] = dx * dx + dy * dy + dz * dz
            for n in range(count, count + -count % LANES):
                squares[n] = WHOLE**2
        weight, slope = _weights(squares, count + -count % LANES, support)
        if abs(weight - _WEIGHT) < 0.01 * _WEIGHT or high - low < 1e-4 * support:
            break
        if weight > _WEIGHT:
            high = support
        elif support == _LARGEST_SUPPORT:
            break
        else:
            low = support
        better = support * (1 + min(max((_WEIGHT - weight) / (slope + 1e-9), -0.3), 0.3))
        support = min(better if low < better < high else (low + high) / 2, _LARGEST_SUPPORT)
    inside = 0
    for n in range(count):
        found[inside] = found[n]
        inside += (squares[n] < np.float32(support**2)) & (squares[n] > 0)
    return support, weight, slope, inside


@jit(fastmath=True)
def flow(pairs: Singles, count: int, support: float, hubble: float) -> tuple[float, float, float]:
    """Unnormalised convergence and vorticity, and the neighbours' part of the signal speed.

    Rows of `pairs` are the separation, the relative momentum and the neighbour's sound speed,
    density and switch. This adds -(dw/dq) / r, r and the speed of approach with the Hubble flow.
    """
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    inverse, expansion = np.float32(1 / support), np.float32(hubble)
    convergence = curl_x = curl_y = curl_z = zero
    # Positive floats are ordered as their bits are, and only a maximum of integers vectorises.
    signal = np.int32(0)
    for n in range(count):
        dx, dy, dz = pairs[0, n], pairs[1, n], pairs[2, n]
        vx, vy, vz = pairs[3, n], pairs[4, n], pairs[5, n]
        r = np.sqrt(dx * dx + dy * dy + dz * dz)
        outer, inner = max(one - r * inverse, zero), max(half - r * inverse, zero)
        slope = (np.float32(6) * outer * outer - np.float32(24) * inner * inner) / r
        radial = dx * vx + dy * vy + dz * vz
        convergence -= slope * radial
        curl_x += slope * (dy * vz - dz * vy)
        curl_y += slope * (dz * vx - dx * vz)
        curl_z += slope * (dx * vy - dy * vx)
        approach = max(-radial / r - expansion * r, zero)
        signal = max(signal, np.float32(pairs[6, n] + np.float32(3) * approach).view(np.int32))
        pairs[9, n], pairs[10, n], pairs[11, n] = slope, r, approach
    curl = np.sqrt(curl_x * curl_x + curl_y * curl_y + curl_z * curl_z)
    return float(convergence), float(curl), float(np.int32(signal).view(np.float32))


@jit(fastmath=True)
def exchange(
    pairs: Singles,
    count: int,
    strengths: tuple[np.float32, np.float32],
    own: tuple[np.float32, np.float32, np.float32],
    kicks: Singles,
    used: int,
) -> tuple[np.float32, ...]:
    """Write each neighbour's kick and return the reaction. The viscosity is Monaghan's (1997)."""
    (pressure, friction), (sound, density, compression) = strengths, own
    sum_x = sum_y = sum_z = drag_x = drag_y = drag_z = sum_heat = np.float32(0)
    first = np.uint64(used)
    for n in range(np.uint64(count)):
        slope, r, approach = pairs[9, n], pairs[10, n], pairs[11, n]
        signal = sound + pairs[6, n] + np.float32(3) * approach
        switch = (compression + pairs[8, n]) / (density + pairs[7, n])
        viscous = friction * signal * approach * switch * slope
        # Viscosity may stop an approach, but never reverse it.
        viscous = min(viscous, np.float32(0.25) * approach / r)
        push = pressure * slope + viscous
        dx, dy, dz = pairs[0, n], pairs[1, n], pairs[2, n]
        heat = np.float32(0.5) * viscous * approach * r
        entry = first + n
        kicks[0, entry], kicks[1, entry], kicks[2, entry] = -push * dx, -push * dy, -push * dz
        kicks[3, entry], kicks[4, entry] = -viscous * dx, -viscous * dy
        kicks[5, entry], kicks[6, entry] = -viscous * dz, heat
        sum_x, sum_y, sum_z = sum_x + push * dx, sum_y + push * dy, sum_z + push * dz
        drag_x, drag_y, drag_z = drag_x + viscous * dx, drag_y + viscous * dy, drag_z + viscous * dz
        sum_heat += heat
    return sum_x, sum_y, sum_z, drag_x, drag_y, drag_z, sum_heat
