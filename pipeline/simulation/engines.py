"""Running one simulation folder with either engine."""

from pathlib import Path

from ..common.errors import InputError
from .control import Control
from .paramfile import GADGET, GENIC, ParamFile, output_times, read_params
from .settings import Engine, Launch
from .snapshot import find_snapshots, whole_snapshots


def simulate(folder: Path, engine: Engine, launch: Launch, control: Control) -> bool:
    """Do what is left of a run. Return False if it stopped at a checkpoint before its end."""
    genic, gadget = read_params(folder / GENIC), read_params(folder / GADGET)
    whole = whole_snapshots(gadget.file("OutputDir"))
    for snapshot in whole:
        if snapshot.header.code_version.startswith("darkforest") != (engine == "builtin"):
            raise InputError(
                f"{snapshot.path} was not written by the {engine} engine. Continue with the "
                "other engine, or move the output folder away."
            )
    found = _requested(gadget)
    if found and {snapshot.path for snapshot in whole}.issuperset(found):
        return True
    if engine == "mp-gadget":
        from .mpgadget import run_mp_gadget

        return run_mp_gadget(genic, gadget, launch, control)

    from .solver.run import evolve

    threads = control.threads * control.ranks
    return evolve(
        folder, threads=threads, should_stop=control.should_stop, progress=control.progress
    )


def has_all_snapshots(folder: Path) -> bool:
    """Whether each requested snapshot is there, whole or not."""
    return bool(_requested(read_params(folder / GADGET)))


def _requested(gadget: ParamFile) -> list[Path]:
    """All of the requested snapshots, or none."""
    redshifts = [1 / a - 1 for a in output_times(gadget)]
    found = find_snapshots(gadget.file("OutputDir"), redshifts)
    return list(found.values()) if len(found) == len(redshifts) else []
