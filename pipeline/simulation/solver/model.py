"""What the parameter files ask for, in MP-Gadget's units: comoving kpc/h, km/s, 1e10 Msun/h."""

import logging
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ...common.errors import InputError
from ...physics.background import Cosmology
from ...physics.constants import CMB_TEMPERATURE_K
from ...physics.treecool import UVTable, read_treecool
from ..paramfile import ParamFile
from ..snapshot import CRITICAL_DENSITY

log = logging.getLogger(__name__)

#: H0 in km/s per kpc/h.
HUBBLE = 0.1

#: Newton's constant in these units.
NEWTON = 3 * HUBBLE**2 / (8 * math.pi * CRITICAL_DENSITY)


@dataclass(frozen=True)
class GasModel:
    """`uv` is None without cooling, and `star_overdensity` is infinite without star formation."""

    uv: UVTable | None
    self_shielding: bool
    heat_amplitude: float
    heat_slope: float
    heat_threshold: float
    first_temperature: float
    least_temperature: float
    viscosity: float
    star_overdensity: float
    star_temperature: float


@dataclass(frozen=True)
class HaloModel:
    """`linking_length` is in units of the mean separation."""

    linking_length: float
    fewest_members: int
    save_members: bool


@dataclass(frozen=True)
class Model:
    """`side` counts particles of one kind along an axis; `softening` is Plummer's length."""

    cosmology: Cosmology
    radiation: bool
    box: float
    side: int
    softening: float
    a_start: float
    outputs: tuple[float, ...]
    output_folder: Path
    gas: GasModel | None
    halos: HaloModel | None

    @property
    def spacing(self) -> float:
        return self.box / self.side

    @cached_property
    def omega_radiation(self) -> float:
        return self.cosmology.omega_radiation if self.radiation else 0.0

    def hubble(self, a: Any) -> Any:
        """H in km/s per physical kpc/h, for one scale factor or an array."""
        matter = self.cosmology.omega_m
        return HUBBLE * (self.omega_radiation / a**4 + matter / a**3 + 1 - matter) ** 0.5

    def drift_rate(self, a: float) -> float:
        """d(tau) / d(ln a), where d(tau) = dt / a^2 turns momentum into displacement."""
        return float(1 / (a * a * self.hubble(a)))


def read_model(genic: ParamFile, gadget: ParamFile) -> Model:
    box, side = bounded(genic, "BoxSize", 1e-3), whole(genic, "Ngrid", 8, 1000)
    a_start = 1 / (1 + bounded(genic, "Redshift", 0, 1000, default=99))
    a_end = bounded(gadget, "TimeMax", a_start, default=1)
    listed = []
    for a in gadget.numbers("OutputList"):
        if a_start <= a < a_end * (1 - 1e-9):
            listed.append(a)
        elif not math.isclose(a, a_end, rel_tol=2e-9):
            log.warning(
                "%s: OutputList has %g, outside the run's scale factors, %g to %g; it is skipped",
                *(gadget.path, a, a_start, a_end),
            )
    omega_m = bounded(genic, "Omega0", 1e-3, 1)
    omega_b = bounded(genic, "OmegaBaryon", 1e-9, 0.99 * omega_m)
    halos = HaloModel(
        bounded(gadget, "FOFHaloLinkingLength", 1e-3, 1, default=0.2),
        whole(gadget, "FOFHaloMinLength", 1, default=32),
        bool(gadget.number("FOFSaveParticles", 1)),
    )
    return Model(
        cosmology=Cosmology(omega_m, omega_b, bounded(genic, "HubbleParam", 1e-3)),
        radiation=bool(gadget.number("RadiationOn", 1)),
        box=box,
        side=side,
        softening=bounded(gadget, "GravitySoftening", 1e-3, 0.5, default=1 / 30) * box / side,
        a_start=a_start,
        outputs=tuple(sorted({*listed, a_end})),
        output_folder=gadget.file("OutputDir"),
        gas=_gas_model(gadget, a_start) if genic.number("ProduceGas", 0) else None,
        halos=halos if gadget.number("SnapshotWithFOF", 0) else None,
    )


def _gas_model(gadget: ParamFile, a_start: float) -> GasModel:
    rescaled, stars = gadget.number("HeliumHeatOn", 0), gadget.number("StarformationOn")
    first = bounded(gadget, "InitGasTemp", -1, default=-1)
    return GasModel(
        uv=read_treecool(gadget.file("TreeCoolFile")) if gadget.number("CoolingOn") else None,
        self_shielding=bool(gadget.number("SelfShieldingOn", 1)),
        heat_amplitude=bounded(gadget, "HeliumHeatAmp", 0, default=1) if rescaled else 1.0,
        heat_slope=bounded(gadget, "HeliumHeatExp", -10, 10, default=0) if rescaled else 0.0,
        heat_threshold=bounded(gadget, "HeliumHeatThresh", 1e-3, default=10),
        first_temperature=first if first > 0 else CMB_TEMPERATURE_K / a_start,
        least_temperature=bounded(gadget, "MinGasTemp", 0, default=5),
        viscosity=bounded(gadget, "ArtBulkViscConst", 0, default=0.75),
        star_overdensity=bounded(gadget, "CritOverDensity", 1, default=57.7) if stars else math.inf,
        star_temperature=bounded(gadget, "QuickLymanAlphaTempThresh", 0, default=1e5),
    )


def bounded(
    file: ParamFile, name: str, low: float, high: float = 1e30, *, default: float | None = None
) -> float:
    """A setting that must lie within limits."""
    value = file.number(name, default)
    if not low <= value <= high:
        raise InputError(
            f"{file.path}: {name} is {value:g}. The built-in solver needs a value from {low:g} "
            f"to {high:g}."
        )
    return value


def whole(
    file: ParamFile, name: str, low: float, high: float = 1e30, *, default: int | None = None
) -> int:
    """A setting that must be a whole number within limits."""
    value = bounded(file, name, low, high, default=default)
    if value % 1:
        raise InputError(f"{file.path}: {name} is {value:g}, but must be a whole number.")
    return int(value)
