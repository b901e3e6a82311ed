"""How many simulations a campaign needs, against a stand-in whose exact posterior is known.

    python benchmarks/campaign.py [--boera DIR] [--seeds 5] [--only METHOD] [--json]

Design, training, sampling, proposals and the verdict are darkforest's own. Each round is stored
under --folder, so the benchmark continues where it stopped, and several processes can share it
through --only. Empty that folder after changing the code. docs/convergence.md has the method.
"""

import json
import time
from dataclasses import replace
from itertools import islice
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
from exact import LOOSE, TRUTHS, Exact, World, distance, preset
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from darkforest.pipeline.campaign.designing import initial_design
from darkforest.pipeline.campaign.keys import plain
from darkforest.pipeline.campaign.training import training_table
from darkforest.pipeline.common.files import read_json, write_json
from darkforest.pipeline.emulator import regression
from darkforest.pipeline.emulator.train import train
from darkforest.pipeline.inference.chain import Chain
from darkforest.pipeline.inference.proposal.decision import decide
from darkforest.pipeline.inference.sampling import sample, walk
from darkforest.pipeline.inference.settings import SamplerSettings
from darkforest.pipeline.inference.summary import summarize
from darkforest.pipeline.physics.uv_background import embedded_background

LIMIT_DEX, MARGINALS_SIGMA = 0.05, 0.2
#: As many as the paper ran.
MOST_SIMULATIONS = 93
#: With fewer effective samples, reweighting has failed and the posterior is far from the exact one.
FEWEST_SAMPLES = 400
PAPER_DESIGN = {"inputs": {"alpha": [0, 0.1]}, "design": {"runs": 50, "extra_runs": []}}
#: Each changes one thing in the one before it.
METHODS = {
    "paper": ("paper", {}),
    "emulator": ("paper", {"emulator": {"recipe": "default"}}),
    "rule": ("production", PAPER_DESIGN),
    "default": ("production", {}),
}
LABELS = {
    "paper": "The paper's emulator and rule",
    "emulator": "Our emulator",
    "rule": "Our emulator and rule",
    "default": "The same from 16 runs: the default",
}
COLOURS = ("#777777", "#E69F00", "#009E73", "#0072B2")


def configured(method, seed):
    name, changes = METHODS[method]
    config = preset(name, **changes)
    seeded = {
        section: getattr(config, section).model_copy(update={"seed": seed})
        for section in ("design", "sampler", "propose")
    }
    return config.model_copy(update=seeded)


def trained(config, runs):
    return train(training_table(config, runs, plain(config.inputs)), config.emulator)


def trained_from(optima, config, runs):
    """The paper's optimizer started at the last round's `optima`, which is several times faster."""
    starts, search, found = iter(optima), regression._optimum, []

    def from_the_last(function, usual, *, first):
        last = [np.append(each[:-1], usual[0][-1]) for each in islice(starts, 1)]
        found.append(search(function, [*last, *usual], first=first))
        return found[-1]

    with patch.object(regression, "_optimum", from_the_last):
        return trained(config, runs), [each.tolist() for each in found]


def continued(posterior, walkers, seed):
    """Enough for the paper's rule, which needs only the posterior's widths and places to start."""
    if len(walkers) == 0 or not posterior.allows(np.array(walkers)).all():
        return sample(posterior, SamplerSettings(max_steps=150, seed=seed))
    names = tuple(each.name for each in posterior.prior.sampled)
    guide = np.array(walkers)
    return Chain(names, *walk(posterior, guide[-64:], 150, [seed], guide=guide))


def play_round(world, exact, config, inputs, earlier, *, by_emcee):
    """Only `default` runs emcee in full every round. The others reweight where that is sound."""
    runs = [world.stand_in.run(*each) for each in enumerate(inputs)]
    last = earlier[-1] if earlier else {"optima": [], "walkers": []}
    if config.emulator.recipe == "paper" and not by_emcee:
        emulator, optima = trained_from(last["optima"], config, runs)
    else:
        emulator, optima = trained(config, runs), last["optima"]
    posterior = world.posterior(emulator, exact.data)
    chain, effective = exact.chain(density := posterior.log_density(exact.pool))
    reweighted = summary = summarize(chain, posterior, LOOSE) | {"effective_samples": effective}
    same_prior = exact.chain(np.where(np.isfinite(density), exact.density, -np.inf))[0]
    record = {
        "simulations": len(runs),
        "effective_samples": effective,
        "error": distance(reweighted, exact.summary),
        "emulator_error": distance(reweighted, summarize(same_prior, posterior, LOOSE)),
    }
    if by_emcee:
        chain = sample(posterior, config.sampler)
        summary = summarize(chain, posterior, config.sampler)
        record["emcee_against_reweighting"] = distance(summary, reweighted)
        record["emcee_error"] = distance(summary, exact.summary)
    elif effective < FEWEST_SAMPLES:
        chain = continued(posterior, last["walkers"], config.sampler.seed + len(runs))
        summary = reweighted | {"converged": False}
    record |= {"optima": optima, "walkers": np.vstack(chain.points[-11::5]).tolist()}
    kept = ("converged", "limit", "parameters", "effective_samples")
    record["summary"] = {key: summary[key] for key in kept}
    settings, rounds = config.propose, [*earlier, record]
    record |= decide(
        posterior,
        chain.samples(),
        world.design(config, runs),
        settings,
        summaries=[each["summary"] for each in rounds],
        runs=[each["simulations"] for each in rounds],
        size=settings.batches[min(len(earlier), len(settings.batches) - 1)],
        rng=np.random.default_rng([settings.seed, len(earlier)]),
    )
    return record


def accurate(record, measure="error"):
    limit, marginals, _ = record[measure]
    sound = record["effective_samples"] >= FEWEST_SAMPLES
    return sound and limit <= LIMIT_DEX and marginals <= MARGINALS_SIGMA


def has_ended(rounds):
    """A campaign goes on past a premature verdict, to find where it would have been right."""
    settled = len(rounds) >= 3 and all(map(accurate, rounds[-3:]))
    judged = any(each["converged"] for each in rounds)
    return bool(rounds) and ((settled and judged) or rounds[-1]["simulations"] >= MOST_SIMULATIONS)


def inputs_of(config, rounds):
    return [*initial_design(config), *(m["inputs"] for each in rounds for m in each["batch"])]


def campaign(world, exact, method, truth, seed):
    path, config = world.folder / f"{method}-{truth}-{seed}.json", configured(method, seed)
    rounds = (read_json(path) or {"rounds": []})["rounds"]
    while not has_ended(rounds):
        inputs = inputs_of(config, rounds)
        # The paper's emulator is slow to sample, so it is done in full once for each truth.
        checked = method == "paper" and seed == 0 and len(inputs) == MOST_SIMULATIONS
        by_emcee = method == "default" or checked
        rounds.append(last := play_round(world, exact, config, inputs, rounds, by_emcee=by_emcee))
        if len(rounds) > 1:
            rounds[-2].pop("walkers")
        write_json(path, {"rounds": rounds})
        limit, marginals, worst = last["error"]
        click.echo(
            f"{path.stem}: {len(inputs)} runs, {limit:.3f} dex, {marginals:.2f} sigma in {worst}; "
            f"{'; '.join(last['unmet']) or 'converged'}",
            err=True,
        )
    return rounds


def needed(rounds, measure="error"):
    """Infinite if the last round is still wrong."""
    count = np.inf
    for each in reversed(rounds):
        if not accurate(each, measure):
            break
        count = each["simulations"]
    return count


def scores(campaigns):
    """A median above `MOST_SIMULATIONS` is given as that, and flagged."""
    verdicts = [next((r for r in rounds if r["converged"]), None) for rounds in campaigns]
    given = [(v["simulations"], needed(r)) for v, r in zip(verdicts, campaigns, strict=True) if v]
    checks = [
        each["emcee_against_reweighting"][:2]
        for rounds in campaigns
        for each in rounds
        if "emcee_against_reweighting" in each and each["effective_samples"] >= FEWEST_SAMPLES
    ]
    counts = [needed(each) for each in campaigns]
    own = np.median([needed(each, "emulator_error") for each in campaigns])
    sampled = [each for each in campaigns if all("emcee_error" in r for r in each)]
    by_emcee = np.median([needed(each, "emcee_error") for each in sampled] or [np.inf])
    return {
        "simulations": min(np.median(counts), MOST_SIMULATIONS),
        "lower_bound": bool(np.median(counts) > MOST_SIMULATIONS),
        "each": [count if np.isfinite(count) else None for count in counts],
        "under_own_prior": own if np.isfinite(own) else None,
        "by_emcee": by_emcee if np.isfinite(by_emcee) else None,
        "verdicts": len(given),
        "premature": sum(at < right for at, right in given),
        "verdict_at": np.median([at for at, _ in given]) if given else None,
        "emcee_checks": len(checks),
        "emcee_against_reweighting": np.median(checks, axis=0).tolist() if checks else None,
    }


def batch_of_five_s(world, exact, method):
    """CPU seconds, from a training set of the paper's size."""
    config = preset(METHODS[method][0], design={"runs": MOST_SIMULATIONS, "extra_runs": []})
    runs = [world.stand_in.run(*each) for each in enumerate(initial_design(config))]
    posterior = world.posterior(trained(config, runs), exact.data)
    samples, start = continued(posterior, [], 0).samples(), time.process_time()
    settings, rng = config.propose, np.random.default_rng(0)
    design = replace(world.design(config, runs), background=embedded_background())
    decide(posterior, samples, design, settings, summaries=[], runs=[], size=5, rng=rng)
    return time.process_time() - start


def draw(campaigns, path):
    """Each campaign's distance from the exact posterior, in units of the tolerances."""
    figure = Figure(figsize=(6.4, 3.4), layout="constrained")
    axes = figure.subplots()
    for colour, (method, played) in zip(COLOURS, campaigns.items(), strict=False):
        for index, rounds in enumerate(played):
            errors = np.array([each["error"][:2] for each in rounds]) / (LIMIT_DEX, MARGINALS_SIGMA)
            sizes, label = (
                [each["simulations"] for each in rounds],
                None if index else LABELS[method],
            )
            axes.plot(sizes, errors.max(axis=1), color=colour, lw=1, alpha=0.7, label=label)
    axes.axhline(1, color="black", ls="--", lw=1)
    axes.set(xlabel="Simulations", ylabel="Error of the posterior / tolerance", yscale="log")
    axes.set_ylim(0.2, 40)  # A round without a limit leaves the frame.
    figure.legend(frameon=False, ncols=2, loc="outside upper center")
    figure.savefig(path, metadata={"Date": None})


def world_options(command):
    path = click.Path(path_type=Path)
    command = click.option("--folder", type=path, default="build/campaigns")(command)
    command = click.option("--boera", type=path, help="Unless it has been fetched.")(command)
    return click.option("--json", "as_json", is_flag=True)(command)


@click.command()
@click.option("--seeds", default=5)
@click.option("--first-seed", default=0)
@click.option("--only", type=click.Choice(list(METHODS)), multiple=True)
@click.option("--timing/--no-timing", default=True, help="Of a batch of five.")
@click.option("--figure", type=click.Path(path_type=Path))
@world_options
def main(seeds, first_seed, only, timing, figure, folder, boera, as_json):
    world, found, campaigns = World(folder, boera), {}, {}
    with threadpool_limits(1):
        exact = {truth: Exact(world, truth) for truth in TRUTHS}
        for method in only or METHODS:
            played = {truth: [] for truth in TRUTHS}
            for seed in range(first_seed, first_seed + seeds):
                for truth in TRUTHS:
                    played[truth].append(campaign(world, exact[truth], method, truth, seed))
            campaigns[method] = played["both"] = [
                each for rounds in played.values() for each in rounds
            ]
            found[method] = {truth: scores(rounds) for truth, rounds in played.items()}
        timed = (method for method in ("paper", "default") if method in found and timing)
        seconds = {method: batch_of_five_s(world, exact["cdm"], method) for method in timed}
    if figure:
        draw(campaigns, figure)
    if as_json:
        medians = {
            f"simulations_{name}": each["both"]["simulations"] for name, each in found.items()
        }
        limits = {truth: each.summary["limit"]["value"] for truth, each in exact.items()}
        click.echo(
            json.dumps(
                {**medians, "exact_limits": limits, "batch_of_five_s": seconds, "methods": found}
            )
        )
        return
    click.echo(f"| Method | {' | '.join(TRUTHS)} | both | Own prior | Verdicts | At | Premature |")
    click.echo("|---" * (len(TRUTHS) + 6) + "|")
    for method, each in found.items():
        cells = [f"{'over ' * s['lower_bound']}{s['simulations']:g}" for s in each.values()]
        keys = ("under_own_prior", "verdicts", "verdict_at", "premature")
        cells += ["none" if each["both"][key] is None else f"{each['both'][key]:g}" for key in keys]
        click.echo(f"| {method} | {' | '.join(cells)} |")
    click.echo("Targets: default at most half of paper; at most one verdict in ten premature.")
    for method, taken in seconds.items():
        click.echo(f"A batch of five by the {method} rule: {taken:.1f} CPU s (target: under 30).")


if __name__ == "__main__":
    main()
