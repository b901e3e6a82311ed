"""The gas of a snapshot, checked and read a chunk at a time."""

import logging
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..common.arrays import Floats, Singles
from ..common.errors import InputError
from ..physics.constants import BOLTZMANN, GAS_HYDROGEN_FRACTION, KM, PROTON_MASS
from ..simulation.snapshot import CRITICAL_DENSITY, GAS, Snapshot

log = logging.getLogger(__name__)

#: The blocks that spectra are made from.
BLOCKS = (
    "Position",
    "Velocity",
    "Density",
    "SmoothingLength",
    "InternalEnergy",
    "ElectronAbundance",
    "NeutralHydrogenFraction",
)

#: Each kernel's support, in units of the mean distance between particles.
_SUPPORT = {"cubic": 2.0, "quartic": 2.5, "quintic": 3.0}

CHUNK_PARTICLES = 1 << 17

_MASS_TOLERANCE = 0.02

#: The gas cannot outweigh the baryons. A sample of unequal masses is allowed this much error.
_MOST_GAS = 1.25

_LIGHT_KM_S = 3e5
_ROUNDING = 1e-4


class Gas(NamedTuple):
    """Particles in the snapshot reader's units, with temperature in K."""

    position: Floats
    velocity: Singles
    density: Singles
    smoothing_length: Singles
    temperature: Singles
    neutral_fraction: Singles


def require_gas(snapshot: Snapshot) -> None:
    """Raise InputError unless the snapshot is whole and has what spectra need."""
    if not snapshot.header.counts[GAS]:
        raise InputError(f"The snapshot {snapshot.path} has no gas. Name a hydrodynamical one.")
    if not snapshot.header.cosmology.omega_b > 0:
        raise InputError(
            f"The header of {snapshot.path} gives the baryon density as "
            f"{snapshot.header.cosmology.omega_b:g}. Set its OmegaBaryon."
        )
    snapshot.require_flat_lambda()
    snapshot.require(GAS, BLOCKS)
    snapshot.verify()
    header, mass = snapshot.header, _sample(snapshot, "Mass")
    if not np.all((mass > 0) & np.isfinite(mass)):
        raise InputError(f"In {snapshot.path}, a gas Mass is not positive. Check the simulation.")
    baryons = header.cosmology.omega_b * CRITICAL_DENSITY * header.box_kpc_h**3
    if (share := np.median(mass) * header.counts[GAS] / baryons) > _MOST_GAS:
        raise InputError(
            f"The gas of {snapshot.path} weighs {share:.3g} times the baryons of its box. "
            "Check OmegaBaryon, UnitMass_in_g and UnitLength_in_cm in its header."
        )


def _sample(snapshot: Snapshot, block: str) -> Floats:
    """Some thousands of values from all over a block."""
    count = snapshot.header.counts[GAS]
    starts = range(0, count, max(512, count // 16))
    return np.concatenate([snapshot.read(GAS, block, i, i + 512) for i in starts], dtype=float)


def read_gas(snapshot: Snapshot, particles: range) -> Gas:
    box = snapshot.header.box_kpc_h

    def read(block: str, low: float, high: float, dtype: type = np.float32) -> NDArray[Any]:
        values = snapshot.read(GAS, block, particles.start, particles.stop)
        if not low <= values.min() <= values.max() <= high:
            where = tuple(np.argwhere(~((values >= low) & (values <= high)))[0])
            raise InputError(
                f"In {snapshot.path}, gas particle {particles.start + where[0]} has {block} = "
                f"{values[where]:g}, outside [{low:g}, {high:g}]. Check the simulation's log."
            )
        return np.ascontiguousarray(values, dtype)

    # T = (2/3) u mu m_p / k, with the mean molecular weight mu = 4 / (1 + 3 X + 4 X n_e / n_H).
    x = GAS_HYDROGEN_FRACTION
    kelvin = 2 / 3 * KM**2 * PROTON_MASS / BOLTZMANN / x
    temperature = read("InternalEnergy", 0, _LIGHT_KM_S**2) * kelvin
    temperature /= read("ElectronAbundance", -_ROUNDING, 10) + (1 + 3 * x) / (4 * x)
    return Gas(
        position=read("Position", -box, 2 * box, np.float64),
        velocity=read("Velocity", -_LIGHT_KM_S, _LIGHT_KM_S),
        density=read("Density", 0, 1e10),
        smoothing_length=read("SmoothingLength", 0, 2 * box),
        temperature=temperature,
        neutral_fraction=read("NeutralHydrogenFraction", -_ROUNDING, 1 + _ROUNDING),
    )


def radius_per_smoothing_length(snapshot: Snapshot) -> float:
    """The factor from SmoothingLength to the radius r that conserves mass.

    A particle is laid down as a cubic spline of support r that holds the mass Density r^3. With
    MP-Gadget's usual number of neighbours, r = SmoothingLength / 2, 2.5 or 3 by kernel makes that
    the particle's own mass to 1%. For other snapshots the factor is measured on a sample.
    """
    usual = 1 / _SUPPORT[snapshot.header.kernel or "cubic"]
    density, length, mass = (
        _sample(snapshot, block) for block in ("Density", "SmoothingLength", "Mass")
    )
    held = density * (usual * length) ** 3 / mass
    held = held[(held > 0) & np.isfinite(held)]
    surplus = float(np.median(held)) if len(held) else 1.0
    if abs(surplus - 1) <= _MASS_TOLERANCE:
        return usual
    log.info("%s: kernels would hold %.3g of the gas mass; resizing them", snapshot.path, surplus)
    return usual / float(np.cbrt(surplus))
