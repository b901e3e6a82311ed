"""The quality of the design, and the CPU time of the commands that run on a login node.

python benchmarks/commands.py [--json]
"""

import json
import shutil
import tempfile
from pathlib import Path

import click
import numpy as np
from scipy.spatial.distance import pdist
from scipy.stats import qmc
from voids import run

from darkforest.pipeline.campaign.campaign import open_campaign
from darkforest.pipeline.campaign.designing import write_design
from darkforest.pipeline.campaign.keys import Keys
from darkforest.pipeline.campaign.preparing import simulation_record
from darkforest.pipeline.campaign.records import JobRecord, Outcome, new_job_folder
from darkforest.pipeline.campaign.survey import survey

TARGETS = {
    "design_s": ("`design`, `paper` preset", "under 5 s"),
    "design_gain": (
        "Its least distance, over the best of 10,000 random hypercubes",
        "1.4x or more",
    ),
    "ics_s": ("`ics`, `paper` preset, CLASS included", "under 60 s"),
    "status_100_s": ("`status`, 100 finished runs", "under 0.5 s"),
    "status_2000_s": ("`status`, 2,000 finished runs", "under 2 s"),
    "help_s": ("`--help`", "under 0.2 s"),
}


def seconds(*words, repeats=1):
    return float(np.median([run("-m", "darkforest.cli", *words)[1] for _ in range(repeats)]))


def design_gain(root):
    low, high = np.transpose(list(open_campaign(root).config.ranges.values()))
    points = np.loadtxt(root / "rounds/00/design.csv", delimiter=",", skiprows=1)[:, 1:]
    random = qmc.LatinHypercube(10, rng=0)
    best = max(pdist(random.random(50)).min() for _ in range(10_000))
    return pdist((points - low) / (high - low)).min() / best


def finished_campaign(root, runs):
    """The records that `status` reads once each run has had its two jobs, with no data behind."""
    seconds("init", root, "--preset", "paper")
    campaign = open_campaign(root)
    config, keys = campaign.config, Keys(campaign.config)
    rows = [config.completed({"alpha": alpha}) for alpha in np.linspace(0, 0.1, runs)]
    write_design(campaign, 0, range(runs), rows, keys.design)
    for number, kind in enumerate(("simulate", "spectra")):
        job = JobRecord(
            new_job_folder(campaign.layout, kind, number), kind, tuple(range(runs)), "local"
        )
        job.write(config)
        for item in job.items:
            job.close(item, Outcome("done", core_hours=1.0))
    for each in survey(campaign).simulations:
        record = simulation_record(each.planned, keys)
        each.paths.output.mkdir(parents=True)
        each.paths.record.write_text(json.dumps(record))
        each.paths.simulated.write_text("{}")
        each.paths.flux.touch()
        flux = record | {"key": each.result_key, "measurement_key": each.measurement_key}
        each.paths.flux.with_suffix(".json").write_text(json.dumps(flux))
    assert all(each.measured for each in survey(campaign).simulations)


@click.command()
@click.option("--json", "as_json", is_flag=True)
def main(as_json):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder) / "campaign"
        seconds("init", root, "--preset", "paper")
        found = {"design_s": seconds("-C", root, "design"), "ics_s": seconds("-C", root, "ics")}
        found |= {"design_gain": design_gain(root), "help_s": seconds("--help", repeats=5)}
        for runs in (100, 2000):
            shutil.rmtree(root)
            finished_campaign(root, runs)
            found[f"status_{runs}_s"] = seconds("-C", root, "status", repeats=5)
    if as_json:
        click.echo(json.dumps(found))
        return
    click.echo("| Measure | Found | Target |\n|---|---|---|")
    for key, (label, target) in TARGETS.items():
        click.echo(
            f"| {label} | {found[key]:.2f}{' s' if key.endswith('_s') else 'x'} | {target} |"
        )


if __name__ == "__main__":
    main()
