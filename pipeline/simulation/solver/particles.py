"""The whole state of a run, and its checkpoint."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats, Ints
from ...common.errors import DarkforestError, InputError
from ...common.files import replacing
from ...physics.constants import KM
from ...physics.ionization import neutral_energy
from ..snapshot import GAS
from .model import Model

STAR = 4


class Particles(NamedTuple):
    """Gas comes first. `momentum` is a^2 dx/dt; `step` is the current time step in ln a."""

    position: Floats
    momentum: Floats
    mass: Floats
    kind: NDArray[np.int8]
    id: NDArray[np.uint64]
    step: Floats


class Gas(NamedTuple):
    """One entry for each particle that began as gas, as of its last time step.

    `energy` is a^2 times the internal energy at the comoving `density`, which expansion leaves
    unchanged. `growth` is d(ln density) / d(ln a), and `compression` is the Balsara (1995) switch.
    """

    energy: Floats
    density: Floats
    support: Floats
    growth: Floats
    compression: Floats
    electrons: Floats
    a_converted: Floats


@dataclass
class State:
    """A run between two long steps. `span` is the length in ln a of the one just taken."""

    a: float
    span: float
    particles: Particles
    gas: Gas


def first_state(
    model: Model,
    position: Floats,
    velocity: Floats,
    mass: Floats,
    kind: NDArray[np.int8],
    ids: Ints,
) -> State:
    """The state at the start, from comoving positions and peculiar velocities."""
    a, count = model.a_start, np.count_nonzero(kind == GAS)
    particles = Particles(
        position % model.box, a * velocity, mass, kind, ids.astype(np.uint64), np.zeros(len(ids))
    )
    gas = Gas(*(np.zeros(count) for _ in Gas._fields))
    if model.gas:
        gas.energy[:] = a**2 * neutral_energy(model.gas.first_temperature) / KM**2
        gas.support[:] = 2 * model.box / count ** (1 / 3)
    return State(a, 0.0, particles, gas)


def save_checkpoint(path: Path, state: State, key: str) -> None:
    arrays = {**state.particles._asdict(), **state.gas._asdict()}
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, key=key, a=state.a, span=state.span, **arrays)


def load_checkpoint(path: Path, key: str) -> State:
    """The saved state, which must have come from the inputs that `key` stands for."""
    cure = f"Delete it and the snapshots in {path.parent} to start again."
    try:
        with path.open("rb") as file, np.load(file) as saved:
            if saved["key"] != key:
                raise InputError(f"{path} was made from other inputs or by another version. {cure}")
            particles = Particles(*(saved[name] for name in Particles._fields))
            gas = Gas(*(saved[name] for name in Gas._fields))
            return State(float(saved["a"]), float(saved["span"]), particles, gas)
    except (zipfile.BadZipFile, ValueError, KeyError, EOFError):
        raise DarkforestError(f"The checkpoint {path} is damaged. {cure}") from None
