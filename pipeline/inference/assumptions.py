"""From the priors that a user wrote to the prior that is sampled, within the training set."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ..common.arrays import Bools, Floats
from ..common.errors import InputError
from ..emulator.hull import hull_planes
from ..emulator.model import RedshiftEmulator
from ..emulator.table import REDSHIFT_TOLERANCE
from ..physics.linear import PIVOT_PER_MPC
from ..physics.parameters import THERMAL
from .prior import PowerLaw, Prior, Quantity
from .settings import AnalysisSettings, Correlation, PerRedshift, Primordial, PriorSettings

_TILTS = {None: 0.0, "log": 0.0, "value": math.log(10), "inverse": -math.log(10)}


def build_prior(
    quantities: Sequence[Quantity],
    settings: AnalysisSettings,
    emulators: Sequence[RedshiftEmulator],
    redshifts: Floats,
) -> Prior:
    """Apply the settings to quantities that come with the widest ranges that they may have.

    `emulators` are those that the data use, and `redshifts` all that were simulated.
    """
    priors, correlations = dict(settings.priors), settings.correlations
    if settings.primordial:
        gaussians, correlation = at_our_pivot(settings.primordial)
        correlations += (correlation,)
        for name, (mean, sigma) in gaussians.items():
            own = priors.get(name, PriorSettings())
            priors[name] = own.model_copy(update={"mean": mean, "sigma": sigma})
    require_known(priors, dict.fromkeys(quantity.parameter for quantity in quantities), redshifts)
    bounded = tuple(_with_prior(each, priors.get(each.parameter)) for each in quantities)
    rows = [*_steps(bounded, priors), *_hulls(bounded, settings.hulls, emulators)]
    return Prior(
        bounded,
        _correlation_matrix(bounded, correlations),
        np.array([normal for normal, _ in rows]).reshape(len(rows), len(bounded)),
        np.array([offset for _, offset in rows]),
        tuple(_power_laws(bounded, priors)),
    )


def require_known(
    priors: Mapping[str, PriorSettings], parameters: Collection[str], redshifts: Floats
) -> None:
    """A prior on something that does not exist would otherwise have no effect, unnoticed."""
    if unknown := [name for name in priors if name not in parameters]:
        cure = "Remove those priors; an input is sampled only if the simulations vary it."
        if (stem := unknown[0].rpartition("_z")[0]) in parameters:
            cure = f"For one redshift write {stem}: {{max: {{REDSHIFT: VALUE}}}}, and so on."
        raise InputError(
            f"priors has {', '.join(unknown)}, but the parameters are {', '.join(parameters)}. "
            + cure
        )
    for name, prior in priors.items():
        for z in (z for _, given in prior if isinstance(given, dict) for z in given):
            if abs(redshifts - z).min() > REDSHIFT_TOLERANCE:
                raise InputError(
                    f"priors.{name} names z = {z:g}, but the simulations have "
                    f"{', '.join(f'{each:g}' for each in redshifts)}. Use one of those."
                )


def at_our_pivot(given: Primordial) -> tuple[dict[str, tuple[float, float]], Correlation]:
    """Gaussians for A_s and n_s, from ln A' = ln A + (n_s - 1) ln(k' / k) to first order."""
    lever = math.log(PIVOT_PER_MPC / given.pivot_per_mpc)
    own, tilted = given.A_s_sigma / given.A_s, lever * given.n_s_sigma
    relative = math.sqrt(own**2 + tilted**2 + 2 * given.correlation * own * tilted)
    amplitude = given.A_s * math.exp((given.n_s - 1) * lever)
    coefficient = (given.correlation * own + tilted) / relative
    gaussians = {"A_s": (amplitude, amplitude * relative), "n_s": (given.n_s, given.n_s_sigma)}
    return gaussians, Correlation(between=("A_s", "n_s"), coefficient=coefficient)


def _with_prior(quantity: Quantity, prior: PriorSettings | None) -> Quantity:
    if prior is None:
        return quantity
    key = f"priors.{quantity.parameter}"

    def here(value: PerRedshift, default: float | None, *, needed: bool = False) -> float | None:
        if not isinstance(value, dict):
            return default if value is None else value
        if quantity.z is None:
            raise InputError(f"{key} is the same at every redshift. Give one number.")
        found = (each for z, each in value.items() if abs(z - quantity.z) < REDSHIFT_TOLERANCE)
        if (each := next(found, default)) is default and needed:
            raise InputError(f"{key} has no Gaussian at z = {quantity.z:g}. Add that redshift.")
        return each

    if prior.flat_in and not quantity.parameter.startswith("log10_"):
        raise InputError(f"{key}.flat_in applies only to a model's log10_ parameter. Remove it.")
    if quantity.z is None and (prior.max_step or prior.power_law):
        raise InputError(f"{key} does not change with redshift. Remove max_step and power_law.")
    fixed = here(prior.fixed, None)
    low = here(prior.min, quantity.asked[0]) if fixed is None else fixed
    high = here(prior.max, quantity.asked[1]) if fixed is None else fixed
    assert low is not None and high is not None
    if max(low, quantity.low) > min(high, quantity.high):
        wanted = f"[{low:g}, {high:g}]" if fixed is None else f"{fixed:g}"
        raise InputError(
            f"{key} asks for {quantity.name} = {wanted}, but only [{quantity.low:g}, "
            f"{quantity.high:g}] is covered. Change the prior, or simulate more widely."
        )
    return replace(
        quantity,
        low=max(low, quantity.low),
        high=min(high, quantity.high),
        asked=(low, high),
        mean=here(prior.mean, quantity.mean, needed=True) or 0.0,
        sigma=here(prior.sigma, quantity.sigma, needed=True) or math.inf,
        tilt=_TILTS[prior.flat_in],
    )


def _by_redshift(quantities: Sequence[Quantity], parameter: str) -> list[tuple[float, int]]:
    named = ((each.z, i) for i, each in enumerate(quantities) if each.parameter == parameter)
    return sorted((z, i) for z, i in named if z is not None)


def _steps(
    quantities: Sequence[Quantity], priors: Mapping[str, PriorSettings]
) -> Iterator[tuple[Floats, float]]:
    axes = np.eye(len(quantities))
    for name, prior in priors.items():
        if prior.max_step:
            for (_, one), (_, other) in pairwise(_by_redshift(quantities, name)):
                yield axes[one] - axes[other], prior.max_step
                yield axes[other] - axes[one], prior.max_step


def _power_laws(
    quantities: Sequence[Quantity], priors: Mapping[str, PriorSettings]
) -> Iterator[PowerLaw]:
    for name, prior in priors.items():
        if prior.power_law and len(series := _by_redshift(quantities, name)) > 2:
            (z_first, first), *between, (z_last, last) = series
            for z, target in between:
                share = math.log((1 + z) / (1 + z_first)) / math.log((1 + z_last) / (1 + z_first))
                yield PowerLaw(target, first, last, share)


def hull_members(quantities: Sequence[Quantity], z: float, runs: Mapping[str, Floats]) -> Bools:
    """Which runs have a thermal state within the priors' limits."""
    here, inside = _at(quantities, z), np.array([True])
    for name in here.keys() & runs.keys() & set(THERMAL):
        low, high = quantities[here[name]].asked
        inside = inside & ((low == high) | ((low <= runs[name]) & (runs[name] <= high)))
    return inside


def hull_pairs(
    quantities: Sequence[Quantity], further: Sequence[tuple[str, str]], emulator: RedshiftEmulator
) -> list[tuple[str, str]]:
    varied = {name for name, values in emulator.coverage.runs.items() if np.ptp(values) > 0}
    usable = varied & _at(quantities, emulator.z).keys()
    for pair in (pair for pair in further if not usable.issuperset(pair)):
        raise InputError(f"hulls: {list(pair)} must be two of {', '.join(sorted(usable))}.")
    return [("T0", "u0"), *further] if usable >= {"T0", "u0"} else list(further)


def _at(quantities: Sequence[Quantity], z: float) -> dict[str, int]:
    return {each.parameter: i for i, each in enumerate(quantities) if each.z in (None, z)}


def _hulls(
    quantities: Sequence[Quantity],
    further: Sequence[tuple[str, str]],
    emulators: Sequence[RedshiftEmulator],
) -> Iterator[tuple[Floats, float]]:
    """The hull, at each redshift, of the runs whose thermal state is within the priors' limits."""
    axes = np.eye(len(quantities))
    for emulator in emulators:
        runs = emulator.coverage.runs
        here = _at(quantities, emulator.z)
        inside = np.broadcast_to(
            hull_members(quantities, emulator.z, runs), len(emulator.coverage.run_values)
        )
        for pair in hull_pairs(quantities, further, emulator):
            try:
                normals, offsets = hull_planes(np.column_stack([runs[n][inside] for n in pair]))
            except InputError as error:
                raise InputError(
                    f"{inside.sum()} runs have a thermal state within the priors at z = "
                    f"{emulator.z:g}, and give {pair[0]} and {pair[1]} no hull. Loosen those "
                    "priors, or vary more heating inputs."
                ) from error
            yield from zip(normals @ axes[[here[name] for name in pair]], offsets, strict=True)


def _correlation_matrix(
    quantities: Sequence[Quantity], correlations: Sequence[Correlation]
) -> Floats:
    gaussian = {each.name: i for i, each in enumerate(quantities) if each.sigma < math.inf}
    matrix = np.eye(len(quantities))
    for correlation in correlations:
        if len(gaussian.keys() & set(correlation.between)) < 2:
            raise InputError(
                f"correlations: {list(correlation.between)} must be two parameters with Gaussian "
                f"priors. Those are: {', '.join(gaussian) or 'none'}."
            )
        one, other = (gaussian[name] for name in correlation.between)
        matrix[one, other] = matrix[other, one] = correlation.coefficient
    if np.linalg.eigvalsh(matrix)[0] <= 0:
        raise InputError("correlations: together they are not positive definite. Correct them.")
    return matrix
