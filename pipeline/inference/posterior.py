"""The posterior of one analysis, which never leaves what the training set covers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..common.arrays import Bools, Floats
from ..common.errors import InputError
from ..emulator.model import Emulator, RedshiftEmulator
from ..physics.models.base import Model
from ..physics.parameters import COSMOLOGY, MEASURED, TRANSFER
from .assumptions import build_prior
from .data.flux import FluxData
from .likelihood import Likelihood, nuisance_name
from .prior import Prior, Quantity
from .settings import AnalysisSettings
from .suite import Suite
from .theory import has_transfer


@dataclass(frozen=True, eq=False)
class Posterior:
    """With `check_shapes`, the model's coverage is not a range, so is tested point by point."""

    model: Model
    prior: Prior
    likelihood: Likelihood
    check_shapes: bool
    emulator: Emulator
    data: Sequence[FluxData]
    settings: AnalysisSettings
    suite: Suite

    def with_emulator(self, emulator: Emulator) -> "Posterior":
        return build_posterior(emulator, self.model, self.data, self.settings, self.suite)

    def allows(self, points: Floats) -> Bools:
        return self._allows(self.prior.expand(points))

    def log_density(self, points: Floats) -> Floats:
        """Of `points[n, sampled]`, up to a constant."""
        values = self.prior.expand(points)
        allowed = self._allows(values)
        density = np.full(len(points), -np.inf)
        if len(values := values[allowed]):
            density[allowed] = self.prior.log_density(values) + self.likelihood.log_likelihood(
                values
            )
        return density

    def scatter(self, count: int, rng: np.random.Generator) -> Floats:
        """Up to `count` allowed points from all over the prior."""
        points = self.prior.scatter(count, rng)
        return points[self.allows(points)]

    def _allows(self, values: Floats) -> Bools:
        allowed = self.prior.allows(values)
        if self.check_shapes and allowed.any():
            theory = self.likelihood.theory
            coverage = theory.redshifts[0].emulator.coverage
            allowed[allowed] = coverage.covers_transfer(theory.shape(values[allowed]))
        return allowed


def build_posterior(
    emulator: Emulator,
    model: Model,
    data: Sequence[FluxData],
    settings: AnalysisSettings,
    suite: Suite,
) -> Posterior:
    used = {emulator.at(z) for each in data for z in each.redshifts}
    emulators = sorted(used, key=lambda each: -each.z)
    if model.parameters and not has_transfer(emulator.param_names):
        raise InputError(
            f"The simulations do not vary the dark matter, so cannot test the {model.name} model. "
            "Give alpha a range, or set model: cdm."
        )
    quantities = [
        *(Quantity(p.name, None, *p.valid, asked=p.valid) for p in model.parameters),
        *_emulated(emulator, emulators),
        *_nuisances(data),
    ]
    if "omega_m" not in emulator.param_names:
        assert suite.cosmology is not None
        omega_m = suite.cosmology.omega_m
        quantities.append(Quantity("omega_m", None, omega_m, omega_m))
    prior = build_prior(quantities, settings, emulators, emulator.z)
    for parameter, quantity in zip(model.parameters, prior.quantities, strict=False):
        if quantity.asked != (quantity.low, quantity.high):
            raise InputError(
                f"priors.{parameter.name} reaches beyond {list(parameter.valid)}, where the "
                f"{model.name} model holds. Narrow it."
            )
    shaping = {*(p.name for p in model.parameters), "omega_m"}
    varied = [each for each in prior.sampled if each.name in shaping]
    if has_transfer(emulator.param_names):
        prior = _within_covered_shapes(prior, model, emulators[0], suite)
    check_shapes = len(varied) > 1 and has_transfer(emulator.param_names)
    likelihood = Likelihood(data, emulator, model, prior, suite)
    return Posterior(model, prior, likelihood, check_shapes, emulator, data, settings, suite)


def _emulated(emulator: Emulator, used: Sequence[RedshiftEmulator]) -> Iterator[Quantity]:
    """A parameter is free at each redshift unless every run has one value of it throughout."""
    shape = TRANSFER if has_transfer(emulator.param_names) else ()
    for name in (name for name in emulator.param_names if name not in shape):
        runs = [each.coverage.runs.get(name, np.nan) for each in emulator.redshifts]
        steady = all(np.array_equal(each, runs[0]) for each in runs)
        if name in COSMOLOGY or (steady and name not in MEASURED):
            yield Quantity(name, None, *used[0].coverage.bounds[name])
        else:
            yield from (Quantity(name, each.z, *each.coverage.bounds[name]) for each in used)


def _nuisances(data: Sequence[FluxData]) -> Iterator[Quantity]:
    for which, each in enumerate(data):
        for term in each.terms:
            for p in term.parameters:
                name, sigma = nuisance_name(data, which, p.name), term.sigmas.get(p.name, math.inf)
                yield Quantity(name, None, *p.valid, asked=p.valid, mean=p.fiducial, sigma=sigma)


def _within_covered_shapes(
    prior: Prior, model: Model, emulator: RedshiftEmulator, suite: Suite
) -> Prior:
    """Narrow a model's one free parameter to its longest stretch of covered transfer functions."""
    own = prior.quantities[: len(model.parameters)]
    free = [i for i, each in enumerate(own) if each.low < each.high]
    if len(free) > 1:
        return prior
    grid = {each.name: np.linspace(each.low, each.high, 3001) for each in own}
    omega_m = prior.quantities[prior.index["omega_m"]]
    middle = np.full(3001, (omega_m.low + omega_m.high) / 2)
    shapes = model.shape(grid, **suite.background(middle))
    covered = emulator.coverage.covers_transfer(shapes)
    if not covered.any():
        point = np.array([np.mean(limits) for limits in emulator.coverage.bounds.values()])
        point[[emulator.param_names.index(name) for name in TRANSFER]] = shapes[len(shapes) // 2]
        raise InputError(
            f"The simulations do not cover the {model.name} model: "
            f"{emulator.coverage.reason(point)}. Simulate wider ranges of alpha, beta and gamma."
        )
    if not free:
        return prior
    starts, stops = np.flatnonzero(np.diff(covered, prepend=False, append=False)).reshape(-1, 2).T
    longest = np.argmax(stops - starts)
    low, high = grid[own[free[0]].name][[starts[longest], stops[longest] - 1]]
    quantities = list(prior.quantities)
    quantities[free[0]] = replace(own[free[0]], low=float(low), high=float(high))
    return replace(prior, quantities=tuple(quantities))
