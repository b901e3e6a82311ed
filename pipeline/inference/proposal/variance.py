"""How much of the emulator's error over the posterior a run would remove (Cohn 1996)."""

from copy import copy
from typing import Self

import numpy as np

from ...common.arrays import Floats
from ...emulator.process import lift
from ..posterior import Posterior
from .design import Runs

#: The tail that sets the limit: this share, at the end far from CDM. It gets half the weight.
_TAIL = 0.15


class Variance:
    """The exploration term, sigma^T C^-1 sigma, averaged over `points` of the posterior.

    Only the part that runs can remove is counted. The scatter of the simulations about any smooth
    function of the emulator's parameters stays, however many there are.
    """

    def __init__(self, posterior: Posterior, points: Floats) -> None:
        likelihood, values = posterior.likelihood, posterior.prior.expand(points)
        self._emulators = [each.emulator for each in likelihood.theory.redshifts]
        rows = likelihood.theory.emulator_rows(values)
        self._places = [e.process_inputs(r) for e, r in zip(self._emulators, rows, strict=True)]
        terms = likelihood.exploration_by_redshift(values).T * _weights(posterior, points)
        self._worth = [
            term / emulator.process.predict(lift(place))[1]
            for term, emulator, place in zip(terms, self._emulators, self._places, strict=True)
        ]

    @property
    def exploration(self) -> float:
        return sum(
            float(worth @ (each.process.predict(lift(place))[1] - each.process.noise))
            for worth, each, place in zip(self._worth, self._emulators, self._places, strict=True)
        )

    def at(self, runs: Runs) -> Floats:
        """The term at the runs themselves."""
        total = np.zeros(len(runs))
        for worth, emulator in zip(self._worth, self._emulators, strict=True):
            x = emulator.process_inputs(runs.rows(emulator))
            total += worth.sum() * emulator.process.predict(lift(x))[1]
        return total

    def reduction(self, runs: Runs) -> Floats:
        """By each run alone. It does not depend on what the run will measure."""
        total = np.zeros(len(runs))
        for worth, emulator, place in zip(self._worth, self._emulators, self._places, strict=True):
            x = emulator.process_inputs(runs.rows(emulator))
            covariance = emulator.process.covariance(place, x)
            total += worth @ np.square(covariance) / emulator.process.predict(lift(x))[1]
        return total

    def after(self, runs: Runs) -> Self:
        later = copy(self)
        later._emulators = [each.with_pending_runs(runs.rows(each)) for each in self._emulators]
        return later


def _weights(posterior: Posterior, points: Floats) -> Floats:
    weights = np.full(len(points), 1 / len(points))
    names = [quantity.name for quantity in posterior.prior.sampled]
    if (limit := posterior.model.limit) is None or limit.parameter not in names:
        return weights
    sign = 1 if limit.cdm_like == "high" else -1
    ranks = np.argsort(np.argsort(sign * points[:, names.index(limit.parameter)])) / len(points)
    tail = ranks < _TAIL
    return np.asarray((weights + tail / tail.sum()) / 2)
