"""Snapshots and halo catalogues in MP-Gadget's layout."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Ints
from ...common.files import write_text
from ...physics.constants import CMB_TEMPERATURE_K
from ..snapshot import DARK_MATTER, GAS, UNIT_LENGTH_CM, UNIT_MASS_G, UNIT_VELOCITY_CM_S
from ..snapshot_files import KINDS, creating_bigfile
from .halos import find_groups, group_blocks, members_in_order
from .model import Model
from .particles import STAR, State
from .thermal import Thermal, ionization
from .version import CODE_VERSION

Blocks = dict[str, NDArray[Any]]

_CUBIC_KERNEL = 1


def write_output(model: Model, state: State, thermal: Thermal | None, number: int) -> None:
    """Write what an earlier attempt has not; a repeated step gives the same particles."""
    particles, folder = state.particles, model.output_folder
    attributes = _header(model, state)
    groups = find_groups(particles, model.box, model.halos) if model.halos else None
    if not (snapshot := folder / f"PART_{number:03d}").exists():
        everything = np.arange(len(particles.mass))
        _write_bigfile(snapshot, attributes, _particle_blocks(state, thermal, everything, groups))
    if model.halos and groups is not None and not (halos := folder / f"PIG_{number:03d}").exists():
        blocks = group_blocks(particles, groups, model.box, state.a)
        lengths = blocks["FOFGroups/LengthByType"]
        del attributes["TotNumPart"], attributes["TotNumPartInit"]
        attributes["NumFOFGroupsTotal"] = np.uint64(len(lengths))
        attributes["NumPartInGroupTotal"] = lengths.sum(axis=0, dtype=np.uint64)
        if model.halos.save_members:
            blocks |= _particle_blocks(state, thermal, members_in_order(groups), groups)
        _write_bigfile(halos, attributes, blocks)
    lines = (f"{n:03d} {a:g}\n" for n, a in enumerate(model.outputs[: number + 1]))
    write_text(folder / "Snapshots.txt", "".join(lines))


def _header(model: Model, state: State) -> dict[str, Any]:
    cosmology, particles, a = model.cosmology, state.particles, state.a
    counts, masses = np.zeros(KINDS, np.uint64), np.zeros(KINDS)
    counts[GAS], counts[DARK_MATTER] = len(state.gas.energy), model.side**3
    masses[DARK_MATTER] = particles.mass[-1]
    masses[[GAS, STAR]] = particles.mass[0] if model.gas else 0
    return {
        "BoxSize": model.box,
        "CMBTemperature": CMB_TEMPERATURE_K,
        "CodeVersion": CODE_VERSION,
        "DensityKernel": np.int32(_CUBIC_KERNEL),
        "HubbleParam": cosmology.h,
        "MassTable": masses,
        "Omega0": cosmology.omega_m,
        "OmegaBaryon": cosmology.omega_b,
        "OmegaLambda": 1 - cosmology.omega_m,
        **dict.fromkeys(["OmegaFld", "OmegaK", "OmegaUR", "WA_Fld"], 0.0),
        "W0_Fld": -1.0,
        "RSDFactor": 1 / (a * model.hubble(a)),
        "Time": a,
        "TimeIC": model.a_start,
        "TotNumPart": np.bincount(particles.kind, minlength=KINDS).astype(np.uint64),
        "TotNumPartInit": counts,
        "UnitLength_in_cm": UNIT_LENGTH_CM,
        "UnitMass_in_g": UNIT_MASS_G,
        "UnitVelocity_in_cm_per_s": UNIT_VELOCITY_CM_S,
        "UsePeculiarVelocity": np.int32(1),
        "class_radiation_convention": np.int32(0),
    }


def _particle_blocks(
    state: State, thermal: Thermal | None, members: Ints, groups: NDArray[np.uint32] | None
) -> Blocks:
    """The blocks of some particles, with their `GroupID` if there are groups."""
    particles, gas = state.particles, state.gas
    blocks: Blocks = {}
    for kind in (GAS, DARK_MATTER, STAR) if thermal else (DARK_MATTER,):
        which = members[particles.kind[members] == kind]
        singles = {"Velocity": particles.momentum[which] / state.a, "Mass": particles.mass[which]}
        if kind == GAS and thermal:
            electrons, neutral = ionization(thermal, gas, which, state.a)
            singles |= {
                "Density": gas.density[which],
                "SmoothingLength": gas.support[which],
                "InternalEnergy": gas.energy[which] / state.a**2,
                "ElectronAbundance": electrons,
                "NeutralHydrogenFraction": neutral,
                "StarFormationRate": np.zeros(len(which)),
                "Metallicity": np.zeros(len(which)),
            }
        elif kind == STAR:
            singles["StarFormationTime"] = gas.a_converted[which]
        own: Blocks = {name: values.astype(np.float32) for name, values in singles.items()}
        own |= {"Position": particles.position[which], "ID": particles.id[which]}
        if groups is not None:
            own["GroupID"] = groups[which]
        blocks |= {f"{kind}/{name}": values for name, values in own.items()}
    return blocks


def _write_bigfile(path: Path, attributes: Mapping[str, Any], blocks: Blocks) -> None:
    with creating_bigfile(path, attributes) as file:
        for name, values in blocks.items():
            dtype = np.dtype((values.dtype, values.shape[1:]))
            with file.create(name, dtype, len(values), Nfile=1) as block:
                block.write(0, values)
