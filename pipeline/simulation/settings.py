"""What every simulation of a campaign shares."""

import re
import shlex
import shutil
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
    "the simulation's redshift": "OutputList TimeMax",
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
        if name.casefold() == "nmesh" and not isinstance(value, int):
            raise ValueError(f"{name} is {value!r}, but must be a whole number")
        if not re.fullmatch(r"[^#%\r\n\0]+", str(value)):
            raise ValueError(f"{name} must be one line without # or %, which start a comment")
    return extra


Extra = Annotated[dict[str, bool | int | float | str], AfterValidator(_passable)]
Box = Annotated[float, Field(gt=0, description="Comoving side of the box.")]
Seed = Annotated[int, Field(ge=0, lt=2**31)]
Redshift = Annotated[float, Field(ge=0, lt=99)]


class BoxSettings(Settings):
    """Of any simulation."""

    engine: Engine = Field(default="mp-gadget", description="mp-gadget, or builtin for rehearsals.")
    box_mpc_h: Box
    particles: int = Field(
        default=512, ge=4, le=8192, description="Particles of each kind along a side."
    )
    seed: Seed
    genic: Extra = Field(default={}, description="Further MP-GenIC settings, as {Name: value}.")
    gadget: Extra = Field(default={}, description="Further MP-Gadget settings, as {Name: value}.")


class GravitySettings(BoxSettings):
    """Of a simulation without gas."""

    box_mpc_h: Box = 1000.0
    seed: Seed = Field(default=0, description="From this and its id, each run gets its own phases.")
    redshift: Redshift = Field(default=0.0, description="Of the snapshot and its halos.")


class SimulationSettings(BoxSettings):
    """Of a simulation of the forest."""

    box_mpc_h: Box = 10.0
    seed: Seed = Field(default=9281110, description="The phases, which all runs share.")
    redshifts: tuple[Redshift, ...] = Field(
        default=(4.95, 4.58, 4.24),
        min_length=1,
        description="Snapshots: the mean redshifts of the data.",
    )
    self_shielding: bool = Field(
        default=False, description="Rahmati et al. (2013). It delays reionization past z_rei."
    )
    uv_table: Path | None = Field(
        default=None,
        description="A TREECOOL file to use after reionization, in place of the embedded one.",
    )

    @field_validator("redshifts")
    @classmethod
    def _earliest_first(cls, redshifts: tuple[float, ...]) -> tuple[float, ...]:
        if len(set(redshifts)) < len(redshifts):
            raise ValueError("a redshift is listed twice")
        return tuple(sorted(redshifts, reverse=True))


class Launch(Settings):
    """How MP-Gadget is started at this site. None of it affects results."""

    genic_binary: str = Field(default="MP-GenIC", description="A path, or a name on PATH.")
    gadget_binary: str = Field(default="MP-Gadget", description="A path, or a name on PATH.")
    launcher: str | None = Field(
        default=None,
        description="Starts an MPI program, with {ranks}, {nodes} and {threads} filled in. "
        "By default mpirun, or nothing for one rank.",
    )

    def prefix(self, *, nodes: int, ranks: int, threads: int) -> list[str]:
        """The words that come before an MPI program."""
        default = "mpirun --bind-to none -np {ranks}" if ranks > 1 else ""
        line = default if self.launcher is None else self.launcher
        for name, count in {"nodes": nodes, "ranks": ranks, "threads": threads}.items():
            line = line.replace(f"{{{name}}}", str(count))
        return shlex.split(line)

    def missing_programs(self, *, ranks: int, paths_only: bool = False) -> list[str]:
        """What is wrong with the programs that a run would start, each with its cure."""
        programs = {"genic_binary": self.genic_binary, "gadget_binary": self.gadget_binary}
        if prefix := self.prefix(nodes=1, ranks=ranks, threads=1):
            programs["launcher"] = prefix[0]
        return [
            f"Cannot run {program!r}. Put it on PATH, or set scheduler.{key} to its full path."
            for key, program in programs.items()
            if shutil.which(program) is None and ("/" in program or not paths_only)
        ]

    @field_validator("launcher")
    @classmethod
    def _splits_into_words(cls, launcher: str | None) -> str | None:
        shlex.split(launcher or "")
        return launcher
