"""Smoothed particle hydrodynamics (Springel & Hernquist 2002) with the cubic spline.

Each particle's internal energy is a potential for itself and for the particles within its kernel,
and kicks them all once in each of its own time steps. So one search gives both its density and its
forces, momentum is conserved between unequal steps, and a fast particle acts at once on slow ones.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats, Ints
from ...common.jit import jit
from .grid import WHOLE, Grid, neighbours, separation
from .particles import Gas, Particles, Singles
from .workers import Workers

#: The sum of kernel weights when the support is twice the local separation: 33.5 neighbours.
_WEIGHT = math.pi

#: A step lets a signal cross this much of a kernel, and changes ln(density) by at most as much.
_COURANT = 0.4

_LARGEST_SUPPORT = 0.49 * WHOLE

#: Neighbours are padded to a multiple of this with ones outside the kernel.
_LANES = 8

# A kick holds the momentum, the viscous part of that, and the viscous heat.
_VISCOUS, _HEAT, _KICK = 3, 6, 7

# Columns of what a particle needs of its neighbours.
_SOUND, _DENSITY, _COMPRESSION = 3, 4, 5


class Moment(NamedTuple):
    """`drift_rate` is that of the model; `tick` is the shortest time step, in ln a."""

    box: float
    viscosity: float
    drift_rate: float
    tick: float


def pressure_kicks(
    grid: Grid,
    places: Ints,
    particles: Particles,
    gas: Gas,
    ticks: Ints,
    moment: Moment,
    workers: Workers,
) -> None:
    """Update the gas at `places`, shorten its next steps in `ticks`, and apply its kicks.

    The kicks are added in a fixed order, which makes the sums independent of the threads.
    """
    known = np.empty((len(grid.order), 6), np.float32)
    _tabulate(grid.order, particles.momentum, gas, known)
    received = np.zeros((len(grid.order), _KICK), np.float32)
    arguments = places, grid, known, particles, gas, ticks, moment
    for receivers, kicks in workers.over(_interact, len(places), 512, *arguments):
        _accumulate(receivers, kicks, received)
    _apply(grid.order, received, particles.momentum, gas.energy)


@jit(fastmath=True)
def _tabulate(order: Ints, momentum: Floats, gas: Gas, known: Singles) -> None:
    for place in range(len(order)):
        particle = np.uint64(order[place])
        for axis in range(3):
            known[place, axis] = momentum[particle, axis]
        known[place, _SOUND] = np.sqrt(np.float32(10 / 9 * gas.energy[particle]))
        known[place, _DENSITY] = gas.density[particle]
        known[place, _COMPRESSION] = gas.compression[particle]


@jit()
def _accumulate(receivers: NDArray[np.uint32], kicks: Singles, received: Singles) -> None:
    for entry in range(len(receivers)):
        for column in range(_KICK):
            received[receivers[entry], column] += kicks[column, entry]


@jit()
def _apply(order: Ints, received: Singles, momentum: Floats, energy: Floats) -> None:
    """The heat is the work of viscosity at the velocities halfway through the kick."""
    for place in range(len(order)):
        particle, heat = np.uint64(order[place]), received[place, _HEAT]
        for axis in range(3):
            momentum[particle, axis] += received[place, axis]
            heat -= received[place, _VISCOUS + axis] * received[place, axis] / 2
        energy[particle] += max(heat, 0.0)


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
def _fit_support(
    grid: Grid, place: int, support: float, found: NDArray[np.uint32], squares: Singles
) -> tuple[float, float, float, int]:
    """From a guess: the support, its two `_weights`, and the count of neighbours in `found`."""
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
            for n in range(count, count + -count % _LANES):
                squares[n] = WHOLE**2
        weight, slope = _weights(squares, count + -count % _LANES, support)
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
def _interact(
    first: int,
    last: int,
    places: Ints,
    grid: Grid,
    known: Singles,
    particles: Particles,
    gas: Gas,
    ticks: Ints,
    moment: Moment,
) -> tuple[NDArray[np.uint32], Singles]:
    """The places that the particles of a range kick, and the momentum and heat that each gets."""
    coordinates, unit = grid.coordinates, np.float32(moment.box / WHOLE)
    found = np.empty(len(grid.order) + 1, np.uint32)
    squares = np.empty(len(found) + _LANES, np.float32)
    room = 40 * (last - first)
    receivers, kicks = np.empty(room, np.uint32), np.empty((_KICK, room), np.float32)
    pairs = np.empty((12, 8 * _LANES), np.float32)
    used = 0
    for target in range(first, last):
        place = places[target]
        i = grid.order[place]
        guess = gas.support[i] / unit * (1 - gas.growth[i] * particles.step[i] / 3)
        support, weight, slope, count = _fit_support(grid, place, guess, found, squares)
        support *= float(unit)
        density = particles.mass[i] * 8 / math.pi * weight / support**3
        if gas.density[i] > 0:
            gas.energy[i] *= (density / gas.density[i]) ** (2 / 3)
        gas.support[i], gas.density[i] = support, density

        padded = count + -count % _LANES
        if padded > pairs.shape[1]:
            pairs = np.empty((12, padded), np.float32)
        if used + padded >= len(receivers):
            receivers, kicks = _enlarged(receivers, kicks, used, 2 * (used + padded) + 1)
        for n in range(count):
            other = found[n]
            receivers[np.uint64(used + n)] = other
            for axis in range(3):
                apart = separation(coordinates[axis, place], coordinates[axis, other])
                pairs[axis, n] = apart * unit
                pairs[3 + axis, n] = known[place, axis] - known[other, axis]
                pairs[6 + axis, n] = known[other, 3 + axis]
        for n in range(count, padded):
            for row in range(9):
                pairs[row, n] = support if row < 3 else 0
        sound = math.sqrt(10 / 9 * gas.energy[i])
        convergence, curl, signal = _flow(pairs, padded, support, 1 / moment.drift_rate)
        # The factor 3 weight / slope accounts for the change of the support with the density.
        gradient = 3 / (support * max(slope, 0.1))
        convergence, curl = convergence * gradient, curl * gradient
        gas.growth[i] = convergence * moment.drift_rate
        gas.compression[i] = abs(convergence) / (abs(convergence) + curl + 1e-4 * sound / support)

        pace = max((sound + signal) / support, abs(convergence)) * moment.drift_rate
        while ticks[i] > 1 and ticks[i] * moment.tick * pace > _COURANT:
            ticks[i] //= 2
        duration = (particles.step[i] + ticks[i] * moment.tick) / 2 * moment.drift_rate
        pressure = 2 / 3 * gas.energy[i] * gradient * duration
        friction = moment.viscosity * density * duration / (4 * support * weight)
        own = np.float32(sound), np.float32(density), np.float32(gas.compression[i])
        strengths = np.float32(pressure), np.float32(friction)
        reaction = _exchange(pairs, padded, strengths, own, kicks, used)
        for column in range(_KICK):
            kicks[column, used + count] = reaction[column]
        receivers[used + count] = place
        used += count + 1
    return receivers[:used], kicks


@jit()
def _enlarged(
    receivers: NDArray[np.uint32], kicks: Singles, used: int, room: int
) -> tuple[NDArray[np.uint32], Singles]:
    more_receivers, more_kicks = np.empty(room, np.uint32), np.empty((_KICK, room), np.float32)
    for entry in range(used):
        more_receivers[entry] = receivers[entry]
        for column in range(_KICK):
            more_kicks[column, entry] = kicks[column, entry]
    return more_receivers, more_kicks


@jit(fastmath=True)
def _flow(pairs: Singles, count: int, support: float, hubble: float) -> tuple[float, float, float]:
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
def _exchange(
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
