"""What every simulation of a campaign shares."""

import re
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, field_validator

from ..common.settings import Settings

#: Raise this when the same settings would give different input files.
ALGORITHM_VERSION = 1

Engine = Literal["builtin", "mp-gadget"]

#: Names that other settings control, and that darkforest relies on afterwards.
_MANAGED = {
    "inputs": "Omega0 OmegaLambda OmegaBaryon HubbleParam HeliumHeatOn HeliumHeatAmp HeliumHeatExp",
    "simulation.box_mpc_h": "BoxSize",
    "simulation.particles": "Ngrid",
    "simulation.seed": "Seed",
    "simulation.redshifts": "OutputList TimeMax",
    "simulation.self_shielding": "SelfShieldingOn",
    "simulation.uv_table": "TreeCoolFile",
    "scheduler.simulate": "TimeLimitCPU MaxMemSizePerNode",
    "darkforest itself": "OutputDir FileBase InitCondFile SnapshotFileBase Redshift ProduceGas "
    "FileWithInputSpectrum FileWithTransferFunction WhichSpectrum Sigma8 InputPowerRedshift "
    "UnitLength_in_cm UnitMass_in_g UnitVelocity_in_cm_per_s",
}


def _passable(extra: dict[str, bool | int | float | str]) -> dict[str, bool | int | float | str]:
    for name, value in extra.items():
        for owner, names in _MANAGED.items():
            if name.casefold() in names.casefold().split():
                raise ValueError(f"{name} is set by {owner}; remove it here")
        if not re.fullmatch(r"\w+", name, re.ASCII):
            raise ValueError(f"{name!r} is not the name of a parameter")
        if not re.fullmatch(r"[^#%\r\n\0]+", str(value)):
            raise ValueError(f"{name} must be one line without # or %, which start a comment")
    return extra


Extra = Annotated[dict[str, bool | int | float | str], AfterValidator(_passable)]


class SimulationSettings(Settings):
    engine: Engine = Field("mp-gadget", description="mp-gadget, or builtin for rehearsals.")
    box_mpc_h: float = Field(10.0, gt=0, description="Comoving side of the box.")
    particles: int = Field(
        512, ge=4, le=8192, description="Particles along a side, for gas and for dark matter each."
    )
    seed: int = Field(9281110, ge=0, lt=2**31, description="The phases, which all runs share.")
    redshifts: tuple[Annotated[float, Field(ge=0, lt=99)], ...] = Field(
        (4.95, 4.58, 4.24), min_length=1, description="Snapshots: the mean redshifts of the data."
    )
    self_shielding: bool = Field(
        False, description="Rahmati et al. (2013). It delays reionization past z_rei."
    )
    uv_table: Path | None = Field(
        None, description="A TREECOOL file to use after reionization, in place of the embedded one."
    )
    genic: Extra = Field({}, description="Further MP-GenIC settings, as {Name: value}.")
    gadget: Extra = Field({}, description="Further MP-Gadget settings, as {Name: value}.")

    @field_validator("redshifts")
    @classmethod
    def _earliest_first(cls, redshifts: tuple[float, ...]) -> tuple[float, ...]:
        if len(set(redshifts)) < len(redshifts):
            raise ValueError("a redshift is listed twice")
        return tuple(sorted(redshifts, reverse=True))


class Launch(Settings):
    """How MP-Gadget is started at this site. None of it affects results."""

    genic_binary: str = Field("MP-GenIC", description="A path, or a name on PATH.")
    gadget_binary: str = Field("MP-Gadget", description="A path, or a name on PATH.")
    launcher: str = Field(
        "mpirun --bind-to none -np {ranks}",
        description="Starts an MPI program; {ranks}, {nodes} and {threads} are filled in.",
    )
