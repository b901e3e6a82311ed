"""How well a model does on simulations that it never saw."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ...common.arrays import Floats, Ints
from ...common.errors import InputError
from ...common.files import replacing
from ...common.hdf5 import read_record, reading, write_attributes, write_record
from ...common.progress import tracked
from ...common.provenance import digest, stamp
from .calibration import r_squared
from .inference import require_conditions
from .model import Estimate, Model
from .settings import FOLDS
from .split import folds
from .train import train
from .training_set import TrainingSet

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    """Held-out predictions, pooled over so many `folds`, beside the truth."""

    network: str
    folds: int
    sim_id: Ints
    truth: Floats
    estimate: Estimate

    def scores(self) -> dict[str, dict[str, Any]]:
        """Table 1 of Wang et al. (2023) for each parameter, with coverage. None is undefined.

        `relative_error` is the mean of |mean - truth| / truth. `relative_sigma`, the mean of
        sigma / mean, is the precision claimed. The paper's MMRE may be either.
        """
        mean, sigma = self.estimate.mean, self.estimate.sigma
        error = abs(mean - self.truth)
        with np.errstate(divide="ignore", invalid="ignore"):
            columns = {
                "r2": r_squared(self.truth, mean),
                "rmse": np.sqrt((error**2).mean(axis=0)),
                "relative_error": (error / abs(self.truth)).mean(axis=0),
                "relative_sigma": (sigma / abs(mean)).mean(axis=0),
                "chi2": ((error / sigma) ** 2).mean(axis=0),
                "within_1_sigma": (error < sigma).mean(axis=0),
                "within_2_sigma": (error < 2 * sigma).mean(axis=0),
                "epistemic_share": (self.estimate.epistemic / sigma).mean(axis=0),
            }
        constrained = self.estimate.constrained.mean(axis=0) > 0.5
        return {
            name: {"constrained": bool(constrained[i])}
            | {key: float(row[i]) if np.isfinite(row[i]) else None for key, row in columns.items()}
            for i, name in enumerate(self.estimate.param_names)
        }

    def summary(self) -> dict[str, Any]:
        return {
            "network": self.network,
            "folds": self.folds,
            "simulations": len(self.sim_id),
            "parameters": self.scores(),
        }


def evaluate(
    model: Model, training: TrainingSet, *, assume_same: bool = False, device: str = "auto"
) -> Evaluation:
    """On every catalogue that the model never saw: the test tenth of its own training set."""
    require_conditions(model, training.conditions, "The test set", assume_same=assume_same)
    if absent := [name for name in model.param_names if name not in training.param_names]:
        raise InputError(f"The test set does not vary {absent[0]}, which the model infers.")
    rows = np.flatnonzero(~np.isin(training.fingerprints, model.seen))
    if not len(rows):
        raise InputError("The model was trained on every one of these catalogues. Give others.")
    columns = [training.param_names.index(name) for name in model.param_names]
    estimate = model.predict([training.catalogues[row] for row in rows], device=device)
    truth = training.params[rows][:, columns]
    _warn_of_repeats(_count_among(truth, model.params))
    return Evaluation(model.settings.network, 1, training.sim_id[rows], truth, estimate)


def cross_validate(model: Model, training: TrainingSet, *, device: str = "auto") -> Evaluation:
    """Predict each tenth by a model like this one, trained and calibrated on the other nine."""
    if model.training_key != training.key:
        raise InputError("The model was not trained on this set. Give its own, or use one fold.")
    fold_of = folds(len(training), model.settings.seed)
    estimates, repeats = [], 0
    for fold in tracked(range(FOLDS), "Folds"):
        rows = np.flatnonzero(fold_of == fold)
        unseen = training.fingerprints[rows[0]] not in model.seen
        own = model if unseen else train(training, model.settings, test_fold=fold, device=device)
        estimates.append(own.predict([training.catalogues[row] for row in rows], device=device))
        repeats += _count_among(training.params[rows], own.params)
    _warn_of_repeats(repeats)
    place = np.argsort(np.argsort(fold_of, kind="stable"))
    pooled = {
        name: np.concatenate([getattr(each, name) for each in estimates])[place]
        for name in ("mean", "sigma", "epistemic", "constrained")
    }
    estimate = Estimate(model.param_names, **pooled)
    return Evaluation(model.settings.network, FOLDS, training.sim_id, training.params, estimate)


def _count_among(tested: Floats, taught: Floats) -> int:
    return sum(bool(np.isclose(row, taught, rtol=1e-6, atol=0).all(axis=1).any()) for row in tested)


def _warn_of_repeats(count: int) -> None:
    """Another subsample of a training simulation has other voids, but is no fair test."""
    if count:
        log.warning(
            "%d test catalogues have the very parameters of a training catalogue. The scores may "
            "be too good, above all if they come from the same simulations.",
            count,
        )


def write_evaluation(path: Path, evaluation: Evaluation) -> None:
    with replacing(path) as temporary, h5py.File(temporary, "w") as file:
        write_attributes(file, stamp(digest(evaluation.summary())))
        write_record(file, "evaluation", evaluation)


def read_evaluation(path: Path) -> Evaluation:
    with reading(path, "an evaluation of a model of voids", page="voids") as file:
        return read_record(file["evaluation"], Evaluation)
