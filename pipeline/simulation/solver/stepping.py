"""A kick-drift-kick leapfrog in ln a.

The mesh kicks everything once in each long step. Within it every particle takes its own steps, the
long one halved as often as its forces need, and is kicked by pairs and by pressure at their ends.
"""

import math

import numpy as np

from ...common.arrays import Floats, Ints
from ...common.errors import DarkforestError
from ...common.jit import jit
from ...common.workers import Workers
from ...physics.constants import KM
from ...physics.ionization import HELIUM_PER_HYDROGEN, neutral_energy
from ..snapshot import GAS
from .grid import Grid, make_grid, part_of
from .mesh import Mesh
from .model import Model
from .pairs import pair_acceleration
from .particles import STAR, Particles, State
from .sph import Moment, pressure_kicks
from .thermal import make_thermal, radiate

#: The longest step in ln a.
_LONGEST = 0.1

#: A long step is at most this over the root of the typical speed, in mean separations per ln a.
_PACE = 0.08

#: A step is at most sqrt(2 x this x softening / acceleration).
_ACCURACY = 0.1

#: The shortest steps in a long one.
_TICKS = 2**12

#: Mesh cells in a mean separation, and in the range of the pair forces.
_MESH_REFINEMENT = 2
_PAIR_RANGE = 3.5


class Stepper:
    """Between long steps, momenta lack the kicks that end the last step of each particle."""

    def __init__(self, model: Model, state: State, workers: Workers) -> None:
        self.model, self.state, self._workers = model, state, workers
        mesh_cells = _MESH_REFINEMENT * model.side
        self._cells = int(mesh_cells / _PAIR_RANGE)
        self._mesh = Mesh(model.box, mesh_cells, model.box / self._cells)
        self.thermal = make_thermal(model, model.gas) if model.gas else None

    def step_towards(self, a_target: float) -> None:
        """Take one long step, of a length that reaches `a_target` in equal ones."""
        state, model, particles = self.state, self.model, self.state.particles
        speed = math.sqrt(3 * np.mean(np.square(particles.momentum))) * model.drift_rate(state.a)
        if not math.isfinite(speed + state.gas.energy.sum()):
            raise DarkforestError(
                f"The run in {model.output_folder} became unstable at z = {1 / state.a - 1:.2f}. "
                "Check its input tables, or use the mp-gadget engine."
            )
        longest = _LONGEST / max(1, _LONGEST / _PACE * math.sqrt(speed / model.spacing))
        left = math.log(a_target / state.a)
        steps = math.ceil(left / longest)
        self._run(left / steps)
        state.a = a_target if steps == 1 else state.a * math.exp(state.span)

    def synchronise(self) -> None:
        """Give the missing kicks, so that everything stands at one time."""
        self._run(0.0)

    def _run(self, span: float) -> None:
        """End the last long step and take one of `span` in ln a."""
        state, model, particles = self.state, self.model, self.state.particles
        long_range = self._mesh.acceleration(particles.position, particles.mass, self._workers)
        long_range *= state.a * model.drift_rate(state.a) / 2
        particles.momentum[:] += state.span * long_range
        tick, now = span / _TICKS, 0
        ends = np.zeros(len(particles.mass), np.int64)
        self._kick(ends, now, tick)
        particles.momentum[:] += span * long_range
        while span and now < _TICKS:
            then, now = now, int(ends.min())
            rate = model.drift_rate(state.a * math.exp((then + now) / 2 * tick))
            _drift(particles, rate * (now - then) * tick, model.box)
            if now < _TICKS:
                self._kick(ends, now, tick)
        state.span = span

    def _kick(self, ends: Ints, now: int, tick: float) -> None:
        """End the steps that end `now`, and begin the next ones."""
        model, particles = self.model, self.state.particles
        a = self.state.a * math.exp(now * tick)
        grid = make_grid(particles.position, model.box, self._cells)
        places = np.flatnonzero(ends[grid.order] == now)
        active = grid.order[places]
        pull = pair_acceleration(
            grid, particles.mass, places, model.box, model.softening, self._workers
        )
        rate = model.drift_rate(a)
        # A step starts only at a multiple of its own length.
        longest = now & -now or _TICKS
        stiffness = a * (tick * rate) ** 2 / (2 * _ACCURACY * model.softening)
        ticks = np.empty_like(ends)
        _end_steps(particles, active, pull, a * rate / 2, stiffness, longest, ticks)
        self._gas_kick(part_of(grid, particles.kind, GAS), ends, now, ticks, a, tick)
        _begin_steps(particles, active, pull, a * rate / 2, tick, ticks, ends)

    def _gas_kick(
        self, grid: Grid, ends: Ints, now: int, ticks: Ints, a: float, tick: float
    ) -> None:
        model, particles, gas = self.model, self.state.particles, self.state.gas
        places = np.flatnonzero(ends[grid.order] == now)
        if not (model.gas and self.thermal and len(places)):
            return
        active = grid.order[places]
        if a > model.a_start:
            radiate(self.thermal, gas, active, particles.step, math.log(a), self._workers)
        moment = Moment(model.box, model.gas.viscosity, model.drift_rate(a), tick)
        pressure_kicks(grid, places, particles, gas, ticks, moment, self._workers)

        dense = active[gas.density[active] > model.gas.star_overdensity * self.thermal.mean_density]
        ionized = (2 + 3 * HELIUM_PER_HYDROGEN) / (1 + HELIUM_PER_HYDROGEN)
        hottest = neutral_energy(model.gas.star_temperature) * ionized * (a / KM) ** 2
        stars = dense[gas.energy[dense] < hottest]
        particles.kind[stars], gas.a_converted[stars] = STAR, a


@jit()
def _drift(particles: Particles, duration: float, box: float) -> None:
    position, momentum = particles.position.reshape(-1), particles.momentum.reshape(-1)
    for n in range(len(position)):
        x = position[n] + duration * momentum[n]
        x -= box * np.floor(x * (1 / box))
        position[n] = x if 0 <= x < box else 0.0


@jit()
def _end_steps(
    particles: Particles,
    active: Ints,
    pull: Floats,
    half_rate: float,
    stiffness: float,
    longest: int,
    ticks: Ints,
) -> None:
    """Give the kick that ends each step, and put the length that gravity allows next in `ticks`."""
    for n in range(len(active)):
        i, length = active[n], longest
        for axis in range(3):
            particles.momentum[i, axis] += pull[n, axis] * half_rate * particles.step[i]
        strain = stiffness * math.sqrt(pull[n, 0] ** 2 + pull[n, 1] ** 2 + pull[n, 2] ** 2)
        while length > 1 and strain * length * length > 1:
            length //= 2
        ticks[i] = length


@jit()
def _begin_steps(
    particles: Particles,
    active: Ints,
    pull: Floats,
    half_rate: float,
    tick: float,
    ticks: Ints,
    ends: Ints,
) -> None:
    for n in range(len(active)):
        i = active[n]
        particles.step[i] = ticks[i] * tick
        ends[i] += ticks[i]
        for axis in range(3):
            particles.momentum[i, axis] += pull[n, axis] * half_rate * particles.step[i]
