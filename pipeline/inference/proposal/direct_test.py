"""One held-out simulation at the limit, against the emulator."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...common.arrays import Floats
from ...emulator.model import Prediction
from ...physics.parameters import COSMOLOGY, INPUTS, THERMAL, TRANSFER
from ..posterior import Posterior
from .candidates import anywhere
from .design import Design
from .forward import ForwardModel

_NEAR_THE_LIMIT = 0.05
_CANDIDATES = 4096
#: How closely, as a fraction, the run should keep to a thermal state that the prior dictates.
_DICTATED = 0.02


def run_at_limit(
    posterior: Posterior,
    samples: Floats,
    design: Design,
    limit: Mapping[str, Any],
    rng: np.random.Generator,
) -> dict[str, dict[str, float]]:
    """The `inputs` of the most probable run at the limit, and its `point` of the posterior."""
    prior = posterior.prior
    names = [quantity.name for quantity in prior.sampled]
    column = names.index(limit["parameter"])
    offsets = abs(samples[:, column] - limit["value"])
    point = samples[offsets <= np.quantile(offsets, _NEAR_THE_LIMIT)].mean(axis=0)
    point[column] = limit["value"]
    values = prior.expand(point[None])
    shared = dict(zip(TRANSFER, posterior.likelihood.theory.shape(values)[0], strict=True))
    shared |= {name: values[0, prior.index[name]] for name in COSMOLOGY if name in prior.index}
    inputs = anywhere(design, _CANDIDATES, rng, overhang=0)
    inputs |= {name: np.full(_CANDIDATES, value) for name, value in shared.items()}
    runs = ForwardModel(design, posterior.emulator)(inputs).values
    states = {each.name: runs[each.name] for each in prior.quantities if each.parameter in THERMAL}
    points = np.tile(point, (_CANDIDATES, 1))
    for name in states.keys() & names:
        points[:, names.index(name)] = states[name]
    values = prior.expand(points)
    density = prior.log_density(values) + posterior.likelihood.log_likelihood(values)
    for name, state in states.items():
        density -= ((state / values[:, prior.index[name]] - 1) / _DICTATED) ** 2 / 2
    best = np.lexsort((density, posterior.allows(points)))[-1]
    return {
        "inputs": {name: float(runs[name][best]) for name in INPUTS},
        "point": dict(zip(names, points[best].tolist(), strict=True)),
    }


def discrepancy(posterior: Posterior, values: Floats, powers: Sequence[Floats]) -> dict[str, Any]:
    """`powers` holds a run's power at the one row of `values`, for each redshift of the data.

    `chi_squared` is in the data's errors, and `expected` is its mean if the emulator's are right.
    """
    likelihood, theory = posterior.likelihood, posterior.likelihood.theory
    omega_m = values[:, posterior.prior.index["omega_m"]]
    simulated = theory.binned([Prediction(each, each) for each in powers], omega_m)[0][0]
    fraction = simulated / theory.predict(values)[0][0] - 1
    (power,), (sigma,) = likelihood.predict(values)
    precision = np.linalg.inv(likelihood.covariance)
    rows = zip(theory.redshifts, theory.emulator_rows(values), strict=True)
    return {
        "chi_squared": float(fraction * power @ precision @ (fraction * power)),
        "expected": float(sigma @ (precision * theory.error_correlation()) @ sigma),
        "points": len(fraction),
        "rms_difference": float(np.sqrt(np.mean(fraction**2))),
        "covered": all(each.emulator.coverage.covers(row)[0] for each, row in rows),
    }
