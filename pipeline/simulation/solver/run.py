"""Run one simulation folder with the built-in solver."""

import shutil
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from ...common.errors import InputError
from ...common.provenance import digest, file_digest
from ...common.workers import Workers
from ..halo_files import halos_of
from ..paramfile import GADGET, GENIC, ParamFile, read_params
from ..snapshot import whole_snapshots
from .initial import make_initial_conditions, read_initial_conditions
from .model import Model, read_model
from .output import write_output
from .particles import load_checkpoint, save_checkpoint
from .stepping import Stepper
from .supported import check_supported
from .version import CODE_VERSION

CHECKPOINT = "checkpoint.npz"

_CHECKPOINT_INTERVAL_S = 120

#: Settings that may change between two attempts at one run.
_SITE_SETTINGS = {"timelimitcpu", "maxmemsizepernode"}


def evolve(
    folder: Path,
    *,
    threads: int,
    should_stop: Callable[[], bool] = lambda: False,
    progress: Callable[[float], None] = lambda z: None,
) -> bool:
    """Run a folder to its last output, or continue it. The result is the same for any `threads`.

    After each long step `progress` gets the redshift and `should_stop` is asked. If it says so,
    this writes a checkpoint and returns False.
    """
    genic, gadget = read_params(folder / GENIC), read_params(folder / GADGET)
    check_supported(genic, gadget)
    model = read_model(genic, gadget)
    checkpoint, key = model.output_folder / CHECKPOINT, _inputs_key(genic, gadget)
    _remove_fragments(model.output_folder)
    if checkpoint.exists():
        state = load_checkpoint(checkpoint, key)
    elif _finished(model):
        return True
    elif (initial := gadget.file("InitCondFile")).exists():
        state = read_initial_conditions(initial, model)
    else:
        state = make_initial_conditions(genic, model)

    with Workers(threads) as workers:
        stepper, saved = Stepper(model, state, workers), time.monotonic()
        for number, a_output in enumerate(model.outputs):
            while state.a < a_output:
                stepper.step_towards(a_output)
                progress(1 / state.a - 1)
                stop = should_stop()
                if stop or time.monotonic() - saved > _CHECKPOINT_INTERVAL_S:
                    save_checkpoint(checkpoint, state, key)
                    saved = time.monotonic()
                if stop:
                    return False
            if state.a == a_output:
                # Outputs with no checkpoint beside them then always mean a finished run.
                if not checkpoint.exists():
                    save_checkpoint(checkpoint, state, key)
                stepper.synchronise()
                write_output(model, state, stepper.thermal, number)
    checkpoint.unlink()
    return True


def _inputs_key(genic: ParamFile, gadget: ParamFile) -> str:
    settings = [
        {name: value for name, value in file.values.items() if name.lower() not in _SITE_SETTINGS}
        for file in (genic, gadget)
    ]
    named = {
        "FileWithInputSpectrum": genic,
        "FileWithTransferFunction": genic,
        "TreeCoolFile": gadget,
    }
    tables = [file.path.parent / file.text(name, "") for name, file in named.items()]
    return digest(CODE_VERSION, settings, [file_digest(path) for path in tables if path.is_file()])


def _remove_fragments(output: Path) -> None:
    """Remove what a kill left half written."""
    for name in ("PART_*", "PIG_*", CHECKPOINT, "Snapshots.txt"):
        for fragment in output.glob(f".{name}.*.tmp"):
            if fragment.is_dir():
                shutil.rmtree(fragment)
            else:
                fragment.unlink()


def _finished(model: Model) -> bool:
    """Whether all outputs are whole. If not, a run from the start makes just the others again."""
    whole = {each.path: each.header for each in whole_snapshots(model.output_folder)}
    due = {model.output_folder / f"PART_{n:03d}": a for n, a in enumerate(model.outputs)}
    if any((h.code_version, h.a) != (CODE_VERSION, due.get(path)) for path, h in whole.items()):
        raise InputError(
            f"{model.output_folder} holds snapshots that {CODE_VERSION} cannot continue from. "
            "Use the engine that wrote them, or delete them to start again."
        )
    for path in due.keys() - whole.keys():
        if path.exists():
            path.rename(path.with_name(f"damaged-{path.name}-{uuid.uuid4().hex[:6]}"))
    return len(whole) == len(due) and all(halos_of(path).exists() for path in due if model.halos)
