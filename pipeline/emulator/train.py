"""Training with GPy."""

import logging
from typing import Any

import GPy
import numpy as np
from scipy.linalg import solve_triangular
from threadpoolctl import threadpool_limits

from ..common.errors import DarkforestError, InputError
from .coverage import coverage_of
from .model import Emulator, RedshiftEmulator
from .process import GaussianProcess
from .settings import EmulatorSettings
from .table import TrainingTable, varying_columns

log = logging.getLogger(__name__)


def train(table: TrainingTable, settings: EmulatorSettings) -> Emulator:
    """Fit each redshift of the table."""
    if table.n_simulations < 3:
        raise InputError(f"Training needs 3 simulations, and has {table.n_simulations}. Add more.")
    with threadpool_limits(1):
        redshifts = tuple(_paper(table, index, settings) for index in range(len(table.z)))
    return Emulator(settings.recipe, table.k_units, table.p1d_units, redshifts)


def _paper(table: TrainingTable, z_index: int, settings: EmulatorSettings) -> RedshiftEmulator:
    params, p1d, z = table.params[:, z_index], table.p1d[:, z_index], float(table.z[z_index])
    low, high = table.limits(z_index).T
    varying = varying_columns(params)
    projection = np.eye(len(low))[:, varying] / (high - low)[varying]
    reference = p1d[np.argsort(p1d.mean(axis=1))[len(p1d) // 2]]
    x = (params - low) @ projection
    kernel = GPy.kern.Linear(x.shape[1]) + GPy.kern.RBF(x.shape[1])
    model = GPy.models.GPRegression(x, p1d / reference - 1, kernel, noise_var=1e-10)
    _optimize(model, settings, z)
    process = GaussianProcess(
        x,
        float(model.kern.linear.variances[0]),
        float(model.kern.rbf.variance[0]),
        float(model.kern.rbf.lengthscale[0]),
        float(model.likelihood.variance[0]),
        np.array(model.posterior.woodbury_vector),
        solve_triangular(model.posterior.woodbury_chol, np.eye(len(x)), lower=True).T,
    )
    coverage = coverage_of(table, z_index, box_transfer=True)
    return RedshiftEmulator(z, table.k, coverage, low, projection, reference, process)


def _optimize(model: Any, settings: EmulatorSettings, z: float) -> None:
    rng = np.random.default_rng(settings.seed)
    start = model.optimizer_array.copy()
    for _ in range(settings.restarts + 1):
        before = np.inf
        for _ in range(3):
            run = model.optimize()
            # A line search that fails twice at one height has met rounding, not a slope.
            if np.isfinite(run.f_opt) and (run.status == "Converged" or before - run.f_opt < 0.1):
                return
            before = run.f_opt
        log.warning("The optimizer stopped at z = %g (%s).", z, run.status)
        model.optimizer_array = start + rng.normal(size=len(start))
    raise DarkforestError(f"No optimization converged at z = {z:g}. Raise emulator.restarts.")
