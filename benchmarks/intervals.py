"""Whether the intervals cover the truth, over noisy mocks drawn from the prior.

    python benchmarks/intervals.py [--boera DIR] [--mocks 100] [--json]

The emulator is that of one `default` campaign of benchmarks/campaign.py, steered by a CDM mock and
stopped at its verdict. It is not improved for any mock, so most of them lie where it was not asked
to be good. emcee samples each mock with it and with the stand-in itself. The benchmark resumes.
"""

import json
from dataclasses import replace

import click
import numpy as np
from campaign import campaign, configured, inputs_of, trained, world_options
from exact import LOOSE, Exact, World
from threadpoolctl import threadpool_limits

from darkforest.pipeline.common.files import read_json, write_json
from darkforest.pipeline.inference.sampling import sample

LEVELS = {"68": (0.16, 0.84), "95": (0.025, 0.975)}


class Prior:
    """The exact posterior's, as a target for the sampler."""

    def __init__(self, posterior):
        self.prior, self.scatter, self.allows = posterior.prior, posterior.scatter, posterior.allows

    def log_density(self, points):
        inside = self.allows(points)
        return np.where(inside, self.prior.log_density(self.prior.expand(points)), -np.inf)


def intervals(samples):
    return {level: np.quantile(samples, ends, axis=0).tolist() for level, ends in LEVELS.items()}


def one_mock(world, emulator, truth, seed):
    template = world.posterior(world.formula, world.boera)
    data = world.observed(template.likelihood.predict(template.prior.expand(truth[None]))[0][0])
    noisy = np.random.default_rng(seed).multivariate_normal(
        data.p1d, data.covariance, method="eigh"
    )
    data, settings = replace(data, p1d=noisy), LOOSE.model_copy(update={"seed": seed})
    emulated, exact = world.posterior(emulator, data), world.posterior(world.formula, data)
    chain, true = sample(emulated, settings), sample(exact, settings)
    return {
        "truth": truth.tolist(),
        "emulated": intervals(chain.samples()),
        "exact": intervals(true.samples()),
    }


def scores(mocks, names):
    truth, found = np.array([each["truth"] for each in mocks]), {}
    for level, (low, high) in LEVELS.items():
        ends = {k: np.array([each[k][level] for each in mocks]) for k in ("emulated", "exact")}
        rates = {k: ((e[:, 0] <= truth) & (truth <= e[:, 1])).mean(axis=0) for k, e in ends.items()}
        widths = np.ptp(ends["emulated"], axis=1) / np.ptp(ends["exact"], axis=1)
        share = high - low
        found[level] = {
            "allowed": 2 * np.sqrt(share * (1 - share) / len(mocks)),
            "coverage": dict(zip(names, rates["emulated"], strict=True)),
            "exact_coverage": dict(zip(names, rates["exact"], strict=True)),
            "width_ratio": dict(zip(names, np.median(widths, axis=0), strict=True)),
            "widths_within_20_percent": np.mean(abs(widths - 1) <= 0.2),
        }
    return found


@click.command()
@click.option("--mocks", "count", default=100)
@world_options
def main(count, folder, boera, as_json):
    world, path = World(folder, boera), folder / "intervals.json"
    with threadpool_limits(1):
        exact, config = Exact(world, "cdm"), configured("default", 0)
        rounds = campaign(world, exact, "default", "cdm", 0)
        inputs = inputs_of(config, rounds[: [each["converged"] for each in rounds].index(True)])
        emulator = trained(config, [world.stand_in.run(*each) for each in enumerate(inputs)])
        draws = sample(Prior(exact.posterior), LOOSE).samples()
        truths = np.random.default_rng(0).permutation(draws)
        mocks = (read_json(path) or {"mocks": []})["mocks"]
        for seed in range(len(mocks), count):
            mocks.append(one_mock(world, emulator, truths[seed], seed))
            write_json(path, {"mocks": mocks})
    names = [each.name for each in exact.posterior.prior.sampled]
    found = scores(mocks[:count], names)
    if as_json:
        click.echo(json.dumps({"mocks": count, "simulations": len(inputs), **found}))
        return
    click.echo(
        "| Parameter | In 68% (exact) | In 95% (exact) | Width over the exact, 68% and 95% |"
    )
    click.echo("|---|---|---|---|")
    for name in names:
        rates = (
            f"{f['coverage'][name]:.0%} ({f['exact_coverage'][name]:.0%})" for f in found.values()
        )
        widths = ", ".join(f"{each['width_ratio'][name]:.2f}" for each in found.values())
        click.echo(f"| {name} | {' | '.join(rates)} | {widths} |")
    allowed = " and ".join(f"{each['allowed']:.1%}" for each in found.values())
    click.echo(f"{len(inputs)} runs. Targets: rates within {allowed}; widths within 20%.")


if __name__ == "__main__":
    main()
