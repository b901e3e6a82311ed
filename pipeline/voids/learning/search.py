"""The search for hyperparameters: Optuna's TPE, in a journal file that several workers share.

The trials of a study are numbered slots, and worker w of n fills every n-th from w on. So workers
need not know whether the others are alive, and any number of them can continue a stopped study.
Slot 0 tries the settings as they stand, which the search must then beat.
"""

import json
import logging
import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ...common.errors import DarkforestError, InputError
from ...common.provenance import digest
from .extra import require_extra
from .settings import ALGORITHM_VERSION, FOLDS, LearningSettings
from .split import Lesson, lesson
from .training_set import TrainingSet

if TYPE_CHECKING:
    from optuna import Study
    from optuna.trial import FrozenTrial, Trial

log = logging.getLogger(__name__)

#: A trial trains as many members as it takes to be validated on about this many simulations.
_VALIDATED = 100
#: Trials drawn at random before TPE takes over, and finished before any is pruned.
_STARTUP_TRIALS = 5


def search(
    training: TrainingSet,
    settings: LearningSettings,
    journal: Path,
    *,
    worker: int = 0,
    workers: int = 1,
    device: str = "auto",
) -> int:
    """Run whatever is left of one worker's share of the trials, and return how many that was."""
    if not settings.trials:
        return 0
    study = _study(training, settings, journal)
    slots = sorted(set(range(worker, settings.trials, workers)) - _finished(study).keys())
    if not slots:
        return 0

    from optuna.samplers import TPESampler
    from optuna.trial import TrialState

    for stopped in study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
        if stopped.user_attrs.get("slot") in slots:
            study.tell(stopped.number, state=TrialState.FAIL, skip_if_finished=True)
    taught = lesson(training, settings)
    members = min(settings.members, math.ceil(_VALIDATED * FOLDS / len(training)))
    base = settings.resolved(len(training)).model_copy(update={"members": members})
    for slot in slots:
        seed = int(np.random.SeedSequence([settings.seed, slot]).generate_state(1)[0])
        study.sampler = TPESampler(seed=seed, n_startup_trials=_STARTUP_TRIALS)
        trial = study.ask()
        trial.set_user_attr("slot", slot)
        drawn = _suggested(trial, settings) if slot else {}
        loss = _loss(trial, taught, base.model_copy(update=drawn), device)
        state = TrialState.PRUNED if loss is None else TrialState.COMPLETE
        study.tell(trial, loss, state, skip_if_finished=True)
        outcome = "pruned" if loss is None else f"validation loss {loss:.3f}"
        tried = ", ".join(f"{name} {value:.3g}" for name, value in drawn.items()) or "as set"
        log.info("Trial %d of %d (%s): %s", slot + 1, settings.trials, tried, outcome)
    return len(slots)


def tuned(training: TrainingSet, settings: LearningSettings, journal: Path) -> LearningSettings:
    """The settings with the best trial's hyperparameters. Every trial must have finished."""
    if not settings.trials:
        return settings
    finished = finished_trials(training, settings, journal)
    if left := len(set(range(settings.trials)) - finished.keys()):
        raise DarkforestError(f"{left} trials in {journal} have not finished. Search again.")
    trials = (finished[slot] for slot in range(settings.trials))
    losses = [(each.value, each.params) for each in trials if each.state.name == "COMPLETE"]
    if not losses:
        raise DarkforestError(f"Every trial in {journal} diverged. Lower the learning rate.")
    return settings.model_copy(update=min(losses, key=lambda each: each[0] or 0)[1])


def finished_trials(
    training: TrainingSet, settings: LearningSettings, journal: Path
) -> "dict[int, FrozenTrial]":
    return _finished(_study(training, settings, journal))


def _study(training: TrainingSet, settings: LearningSettings, journal: Path) -> "Study":
    """Named after all that a loss depends on, so a journal never mixes trials of two problems."""
    require_extra()
    import optuna
    from optuna.storages.journal import JournalFileBackend, JournalStorage

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    journal.parent.mkdir(parents=True, exist_ok=True)
    if journal.exists():
        with journal.open("rb") as file:
            if not b'{"op_code"'.startswith(file.read(10)):
                raise InputError(f"{journal} is not the journal of a search. Name another file.")
    try:
        return optuna.create_study(
            # The lock is a symbolic link to this path, which must resolve from any folder.
            storage=JournalStorage(JournalFileBackend(str(journal.absolute()))),
            study_name=digest(
                training.key, settings.model_dump(exclude={"trials"}), ALGORITHM_VERSION
            ),
            pruner=optuna.pruners.MedianPruner(n_startup_trials=_STARTUP_TRIALS),
            load_if_exists=True,
        )
    except json.JSONDecodeError:
        raise InputError(
            f"{journal} has a line that was cut short. Delete that line, or the file to start anew."
        ) from None


def _finished(study: "Study") -> "dict[int, FrozenTrial]":
    trials = study.get_trials(deepcopy=False)
    return {t.user_attrs["slot"]: t for t in trials if t.state.name in ("COMPLETE", "PRUNED")}


def _suggested(trial: "Trial", settings: LearningSettings) -> dict[str, Any]:
    return {
        name: trial.suggest_int(name, int(low), int(high), log=name == "width")
        if name in ("width", "layers")
        else trial.suggest_float(name, low, high, log=name != "dropout")
        for name, (low, high) in settings.search_ranges().items()
    }


def _loss(trial: "Trial", taught: Lesson, settings: LearningSettings, device: str) -> float | None:
    """None if the trial diverged, or fell behind the median after a fifth of its epochs."""
    from optuna import TrialPruned

    from .fitting import fit
    from .networks import chosen_device

    def watch(epoch: int, loss: float) -> None:
        trial.report(loss, epoch)
        if 0.2 <= epoch / (settings.epochs or 1) < 1 and trial.should_prune():
            raise TrialPruned

    try:
        best = fit(taught, settings, chosen_device(device), watch)
    except TrialPruned:
        return None
    return best.loss if best.checkpoints else None
