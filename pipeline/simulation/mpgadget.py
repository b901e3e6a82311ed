"""The mp-gadget engine: MP-GenIC and then MP-Gadget, continued from the last whole checkpoint."""

import math
import os
import shutil
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ..common.errors import DarkforestError, InputError
from ..common.files import write_text
from ..common.processes import die_with_parent
from .control import Control
from .initial_power import check_initial_power
from .logs import current_redshift, decisive_line, tail
from .paramfile import ParamFile, output_times, params_text
from .settings import Launch
from .snapshot import Snapshot, open_snapshot, whole_snapshots

_POLL_S = 0.5
_UNFINISHED_IC = "IC.unfinished"
# MP-Gadget stops at 95% of its limit; this leaves a further share for writing the checkpoint.
_SHARE_OF_WALL_TIME = 0.95
_MP_GADGETS_SHARE_OF_MEMORY = 0.6


def run_mp_gadget(genic: ParamFile, gadget: ParamFile, launch: Launch, control: Control) -> bool:
    """Return True once every snapshot is written, and False if the run stopped at a checkpoint."""
    if problems := launch.missing_programs(ranks=control.ranks):
        raise InputError(problems[0])
    output, times = gadget.file("OutputDir"), output_times(gadget)
    output.mkdir(exist_ok=True)
    memory = _memory_setting(genic, gadget, control)
    before, older = _restart_point(output, times), set(output.glob("PART_*"))
    if before is None:
        _make_initial_conditions(genic, gadget.file("InitCondFile"), memory, launch, control)
    limits = dict(memory)
    if (left := control.seconds_left()) is not None:
        limits["TimeLimitCPU"] = max(1, int(_SHARE_OF_WALL_TIME * left))
    # Unlike restart mode 1, mode 2 takes the snapshot's number, so a truncated one is passed over.
    restart = [] if before is None else ["2", _number(before.path)]
    spectrum = output / f"powerspectrum-{1 / (1 + genic.number('Redshift')):.4f}.txt"
    checked = before is not None
    if not checked:
        spectrum.unlink(missing_ok=True)

    def watch(lines: list[str]) -> None:
        nonlocal checked
        if control.should_stop():
            (output / "stop").write_text("stop\n")
        if (z := current_redshift(lines)) is not None:
            control.progress(z)
            # The spectrum is complete once the run has moved on from its first step.
            if not checked and z < genic.number("Redshift") - 1e-3:
                check_initial_power(spectrum, genic)
                checked = True

    (output / "stop").unlink(missing_ok=True)
    _run(launch.gadget_binary, gadget, limits, launch, control, arguments=restart, watch=watch)
    _remove_spent_checkpoints(output, times, older=older)
    after = _restart_point(output, times)
    if after is None or (before is not None and after.header.a <= before.header.a):
        raise DarkforestError(
            f"MP-Gadget ended in {gadget.path.parent} without a new checkpoint. Allow it more time."
        )
    return _same_time(after.header.a, times[-1])


def find_halos(
    snapshot: Path, genic: ParamFile, gadget: ParamFile, launch: Launch, control: Control
) -> None:
    """Restart mode 3 writes the halos of one snapshot, and evolves nothing."""
    memory, mode = _memory_setting(genic, gadget, control), ["3", _number(snapshot)]
    _run(launch.gadget_binary, gadget, memory, launch, control, arguments=mode)


def _number(snapshot: Path) -> str:
    return str(int(snapshot.name.removeprefix("PART_")))


def _make_initial_conditions(
    genic: ParamFile, target: Path, memory: dict[str, float], launch: Launch, control: Control
) -> None:
    """MP-GenIC writes under another name, so that a kill never leaves half of `target`."""
    if not target.exists():
        unfinished = genic.file("OutputDir") / _UNFINISHED_IC
        shutil.rmtree(unfinished, ignore_errors=True)
        _run(launch.genic_binary, genic, {**memory, "FileBase": _UNFINISHED_IC}, launch, control)
        open_snapshot(unfinished).verify()
        unfinished.rename(target)
    open_snapshot(target).verify()


def _run(
    binary: str,
    params: ParamFile,
    overrides: Mapping[str, object],
    launch: Launch,
    control: Control,
    *,
    arguments: Sequence[str] = (),
    watch: Callable[[list[str]], None] = lambda lines: None,
) -> None:
    """Run a program on a copy of its parameters that holds this attempt's limits."""
    folder, log = params.path.parent, params.path.with_suffix(".log")
    as_run = params.file("OutputDir") / params.path.name
    write_text(as_run, params_text(params.values, overrides))
    prefix = launch.prefix(nodes=control.nodes, ranks=control.ranks, threads=control.threads)
    program = Path(shutil.which(binary) or binary).absolute()
    with log.open("ab") as file:
        start = file.tell()
        process = subprocess.Popen(
            [*prefix, program, os.path.relpath(as_run, folder), *arguments],
            cwd=folder,
            env=os.environ | {"OMP_NUM_THREADS": str(control.threads)},
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=subprocess.STDOUT,
            preexec_fn=die_with_parent,
        )
    try:
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_POLL_S)
            watch(tail(log, start=start))
    finally:
        process.terminate()
        process.wait()
    if process.returncode:
        raise DarkforestError(
            f"{program.name} exited with status {process.returncode}: "
            f"{decisive_line(tail(log, start=start))} (see {log})"
        )


def _memory_setting(genic: ParamFile, gadget: ParamFile, control: Control) -> dict[str, float]:
    """MP-Gadget takes its memory at start-up, by default 60% of a node that others may share."""
    if control.memory_mb is not None:
        return {"MaxMemSizePerNode": int(0.8 * control.memory_mb)}
    if gadget.text("MaxMemSizePerNode", ""):
        return {}
    mesh = max(gadget.number("Nmesh", 0), 3 * genic.number("Ngrid"))
    ample_mb = (200 * control.ranks + 3e-3 * genic.number("Ngrid") ** 3 + 4e-5 * mesh**3) / (
        control.nodes
    )
    most_mb = _MP_GADGETS_SHARE_OF_MEMORY * psutil.virtual_memory().total / 2**20
    return {"MaxMemSizePerNode": math.ceil(min(ample_mb, most_mb))}


def _restart_point(output: Path, times: list[float]) -> Snapshot | None:
    """The latest whole snapshot up to which no requested one is missing or damaged."""
    whole = whole_snapshots(output)
    missing = (a for a in times if not any(_same_time(each.header.a, a) for each in whole))
    gap = next(missing, math.inf)
    return next((each for each in reversed(whole) if each.header.a < gap), None)


def _remove_spent_checkpoints(output: Path, times: list[float], *, older: set[Path]) -> None:
    """Keep only the one to go on from. A snapshot that was once requested is never marked."""
    needed = _restart_point(output, times)
    for snapshot in whole_snapshots(output):
        mark = snapshot.path / "checkpoint"
        if any(_same_time(snapshot.header.a, a) for a in times):
            mark.unlink(missing_ok=True)
        elif snapshot.path not in older:
            mark.touch()
        if mark.exists() and (needed is None or snapshot.path != needed.path):
            shutil.rmtree(snapshot.path)


def _same_time(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=2e-5)
