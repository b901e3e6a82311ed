"""The 80/10/10 split by simulation, and the numbers that a network is fitted to."""

from dataclasses import dataclass

import numpy as np

from ...common.arrays import Ints, Singles
from ...common.errors import InputError
from .features import Scaling, encoded, input_scaling
from .settings import FEWEST_SIMULATIONS, FOLDS, LearningSettings
from .training_set import TrainingSet


@dataclass(frozen=True)
class Lesson:
    """The `rows` of a training set that are not kept for the test, standardized.

    Member m of an ensemble is validated where `part` is m, and trained on the rest.
    """

    rows: Ints
    part: Ints
    inputs: Singles
    targets: Singles
    input_scaling: Scaling
    target_scaling: Scaling


def folds(simulations: int, seed: int) -> Ints:
    """The tenth that each simulation belongs to."""
    if simulations < FEWEST_SIMULATIONS:
        raise InputError(
            f"{simulations} simulations are too few to train, validate and test on. "
            f"Use {FEWEST_SIMULATIONS} at the very least; hundreds are better."
        )
    return np.random.default_rng(seed).permutation(simulations) % FOLDS


def lesson(training: TrainingSet, settings: LearningSettings, test_fold: int = 0) -> Lesson:
    """Nothing in it, not even a scaling, depends on the test fold."""
    part = (folds(len(training), settings.seed) - test_fold) % FOLDS - 1
    rows = np.flatnonzero(part >= 0)
    catalogues, params = [training.catalogues[row] for row in rows], training.params[rows]
    for column in np.flatnonzero(np.ptp(params, axis=0) == 0)[:1]:
        raise InputError(f"{training.param_names[column]} hardly ever varies. Leave it out.")
    inputs = input_scaling(catalogues, settings.network)
    targets = Scaling(params.mean(axis=0), params.std(axis=0))
    standard = targets(params).astype(np.float32)
    arrays = encoded(catalogues, inputs, settings)
    return Lesson(rows, part[rows], arrays, standard, inputs, targets)
