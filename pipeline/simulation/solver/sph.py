"""Smoothed particle hydrodynamics (Springel & Hernquist 2002).

Each particle's internal energy is a potential for itself and for the particles within its kernel,
and kicks them all once in each of its own time steps. So one search gives both its density and its
forces, momentum is conserved between unequal steps, and a fast particle acts at once on slow ones.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats, Ints, Singles
from ...common.jit import jit
from ...common.workers import Workers
from .grid import WHOLE, Grid, separation
from .particles import Gas, Particles
from .spline import LANES, exchange, fit_support, flow

#: A step lets a signal cross this much of a kernel, and changes ln(density) by at most as much.
_COURANT = 0.4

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
    squares = np.empty(len(found) + LANES, np.float32)
    room = 40 * (last - first)
    receivers, kicks = np.empty(room, np.uint32), np.empty((_KICK, room), np.float32)
    pairs = np.empty((12, 8 * LANES), np.float32)
    used = 0
    for target in range(first, last):
        place = places[target]
        i = grid.order[place]
        guess = gas.support[i] / unit * (1 - gas.growth[i] * particles.step[i] / 3)
        support, weight, slope, count = fit_support(grid, place, guess, found, squares)
        support *= float(unit)
        density = particles.mass[i] * 8 / math.pi * weight / support**3
        if gas.density[i] > 0:
            gas.energy[i] *= (density / gas.density[i]) ** (2 / 3)
        gas.support[i], gas.density[i] = support, density

        padded = count + -count % LANES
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
        convergence, curl, signal = flow(pairs, padded, support, 1 / moment.drift_rate)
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
        reaction = exchange(pairs, padded, strengths, own, kicks, used)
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
