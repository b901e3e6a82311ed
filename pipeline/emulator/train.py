"""Training: one emulator for each redshift, by the chosen recipe."""

import logging

import numpy as np
from threadpoolctl import threadpool_limits

from ..common.arrays import Floats, Ints
from ..common.cores import machine_memory_bytes
from ..common.errors import DarkforestError, InputError
from ..common.progress import tracked
from .calibration import calibrate, uncalibrated
from .coverage import coverage_of
from .features import BAND_K, Features, Polynomial, band_weights
from .model import Emulator, RedshiftEmulator
from .regression import fit_anisotropic, fit_isotropic, held_out_errors
from .rescaling import fit_rows, rescaling_polynomial, training_points
from .settings import EmulatorSettings
from .table import TrainingTable, transfer_columns, varying_columns

log = logging.getLogger(__name__)

FEWEST_SIMULATIONS = 4

#: A positive column enters as its logarithm unless that would stretch a few runs far from the
#: rest: that is, unless it spans more than this factor and is more evenly spread as it is.
_NARROW = 10.0
_NONE = np.empty(0, dtype=np.int64)

#: For each recipe, the measured peak memory for each pair of training points, and how to need less.
_COST = {
    "default": (90, "Train on fewer simulations."),
    "paper": (230, "The default recipe makes one point of each simulation, and not of each row."),
}
_MANY_POINTS = 3000


def train(table: TrainingTable, settings: EmulatorSettings) -> Emulator:
    """Fit each redshift of the table. A fit that does not converge is an error."""
    if table.n_simulations < FEWEST_SIMULATIONS:
        raise InputError(
            f"Training needs at least {FEWEST_SIMULATIONS} simulations, and has "
            f"{table.n_simulations}. Add more."
        )
    recipe = {"default": _default, "paper": _paper}[settings.recipe]
    redshifts = []
    with threadpool_limits(1):  # the result then does not depend on the number of cores
        for index, z in enumerate(tracked(table.z, "Redshifts trained")):
            try:
                redshifts.append(recipe(table, index, settings))
            except DarkforestError as error:
                raise type(error)(f"At z = {z:g}: {error}") from None
    return Emulator(settings.recipe, table.k_units, table.p1d_units, tuple(redshifts))


def _paper(table: TrainingTable, z_index: int, settings: EmulatorSettings) -> RedshiftEmulator:
    """Rogers & Peiris (2021): every row, on the unit cube, as P over the median row's, less one."""
    params, p1d = table.params[:, z_index], table.p1d[:, z_index]
    columns = np.flatnonzero(varying_columns(params))
    _require_inputs(len(columns))
    _require_affordable(len(params), "paper")
    low, high = table.limits(z_index)[columns].T
    reference = p1d[np.argsort(p1d.mean(axis=1))[len(p1d) // 2]]
    unit_cube = (params[:, columns] - low) / (high - low)
    process, lengthscale = fit_isotropic(unit_cube, p1d / reference - 1, settings)
    return RedshiftEmulator(
        z=float(table.z[z_index]),
        k=table.k,
        coverage=coverage_of(table, z_index, box_transfer=True),
        features=Features(columns, _NONE, _NONE, np.empty(0), np.empty((0, 0))),
        origin=low,
        projection=np.diag(1 / ((high - low) * lengthscale)),
        polynomial=Polynomial(_NONE, np.empty(0), _NONE.reshape(1, 0)),
        trend=reference[None],
        logarithmic=False,
        process=process,
        calibration=uncalibrated(len(table.k)),
    )


def _default(table: TrainingTable, z_index: int, settings: EmulatorSettings) -> RedshiftEmulator:
    """One point per simulation, holding the polynomial of ln P in what rescaling changes."""
    params, log_p1d = table.params[:, z_index], np.log(table.p1d[:, z_index])
    sim_of_row = np.unique(table.sim_id, return_inverse=True)[1]
    features = _physical_features(table, z_index)
    values = features(params)
    origin = values.mean(axis=0)
    centred = values - origin
    columns = len(features.plain) + len(features.logged)
    polynomial = rescaling_polynomial(centred[:, :columns], sim_of_row)
    projection = _standardizing(centred, columns, polynomial.columns)

    x, sim_of_point, point_of_row = training_points(centred @ projection, sim_of_row)
    _require_inputs(len(np.unique(sim_of_point)) >= FEWEST_SIMULATIONS)
    _require_affordable(len(x), "default")
    terms = polynomial(centred)
    degrees = polynomial.exponents.sum(axis=1)
    trend, departures = fit_rows(terms, degrees, log_p1d, sim_of_row, point_of_row)
    y = departures.reshape(len(x), -1)

    process, lengthscales, optimum = fit_anisotropic(x, y, settings, sim_of_point)
    errors, deviations = held_out_errors(x, y, sim_of_point, optimum, settings)
    held_out = trend + departures + errors.reshape(departures.shape)
    row_errors = np.einsum("rq,rqk->rk", terms, held_out[point_of_row]) - log_p1d
    return RedshiftEmulator(
        z=float(table.z[z_index]),
        k=table.k,
        coverage=coverage_of(table, z_index, box_transfer=False),
        features=features,
        origin=origin,
        projection=projection / lengthscales,
        polynomial=polynomial,
        trend=trend,
        logarithmic=True,
        process=process,
        calibration=calibrate(
            process.inputs, point_of_row, row_errors / deviations[point_of_row, None]
        ),
    )


def _physical_features(table: TrainingTable, z_index: int) -> Features:
    params = table.params[:, z_index]
    transfer = transfer_columns(table.param_names)
    ordinary = varying_columns(params)
    ordinary[transfer] = False
    low, high = table.limits(z_index).T
    nearer_geometric = np.abs(np.median(params, axis=0) - np.sqrt(np.abs(low * high))) < np.abs(
        np.median(params, axis=0) - (low + high) / 2
    )
    logged = (low > 0) & ((high < _NARROW * low) | nearer_geometric)
    plain_columns, logged_columns = (np.flatnonzero(ordinary & each) for each in (~logged, logged))
    return Features(plain_columns, logged_columns, transfer, BAND_K, band_weights())


def _standardizing(centred: Floats, columns: int, rescaled: Ints) -> Floats:
    """The matrix that gives each column unit variance, and the bands unit variance together."""
    scale = centred.std(axis=0)
    scale[columns:] = np.linalg.norm(scale[columns:])
    keep = np.ones(len(scale), dtype=bool)
    keep[columns:] = scale[columns:] > 1e-9
    keep[rescaled] = False
    return np.asarray(np.eye(len(scale))[:, keep] / scale[keep])


def _require_affordable(points: int, recipe: str) -> None:
    bytes_per_pair, cure = _COST[recipe]
    needed = bytes_per_pair * points**2
    cost = f"{points:,} training points need about {needed / 1e9:,.0f} GB"
    if needed > machine_memory_bytes():
        raise InputError(f"{cost}, more memory than this machine has. {cure}")
    if points > _MANY_POINTS:
        log.warning("%s and can take hours, since the time grows as their cube. %s", cost, cure)


def _require_inputs(enough: int) -> None:
    if not enough:
        raise InputError(
            f"fewer than {FEWEST_SIMULATIONS} simulations differ in their parameters. "
            "Add some that do."
        )
