"""Hyperparameters by marginal likelihood. The only module that imports GPy."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

import GPy
import numpy as np
from GPy.inference.latent_function_inference import ExactGaussianInference
from scipy.linalg import solve_triangular
from scipy.optimize import OptimizeResult, minimize

from ..common.arrays import Floats, Ints
from ..common.errors import DarkforestError
from .process import GaussianProcess, squared_distances
from .settings import EmulatorSettings

log = logging.getLogger(__name__)

#: Variances are in units of the outputs' own.
NOISE_FLOOR = 1e-6
_BIAS_VARIANCE = 10.0
#: Prior on ln(length scale / the input's standard deviation): the mean over the inputs has this
#: centre and width, and each input scatters about that mean.
LENGTH_CENTRE, LENGTH_WIDTH, LENGTH_SCATTER = 1.0, 2.0, 0.6
CALIBRATION_FOLDS = 5
#: So many simulations show where the optimum lies, and no one of them moves it.
MANY_SIMULATIONS = 250
#: A search that stops abnormally, and gains less ln likelihood than this when continued, has met
#: rounding at an optimum.
_NO_GAIN = 0.1

#: From a starting point, a result with `x`, `fun`, `success` and `message`.
Search = Callable[[Floats], Any]


def fit_isotropic(
    x: Floats, y: Floats, settings: EmulatorSettings
) -> tuple[GaussianProcess, float]:
    """The paper's kernel, from GPy's own starting point; the process and its length scale."""
    kernel = GPy.kern.Linear(x.shape[1]) + GPy.kern.RBF(x.shape[1])
    model = GPy.models.GPRegression(x, y, kernel, noise_var=1e-10)

    def search(start: Floats) -> Any:
        run = model.optimize(start=start)
        converged = run.status == "Converged"
        return OptimizeResult(x=run.x_opt, fun=run.f_opt, success=converged, message=run.status)

    with np.errstate(over="ignore"):  # GPy's softplus overflows in a branch that it discards
        starts = _starts(model.optimizer_array.copy(), settings)
        model.optimizer_array = _optimum(search, starts, first=True)
    length = float(model.kern.rbf.lengthscale[0])
    linear = float(model.kern.linear.variances[0]) * length**2
    rbf, noise = float(model.kern.rbf.variance[0]), float(model.likelihood.variance[0])
    return GaussianProcess(x / length, 0.0, linear, rbf, noise, *_solution(model.posterior)), length


def fit_anisotropic(
    x: Floats, y: Floats, settings: EmulatorSettings, sim_of_point: Ints | None = None
) -> tuple[GaussianProcess, Floats, Floats]:
    """The process, the length scale of each input, and all hyperparameters as optimized.

    A step costs the cube of the points. So the starts of a large suite are tried on a random part
    of it, and only the best goes on with the whole. By default each point is a simulation.
    """
    sim_of_point = np.arange(len(x)) if sim_of_point is None else sim_of_point
    sims = _shuffled(sim_of_point, settings)
    regression = Regression(x, y)
    guess = np.concatenate([np.full(x.shape[1], LENGTH_CENTRE), [-1.0, 0.0, -5.0]])
    if large := len(sims) > MANY_SIMULATIONS:
        part = np.isin(sim_of_point, sims[:MANY_SIMULATIONS])
        guess = fit_anisotropic(x[part], y[part], settings, sim_of_point[part])[2]
    optimum = _optimum(regression.search, _starts(guess, settings), first=large)
    return regression.process(optimum), np.exp(optimum[:-3]), optimum


def held_out_errors(
    x: Floats, y: Floats, sim_of_point: Ints, optimum: Floats, settings: EmulatorSettings
) -> tuple[Floats, Floats]:
    """Each point's error [N, output] and standard deviation [N] when its simulation is left out.

    Leaving it out of the process alone would flatter the fit, so the hyperparameters are also
    refitted without it, a fold of simulations at a time, unless the suite is large.
    """
    whole = Regression(x, y)
    sims = _shuffled(sim_of_point, settings)
    large = len(sims) > MANY_SIMULATIONS
    errors, deviations = np.empty_like(y), np.empty(len(y))
    for fold in np.array_split(sims, 1 if large else min(CALIBRATION_FOLDS, len(sims))):
        hyper = optimum
        if not large:
            kept = ~np.isin(sim_of_point, fold)
            search = Regression(x[kept], y[kept]).search
            hyper = _optimum(search, _starts(optimum, settings), first=True)
        process = whole.process(hyper)
        for sim in fold:
            own = sim_of_point == sim
            # Rasmussen & Williams (2006), eq. 5.12, for a block of points.
            covariance = np.linalg.inv(process.whitener[own] @ process.whitener[own].T)
            errors[own] = -covariance @ process.weights[own]
            deviations[own] = np.sqrt(np.diag(covariance))
    return errors, deviations


class Regression:
    """GPy's exact inference for a trend and a squared exponential that share length scales.

    The hyperparameters are the logarithms of one length scale per input, of the trend's variance,
    of the squared exponential's, and of the noise above its floor. The kernel is handed to GPy as
    a matrix, since at this size its kernel objects cost several times the algebra.
    """

    def __init__(self, x: Floats, y: Floats) -> None:
        self.x, self.y = x, y
        # The likelihood sees y only through y y^T, which its principal components reproduce.
        axes, sizes, _ = np.linalg.svd(y, full_matrices=False)
        shares = sizes**2 / (sizes @ sizes) if sizes[0] else np.ones(1)
        count = np.count_nonzero(shares > 1e-8)
        self.components = axes[:, :count] * np.sqrt(shares[:count] * count * len(y))
        # Outputs that move together are not independent evidence. They count as twice their
        # effective number, which does better in cross-validation than once.
        self.weight = 2 / (shares @ shares) / count
        self.likelihood = GPy.likelihoods.Gaussian()

    def search(self, start: Floats) -> Any:
        bounds = [(-3.0, 9.0)] * self.x.shape[1] + [(-16.0, 8.0), (-16.0, 8.0), (-16.0, 1.0)]
        options = {"ftol": 1e-6, "maxiter": 500, "maxcor": 30}
        return minimize(self.loss, start, jac=True, bounds=bounds, options=options)

    def loss(self, hyper: Floats) -> tuple[float, Floats]:
        """Minus the log posterior of the hyperparameters, and its gradient."""
        x, linear, rbf, (_, evidence, slopes) = self._infer(hyper, self.components)
        slope = slopes["dL_dK"]
        trend, curved = np.exp(hyper[-3]) * slope, rbf * slope
        by_length = 2 * (curved.sum(axis=1) @ x**2 - np.sum(x * ((curved + trend) @ x), axis=0))
        by_variance = [np.vdot(linear, slope), curved.sum(), np.exp(hyper[-1]) * slope.trace()]
        gradient = -self.weight * np.concatenate([by_length, by_variance])
        mean = hyper[:-3].mean()
        scatter = (hyper[:-3] - mean) / LENGTH_SCATTER
        offset = (mean - LENGTH_CENTRE) / LENGTH_WIDTH
        gradient[:-3] += scatter / LENGTH_SCATTER + offset / LENGTH_WIDTH / len(scatter)
        return float(0.5 * (scatter @ scatter + offset**2) - self.weight * evidence), gradient

    def process(self, hyper: Floats) -> GaussianProcess:
        """Its mean is in the units of y, and its variance relative to theirs."""
        x, _, _, (posterior, _, _) = self._infer(hyper, self.y)
        linear, rbf, noise = np.exp(hyper[-3:]).tolist()
        return GaussianProcess(
            x, _BIAS_VARIANCE, linear, rbf, NOISE_FLOOR + noise, *_solution(posterior)
        )

    def _infer(self, hyper: Floats, y: Floats) -> tuple[Floats, Floats, Floats, Any]:
        x = self.x / np.exp(hyper[:-3])
        linear = np.exp(hyper[-3]) * (x @ x.T)
        rbf = np.exp(hyper[-2] - 0.5 * squared_distances(x))
        noise, kernel = NOISE_FLOOR + np.exp(hyper[-1]), _BIAS_VARIANCE + linear + rbf
        result = ExactGaussianInference().inference(
            None, x, self.likelihood, y, K=kernel, variance=noise
        )
        return x, linear, rbf, result


def _solution(posterior: Any) -> tuple[Floats, Floats]:
    """The weights and the whitener of a GPy posterior."""
    factor = posterior.woodbury_chol
    inverse = solve_triangular(factor, np.eye(len(factor)), lower=True)
    return np.ascontiguousarray(posterior.woodbury_vector), np.ascontiguousarray(inverse.T)


def _shuffled(sim_of_point: Ints, settings: EmulatorSettings) -> Ints:
    return np.random.default_rng(settings.seed).permutation(np.unique(sim_of_point))


def _starts(guess: Floats, settings: EmulatorSettings) -> list[Floats]:
    steps = np.random.default_rng(settings.seed).normal(size=(settings.restarts, len(guess)))
    return [guess, *(guess + steps)]


def _optimum(search: Search, starts: Iterable[Floats], *, first: bool) -> Floats:
    """The first or the best of the searches that converge."""
    found = []
    for start in starts:
        result = _converge(search, start)
        if result.success:
            found.append(result)
            if first:
                break
        else:
            log.warning(
                "An optimization of the emulator failed (%s) and is not used.", result.message
            )
    if not found:
        raise DarkforestError(
            f"no optimization of the emulator converged ({result.message}). "
            "Raise emulator.restarts, or look for a corrupt run in the training table."
        )
    return np.asarray(min(found, key=lambda each: each.fun).x)


def _converge(search: Search, start: Floats) -> Any:
    previous = np.inf
    try:
        for _ in range(3):
            result = search(start)
            stalled = abs(previous - result.fun) < _NO_GAIN
            result.success = np.isfinite(result.fun) and (result.success or stalled)
            if result.success:
                break
            start, previous = result.x, result.fun
    except np.linalg.LinAlgError as error:
        return OptimizeResult(success=False, message=str(error))
    return result
