"""Cross-validation that holds out whole simulations."""

import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..common.arrays import Bools, Floats
from ..common.errors import InputError
from ..common.files import replacing
from ..common.hdf5 import bounded, reading, write_attributes
from ..common.progress import tracked
from .model import Emulator, RedshiftEmulator
from .settings import EmulatorSettings
from .table import TrainingTable

log = logging.getLogger(__name__)

#: From a redshift and the table's k, the data's fractional errors; NaN where there are no data.
DataErrors = Callable[[float, Floats], Floats]

_WORST_RUNS = 5
_MOST_FOLDS = 100
#: Of a larger suite, nine tenths make nearly as good an emulator as the whole.
_FOLDS_OF_MANY = 10
_WORTH_ANNOUNCING_S = 300
_STORED = ("p1d", "sigma", "covered")


@dataclass(frozen=True, eq=False)
class Validation:
    """What each row's simulation was predicted to be without it, as [row, z, k]."""

    table: TrainingTable
    recipe: str
    folds: int
    p1d: Floats
    sigma: Floats
    covered: Bools

    @property
    def errors(self) -> Floats:
        """Predicted over true power, less one."""
        return self.p1d / self.table.p1d - 1

    @property
    def pulls(self) -> Floats:
        """The errors in units of the emulator's own sigma."""
        return (self.p1d - self.table.p1d) / self.sigma

    def save(self, path: Path, stamp: Mapping[str, Any]) -> None:
        with replacing(path) as temporary, h5py.File(temporary, "w") as file:
            write_attributes(file, {**stamp, "recipe": self.recipe, "folds": self.folds})
            file.update({name: getattr(self, name) for name in _STORED})

    def summary(self, data_errors: DataErrors | None = None) -> dict[str, Any]:
        """Scores over everything, for each redshift and for the worst runs, ready for JSON."""
        table, errors, pulls = self.table, self.errors, self.pulls
        redshifts = []
        for index, z in enumerate(table.z.tolist()):
            by_k = _rms(errors[:, index], axis=0)
            scores = _scores(errors[:, index], pulls[:, index], self.covered[:, index])
            redshifts.append({"z": z, **scores, "rms_error_by_k": by_k.tolist()})
            if data_errors is not None:
                redshifts[-1] |= _against_data(by_k / data_errors(z, table.k))
        runs = [
            {"sim_id": sim, **_scores(errors[rows], pulls[rows], self.covered[rows])}
            for sim in np.unique(table.sim_id).tolist()
            for rows in [table.sim_id == sim]
        ]
        return {
            "recipe": self.recipe,
            "simulations": table.n_simulations,
            "folds": self.folds,
            "k": table.k.tolist(),
            "k_units": table.k_units,
            **_scores(errors, pulls, self.covered),
            "redshifts": redshifts,
            "worst_runs": sorted(runs, key=lambda run: -run["rms_error"])[:_WORST_RUNS],
        }


def cross_validate(
    table: TrainingTable, settings: EmulatorSettings, folds: int | None = None
) -> Validation:
    """Train afresh without each fold, and predict its rows whether they are covered or not.

    Without `folds`, each simulation is a fold of its own, unless there are very many.
    """
    from .train import FEWEST_SIMULATIONS, train  # GPy is slow to import

    count = table.n_simulations
    if folds is None:
        folds = count if count <= _MOST_FOLDS else _FOLDS_OF_MANY
    if not 2 <= folds <= count:
        raise InputError(
            f"{count} simulations cannot make {folds} folds. Choose from 2 to their number."
        )
    if count * (folds - 1) // folds < FEWEST_SIMULATIONS:
        raise InputError(
            f"{count} simulations in {folds} folds leave fewer than {FEWEST_SIMULATIONS} to train "
            "on. Use more folds or more simulations."
        )
    return _held_out(
        table,
        settings.recipe,
        folds,
        settings.seed,
        lambda held: train(table.select(~held), settings).redshifts,
    )


def leave_out(table: TrainingTable, emulator: Emulator) -> Validation:
    """The same without training: each fold is taken out of the table's own, trained `emulator`.

    That was fitted and calibrated with every run, so its errors come out too small.
    """

    def without(held: Bools) -> list[RedshiftEmulator]:
        return [each.without(table.params[held, z]) for z, each in enumerate(emulator.redshifts)]

    return _held_out(table, emulator.recipe, min(table.n_simulations, _MOST_FOLDS), 0, without)


def read_validation(path: Path, table: TrainingTable, *, key: str) -> Validation | None:
    """The stored one; None if there is none, or if it was made under another `key`."""
    if not path.exists():
        return None
    with reading(path, "a validation", page="files") as file:
        if file.attrs["key"] != key:
            return None
        arrays = (bounded(file[name])[()] for name in _STORED)
        return Validation(table, file.attrs["recipe"], int(file.attrs["folds"]), *arrays)


def _held_out(
    table: TrainingTable,
    recipe: str,
    folds: int,
    seed: int,
    without: Callable[[Bools], Sequence[RedshiftEmulator]],
) -> Validation:
    fold_of_run = np.random.default_rng(seed).permutation(table.n_simulations) % folds
    fold_of_row = fold_of_run[np.unique(table.sim_id, return_inverse=True)[1]]
    p1d, sigma = np.empty((2, *table.p1d.shape))
    covered = np.empty(table.p1d.shape[:2], dtype=bool)
    started = time.monotonic()
    for fold in tracked(range(folds), "Folds"):
        if (
            fold == 1
            and (left_s := (time.monotonic() - started) * (folds - 1)) > _WORTH_ANNOUNCING_S
        ):
            log.info(
                "The other %d folds will take about %.0f minutes. Fewer --folds take less.",
                *(folds - 1, left_s / 60),
            )
        held = fold_of_row == fold
        for index, emulator in enumerate(without(held)):
            points = table.params[held, index]
            p1d[held, index], sigma[held, index] = emulator.predict(points, extrapolate=True)
            covered[held, index] = emulator.coverage.covers(points)
    return Validation(table, recipe, folds, p1d, sigma, covered)


def _scores(errors: Floats, pulls: Floats, covered: Bools) -> dict[str, Any]:
    return {
        "rms_error": float(_rms(errors)),
        "max_error": float(np.abs(errors).max()),
        "pull_mean": float(pulls.mean()),
        "pull_rms": float(_rms(pulls)),
        "within_1_sigma": float(np.mean(np.abs(pulls) <= 1)),
        "within_2_sigma": float(np.mean(np.abs(pulls) <= 2)),
        "covered": float(covered.mean()),
    }


def _against_data(ratios: Floats) -> dict[str, Any]:
    measured = ratios[np.isfinite(ratios)]
    return {
        "error_over_data": float(_rms(measured)) if len(measured) else None,
        "error_over_data_by_k": [each if np.isfinite(each) else None for each in ratios.tolist()],
    }


def _rms(values: Floats, axis: int | None = None) -> Floats:
    return np.asarray(np.sqrt(np.mean(values**2, axis=axis)))
