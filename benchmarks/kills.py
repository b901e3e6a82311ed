"""Kill `run` at random moments: it must continue to the results of an unbroken run.

python benchmarks/kills.py [--kills 50] [--seed 0] [--keep FOLDER] [--json]

Half of the kills take the jobs too, as a power cut would. Campaigns are started until all kills
have fallen. The seed fixes the delays; what they interrupt also depends on the machine.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import click
import h5py
import numpy as np
import psutil
import yaml

from darkforest.pipeline.common.processes import pid_of

SETTINGS = {
    "inputs": {
        **{"alpha": [0, 0.105], "beta": [5, 6.5], "gamma": [-3.5, -1]},
        **{"heat_amplitude": [0.5, 2.5], "z_rei": [7, 11]},
    },
    "design": {"runs": 9, "extra_runs": [{"alpha": 0}]},
    "simulation": {"engine": "builtin", "box_mpc_h": 0.8, "particles": 8, "redshifts": [4.95]},
    "spectra": {"sightlines": 200, "modes": 4},
    "emulator": {"restarts": 0},
    "analyses": {"axion": {"model": "ula", "data": {"mock": {"truth": {"log10_mass": -21.2}}}}},
    "sampler": {"walkers": 24, "effective_samples": 300, "autocorrelation_times": 25},
    "propose": {"batches": [2]},
    "run": {"max_rounds": 1, "direct_test": True},
    "scheduler": {"grace_s": 1},
}
RESULTS = ("rounds/**/*.*", "sims/*/flux.*", "sims/*/*.param", "sims/*/TREECOOL", "*.json")
#: What depends on how long the work took.
COSTS = ("core_hours_per_run",)
#: In the environment of a campaign's commands, and so of their jobs, however those detach.
MARK = "DARKFOREST_KILLS_CAMPAIGN"
KILLS_PER_CAMPAIGN = 25
STAGES = {"claim": "design, inputs or queueing", "driver": "simulations or spectra"}


def start(root):
    root.mkdir(parents=True, exist_ok=True)
    (root / "campaign.yaml").write_text(yaml.safe_dump(SETTINGS))
    with (root / "run.log").open("a") as log:
        command = [sys.executable, "-m", "darkforest.cli", "-C", root, "run"]
        return subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | {MARK: str(root)})


def kill_jobs(root):
    while jobs := [
        each
        for each in psutil.process_iter(["environ"])
        if (each.info["environ"] or {}).get(MARK) == str(root)
    ]:
        for job in jobs:
            with suppress(psutil.NoSuchProcess):
                job.kill()


def progress(root):
    """The number of results stored so far."""
    return sum(1 for pattern in RESULTS for path in root.glob(pattern) if path.suffix == ".json")


def stage(root, pid):
    """What a killed command was doing, by the claims that it left."""
    for claim in [*root.glob("rounds/**/*.claim"), root / "jobs/claim", root / "jobs/driver.claim"]:
        owners = (json.loads(path.read_text())["process"] for path in claim.glob("*.json"))
        if pid in map(pid_of, owners):
            return STAGES.get(claim.stem, claim.stem)
    return "start-up"


def contents(path):
    if path.suffix == ".json":
        return {k: v for k, v in json.loads(path.read_text()).items() if k not in COSTS}
    if path.suffix != ".h5":
        return path.read_bytes()
    with h5py.File(path) as file:
        file.visit((names := []).append)
        arrays = (name for name in names if isinstance(file[name], h5py.Dataset))
        return {name: repr(np.asarray(file[name][()]).tolist()) for name in arrays}


def results(root):
    paths = (path for pattern in RESULTS for path in root.glob(pattern) if path.is_file())
    names = (path.relative_to(root) for path in paths)
    whole = (name for name in names if not any(part[0] == "." for part in name.parts))
    return {str(name): contents(root / name) for name in whole if "claim" not in str(name)}


def compile_solver(root):
    """Otherwise the unbroken run would spend a third of its time on that, and draw the kills."""
    process = start(root)
    while process.poll() is None and not any(root.glob("sims/*/flux.json")):
        time.sleep(0.2)
    kill_jobs(root)
    process.wait()


def break_run(root, moments, rng):
    """Kill once for each moment, which is a number of results and a delay after them.

    Returns what each kill interrupted. The campaign may end before the last have fallen.
    """
    kills = []
    for stored, delay_s in moments:
        process = start(root)
        while process.poll() is None and progress(root) < stored:
            time.sleep(0.05)
        # It waits no longer than the next result, so that a quicker run does not outrun its kills.
        reached, deadline = progress(root), time.monotonic() + delay_s
        while process.poll() is None and time.monotonic() < deadline and progress(root) == reached:
            time.sleep(0.02)
        if process.poll() is not None:
            break
        process.kill()
        process.wait()
        if with_jobs := bool(rng.integers(2)):
            kill_jobs(root)
        kills.append((stage(root, process.pid), with_jobs))
    else:
        process = start(root)
    if process.wait():
        kill_jobs(root)
        last = (root / "run.log").read_text().splitlines()[-5:]
        raise click.ClickException("\n".join([f"`run` failed after {len(kills)} kills:", *last]))
    return kills


@click.command()
@click.option("--kills", "wanted", default=50, show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--keep", type=click.Path(path_type=Path), help="A new folder for the campaigns.")
@click.option("--json", "as_json", is_flag=True)
def main(wanted, seed, keep, as_json):
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory() as temporary:
        folder = (keep or Path(temporary)).absolute()
        compile_solver(folder / "warm-up")
        began = time.time()
        break_run(folder / "unbroken", [], rng)
        expected, kills, different, campaigns = results(folder / "unbroken"), [], [], 0
        # Moments are spread evenly over the unbroken run, and each is reached by its results,
        # so that no stage is missed however much work a kill costs.
        records = (folder / "unbroken" / name for name in expected if name.endswith(".json"))
        times = np.sort([began, *(path.stat().st_mtime for path in records)])
        while len(kills) < wanted:
            count = min(wanted - len(kills), KILLS_PER_CAMPAIGN)
            drawn = np.sort(rng.uniform(began, times[-1], count))
            stored = np.searchsorted(times, drawn) - 1
            root = folder / f"broken-{(campaigns := campaigns + 1)}"
            kills += break_run(root, zip(stored, drawn - times[stored], strict=True), rng)
            found = results(root)
            odd = (name for name in expected | found if expected.get(name) != found.get(name))
            different += [f"{root.name}/{name}" for name in odd]
    report = {
        "kills": len(kills),
        "with_jobs": sum(with_jobs for _, with_jobs in kills),
        "during": Counter(interrupted for interrupted, _ in kills),
        "campaigns": campaigns,
        "files_compared": len(expected),
        "different": different,
    }
    lines = (f"{key}: {json.dumps(value)}" for key, value in report.items())
    click.echo(json.dumps(report) if as_json else "\n".join(lines))
    sys.exit(bool(different))


if __name__ == "__main__":
    main()
