"""The Gaussian likelihood of several data sets, with the emulator's error in its covariance."""

from collections.abc import Sequence
from copy import copy
from itertools import combinations

import numpy as np
from scipy.linalg import block_diag

from ..common.arrays import Floats
from ..common.errors import InputError
from ..emulator.model import Emulator
from ..physics.models.base import Model
from .data.catalogue import PUBLISHED
from .data.flux import FluxData
from .gaussian import chi_squared_and_log_det
from .prior import Prior, name_at
from .suite import Suite
from .theory import Theory

_SHARING = {PUBLISHED[name].reference for name in ("xq100", "kodiaq-squad")}


def nuisance_name(data: Sequence[FluxData], which: int, parameter: str) -> str:
    """A term's parameter, numbered by its data set if several have one of that name."""
    owners = [
        each for each in data if any(p.name == parameter for t in each.terms for p in t.parameters)
    ]
    return parameter if len(owners) == 1 else f"data{which + 1}_{parameter}"


def require_independent(data: Sequence[FluxData]) -> None:
    """The likelihood multiplies data sets, so would count anything that they share twice."""
    for one, other in combinations(data, 2):
        points = ({*zip(each.z, each.k, each.p1d, strict=True)} for each in (one, other))
        # Karacayli et al. (2022) include the XQ-100 quasars in their sample.
        overlap = {one.reference, other.reference} == _SHARING and {*one.z} & {*other.z}
        if overlap or set.intersection(*points):
            raise InputError(
                f"{one.name} and {other.name} share measurements, so are not independent. "
                "Remove one, or cut them apart."
            )


class Likelihood:
    """Every method takes rows of a prior's values. Points are in order of redshift.

    `owner` holds the index of each point's data set.
    """

    def __init__(
        self, data: Sequence[FluxData], emulator: Emulator, model: Model, prior: Prior, suite: Suite
    ) -> None:
        require_independent(data)
        z, k, p1d = (np.concatenate([getattr(d, name) for d in data]) for name in ("z", "k", "p1d"))
        order = np.argsort(z, kind="stable")
        self.z, self.k, self.p1d = z[order], k[order], p1d[order]
        self.covariance = block_diag(*(each.covariance for each in data))[np.ix_(order, order)]
        self.theory = Theory(emulator, model, prior, suite, z=self.z, k=self.k)
        self.owner = owner = np.repeat(np.arange(len(data)), [len(d.z) for d in data])[order]
        self.terms = [term for each in data for term in each.terms]
        self._factor = None
        if suite.calibration:
            factor, relative = suite.calibration.at(self.z, self.k)
            # A mock is run like the training set, so takes the error but needs no correction.
            self._factor = np.where([data[which].is_mock for which in owner], 1.0, factor)
            self.covariance = self.covariance + relative * np.outer(self.p1d, self.p1d)
        self._precision = np.linalg.inv(self.covariance)
        self._correlation = self.theory.error_correlation()
        coupled = (self.covariance != 0) | (self._correlation != 0)
        self._edges = np.array([i for i in range(len(z) + 1) if not coupled[:i, i:].any()])

        self._terms = [
            (
                term,
                np.flatnonzero(owner == which),
                {p.name: prior.index[nuisance_name(data, which, p.name)] for p in term.parameters},
            )
            for which, each in enumerate(data)
            for term in each.terms
        ]
        if any(term.needs_mean_flux for term in self.terms):
            names = [name_at("tau0", emulator.at(each).z) for each in self.z]
            if suite.tau_eff is None or not prior.index.keys() >= set(names):
                raise InputError("SiIII needs the mean flux, and the table has no tau0. Remove it.")
            self._tau0 = np.array([prior.index[name] for name in names])
            self._tau_eff = suite.tau_eff[0] * (1 + self.z) ** suite.tau_eff[1]

    def predict(self, values: Floats) -> tuple[Floats, Floats]:
        """What the data should read, and the emulator's error on that."""
        emulated, sigma = self.theory.predict(values)
        if self._factor is None and not self._terms:
            return emulated, sigma
        power = emulated * (1 if self._factor is None else self._factor)
        for term, points, columns in self._terms:
            mean_flux = None
            if term.needs_mean_flux:
                mean_flux = np.exp(-values[:, self._tau0[points]] * self._tau_eff[points])
            named = {name: values[:, column] for name, column in columns.items()}
            power[:, points] = term.apply(power[:, points], named, mean_flux)
        return power, sigma * power / emulated

    def chi_squared(self, values: Floats, *, emulator_error: bool = True) -> Floats:
        power, sigma = self.predict(values)
        return self._gaussian(power, sigma * emulator_error)[0]

    def log_likelihood(self, values: Floats) -> Floats:
        """With the determinant, since the emulator's error depends on the parameters."""
        chi_squared, log_det = self._gaussian(*self.predict(values))
        return -(chi_squared + log_det) / 2

    def exploration(self, values: Floats) -> Floats:
        """sigma^T C^-1 sigma: the emulator's error in units of the data's.

        An emulator of log P has a fractional error, which is taken at the data's power. At its own
        it would draw every run to where the prediction is far above the data.
        """
        return np.asarray(self.exploration_by_redshift(values).sum(axis=1))

    def exploration_by_redshift(self, values: Floats) -> Floats:
        power, sigma = self.predict(values)
        if self.theory.logarithmic:
            sigma = sigma * abs(self.p1d) / power
        starts = [each.points.start for each in self.theory.redshifts]
        return np.asarray(np.add.reduceat((sigma @ self._precision) * sigma, starts, axis=1))

    def with_pending(self, values: Floats) -> "Likelihood":
        later = copy(self)
        later.theory = self.theory.with_pending(values)
        return later

    def _gaussian(self, power: Floats, sigma: Floats) -> tuple[Floats, Floats]:
        residual, sigma = (np.ascontiguousarray(each.T) for each in (power - self.p1d, sigma))
        return chi_squared_and_log_det(
            residual, sigma, self.covariance, self._correlation, self._edges
        )
