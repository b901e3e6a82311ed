"""Running one simulation folder with either engine."""

from pathlib import Path

from ..common.errors import InputError
from .control import Control
from .halo_files import needs_halos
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
    evolved = bool(found) and {snapshot.path for snapshot in whole}.issuperset(found)
    # Halos are written after their snapshot, so a kill can leave one without them.
    bare = [path for path in found if gadget.number("SnapshotWithFOF", 0) and needs_halos(path)]
    if evolved and not bare:
        return True
    if engine == "mp-gadget":
        from .mpgadget import find_halos, run_mp_gadget

        if not evolved:
            return run_mp_gadget(genic, gadget, launch, control)
        for snapshot_path in bare:
            find_halos(snapshot_path, genic, gadget, launch, control)
        return True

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
