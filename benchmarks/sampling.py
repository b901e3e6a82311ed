"""The likelihood beside a GPy call per walker and redshift, and the time to a posterior.

    python benchmarks/sampling.py TABLE.h5 [--json]

TABLE is a training table of all ten inputs, such as the last of a `rehearsal` campaign. The data
are 16 correlated bins at each redshift with 10% errors, made from the run nearest the middle of
the thermal states, under the priors of the `production` preset.
"""

import json
import time
from pathlib import Path

import click
import GPy
import numpy as np
import yaml
from scipy.linalg import block_diag, cho_factor, cho_solve
from threadpoolctl import threadpool_limits

from darkforest.pipeline.campaign.presets import preset_text
from darkforest.pipeline.campaign.settings import Config
from darkforest.pipeline.emulator.table import read_training_table
from darkforest.pipeline.emulator.train import train
from darkforest.pipeline.inference.data.flux import FluxData
from darkforest.pipeline.inference.posterior import build_posterior
from darkforest.pipeline.inference.sampling import sample
from darkforest.pipeline.inference.suite import Suite
from darkforest.pipeline.physics.background import km_s_per_mpc_h
from darkforest.pipeline.physics.models.choose import load_model

BINS = 16


def mock(table):
    thermal = table.params[:, 0, [table.param_names.index(n) for n in ("tau0", "T0", "u0", "A_s")]]
    row = (abs(thermal - np.median(thermal, axis=0)) / thermal.std(axis=0)).sum(axis=1).argmin()
    modes = np.geomspace(table.k[0] * 1.01, table.k[-1] * 0.99, BINS)
    z, k = (
        table.z.repeat(BINS),
        np.concatenate([modes / km_s_per_mpc_h(z, 0.3209) for z in table.z]),
    )
    p1d = np.exp([np.interp(np.log(modes), np.log(table.k), np.log(p)) for p in table.p1d[row]])
    lags = 0.3 ** abs(np.subtract.outer(range(BINS), range(BINS)))
    return FluxData(
        "mock", z, k, p1d.ravel(), block_diag(*(lags * np.outer(p, p) / 100 for p in p1d))
    )


def plain_likelihood(table, data):
    """One walker at a time, through GPy. The hyperparameters do not affect its cost."""
    parts = []
    for index, z in enumerate(table.z):
        x, y = table.params[:, index], table.p1d[:, index]
        x, reference = (x - x.min(axis=0)) / np.ptp(x, axis=0), np.median(y, axis=0)
        kernel = GPy.kern.Linear(x.shape[1]) + GPy.kern.RBF(x.shape[1])
        model = GPy.models.GPRegression(x, y / reference - 1, kernel, noise_var=1e-4)
        parts.append((model, reference, table.k / km_s_per_mpc_h(z, 0.3209), data.z == z))

    def log_likelihood(point):
        total = 0
        for model, reference, k, here in parts:
            mean, variance = model.predict(point[None])
            residual = np.interp(data.k[here], k, (1 + mean[0]) * reference) - data.p1d[here]
            sigma = np.interp(data.k[here], k, np.sqrt(variance[0]) * reference)
            factor = cho_factor(data.covariance[np.ix_(here, here)] + np.diag(sigma**2))
            total -= residual @ cho_solve(factor, residual) / 2 + np.log(np.diag(factor[0])).sum()
        return total

    return log_likelihood


def cpu_seconds(function, argument, calls):
    function(argument)
    start = time.process_time()
    for _ in range(calls):
        function(argument)
    return (time.process_time() - start) / calls


@click.command()
@click.argument("path", type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True)
def main(path, as_json):
    config = Config.model_validate(yaml.safe_load(preset_text("production", scheduler="local")))
    table, analysis = read_training_table(path), config.analyses["axion"]
    data, emulator = mock(table), train(table, config.emulator)
    with threadpool_limits(1):
        posterior = build_posterior(emulator, load_model(analysis.model), [data], analysis, Suite())
        # emcee moves half of the walkers at a time. All of these are inside the prior.
        points = posterior.scatter(config.sampler.walkers // 2, np.random.default_rng(0))
        ours = cpu_seconds(posterior.log_density, points, 3000) / len(points)
        peer = cpu_seconds(plain_likelihood(table, data), np.full(len(table.param_names), 0.5), 500)
        start = time.perf_counter()
        chain = sample(posterior, config.sampler)
        seconds = time.perf_counter() - start
    if not chain.converged(config.sampler):
        raise click.ClickException("The chain did not converge.")
    found = {
        "simulations": table.n_simulations,
        "parameters": len(chain.names),
        "likelihood_us": 1e6 * ours,
        "gpy_likelihood_us": 1e6 * peer,
        "gain": peer / ours,
        "posterior_s": seconds,
        "effective_samples": chain.effective_samples,
    }
    click.echo(
        json.dumps(found)
        if as_json
        else "| Measure, with {simulations} runs | Found | Target |\n|---|---|---|\n"
        "| One walker's posterior | {likelihood_us:.1f} us | |\n"
        "| The same by a GPy call for each redshift | {gpy_likelihood_us:.0f} us | |\n"
        "| Ratio | {gain:.0f}x | 50x or more |\n"
        "| The posterior of {parameters} parameters, to {effective_samples:.0f} effective "
        "samples | {posterior_s:.0f} s | under 120 s for 2,000 |".format(**found)
    )


if __name__ == "__main__":
    main()
