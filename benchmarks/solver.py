"""The built-in solver against finished MP-Gadget runs, its convergence and its scaling.

    python benchmarks/solver.py RUN[=CPU_SECONDS]... [--figure docs/solver.svg] [--json]

Each RUN is a simulation folder with `output/IC` and MP-Gadget's snapshots, and CPU_SECONDS is what
MP-Gadget spent on it. The first run with gas also sets the box for convergence and scaling.
"""

import argparse
import json
import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from darkforest.pipeline.common.workers import Workers
from darkforest.pipeline.forest.measure import measure_snapshot
from darkforest.pipeline.forest.settings import SpectraSettings
from darkforest.pipeline.forest.sightlines import box_km_s
from darkforest.pipeline.simulation.paramfile import GADGET, GENIC, params_text, read_params
from darkforest.pipeline.simulation.snapshot import DARK_MATTER, GAS, whole_snapshots
from darkforest.pipeline.simulation.solver.initial import make_initial_conditions
from darkforest.pipeline.simulation.solver.model import read_model
from darkforest.pipeline.simulation.solver.particles import Gas, Particles, State
from darkforest.pipeline.simulation.solver.run import evolve
from darkforest.pipeline.simulation.solver.stepping import Stepper


def rerun(reference, times, scratch, *, side=None):
    """Our snapshots and CPU seconds, from MP-GenIC's particles or else from `side`^3 of our own."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    for path in reference.iterdir():
        if path.is_file() and path.suffix != ".param":
            (folder / path.name).symlink_to(path)
    outputs = {"OutputList": ",".join(map(repr, times)), "TimeMax": times[-1]}
    for name, changes in (GENIC, {"Ngrid": side} if side else {}), (GADGET, outputs):
        (folder / name).write_text(params_text({**read_params(reference / name).values, **changes}))
    (folder / "output").mkdir()
    if not side:
        (folder / "output" / "IC").symlink_to(reference / "output" / "IC")
    start = time.process_time()
    evolve(folder, threads=1)
    return whole_snapshots(folder / "output"), time.process_time() - start


def flux_power(snapshot):
    modes = int(0.2 * box_km_s(snapshot.header) / (2 * np.pi))
    settings = SpectraSettings(sightlines=4000, modes=modes)
    return measure_snapshot(snapshot.path, settings, tau0=[1.0])


def matter_power(snapshot):
    """In shells up to half the particles' Nyquist frequency, of arbitrary norm."""
    side = round(snapshot.header.counts[DARK_MATTER] ** (1 / 3))
    cells, position = 8 * side, snapshot.read(DARK_MATTER, "Position")
    counts = np.histogramdd(position, cells, [(0, snapshot.header.box_kpc_h)] * 3)[0]
    near = np.arange(-(side // 4), side // 4 + 1)
    modes = np.fft.rfftn(counts)[np.ix_(near, near, near[near >= 0])]
    shell = np.rint(np.sqrt(sum(n**2 for n in np.ix_(near, near, near[near >= 0])))).astype(int)
    return np.bincount(shell.ravel(), np.abs(modes.ravel()) ** 2)[1 : side // 4 + 1]


def difference(ours, theirs):
    if not theirs.header.counts[GAS]:
        error = matter_power(ours) / matter_power(theirs) - 1
        return {"z": theirs.header.z, "matter_power": error.tolist()}
    ours, theirs = flux_power(ours), flux_power(theirs)
    return {
        "z": theirs.z,
        "k_s_km": theirs.k_s_km.tolist(),
        "flux_power": (ours.p1d[0] / theirs.p1d[0] - 1).tolist(),
        "T0": ours.T0 / theirs.T0 - 1,
        "gamma_igm": ours.gamma_igm - theirs.gamma_igm,
    }


def compare(reference, their_cpu_s, redshifts, scratch):
    theirs = whole_snapshots(reference / "output")
    if theirs[0].header.counts[GAS]:
        theirs = [each for each in theirs if redshifts[0] <= each.header.z <= redshifts[1]]
    ours, cpu_s = rerun(reference, [each.header.a for each in theirs], scratch)
    differences = [difference(*pair) for pair in zip(ours, theirs, strict=True)]
    return {"run": reference.name, "cpu_s": cpu_s, "their_cpu_s": their_cpu_s, "z": differences}


def convergence(reference, sides, scratch):
    """Flux power at z = 4.6 over that of the finest grid. Shared modes have the same phases."""
    runs = [rerun(reference, [1 / 5.6], scratch, side=side) for side in sides]
    powers = [flux_power(snapshots[0]) for snapshots, _ in runs]
    return [
        {
            "side": side,
            "cpu_s": cpu_s,
            "k_s_km": power.k_s_km.tolist(),
            "flux_power": (power.p1d[0] / powers[-1].p1d[0] - 1).tolist(),
        }
        for side, (_, cpu_s), power in zip(sides, runs, powers, strict=True)
    ]


def clustered(reference):
    """The model and the state of a 2 x 32^3 run at z = 5."""
    genic = read_params(reference / GENIC)
    genic = replace(genic, values={**genic.values, "Ngrid": "32"})
    model = read_model(genic, read_params(reference / GADGET))
    state = make_initial_conditions(genic, model)
    with Workers(1) as workers:
        stepper = Stepper(model, state, workers)
        while state.a < 1 / 6:
            stepper.step_towards(1 / 6)
    return model, state


def one_step(model, state, copies):
    """The cost of a long step in a box tiled with copies of a state. It needs its own process."""
    with Workers(1) as workers:
        for tiles in 1, copies:
            shifts = np.indices((tiles,) * 3).reshape(3, -1).T * model.box
            rows = np.tile(np.arange(2 * 32**3).reshape(2, 1, -1), (len(shifts), 1))
            particles = Particles(*(column[rows.ravel()] for column in state.particles))
            particles.position.reshape(2, len(shifts), -1, 3)[:] += shifts[:, None]
            gas = Gas(*(np.tile(column, len(shifts)) for column in state.gas))
            del rows
            tiled = replace(model, box=tiles * model.box, side=32 * tiles)
            stepper = Stepper(tiled, State(state.a, state.span, particles, gas), workers)
            start = time.process_time()
            stepper.step_towards(state.a * 1.03)
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"side": 32 * copies, "cpu_s": time.process_time() - start, "peak_mb": peak_mb}


def scaling(reference):
    model, state = clustered(reference)
    context = multiprocessing.get_context("forkserver")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        return [pool.submit(one_step, model, state, copies).result() for copies in (1, 2, 4)]


def draw(results, path):
    import matplotlib.pyplot as plt

    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "solver"})
    figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
    left.fill_between([0, 0.1, 0.1, 0.2], [-10, -10, -20, -20], [10, 10, 20, 20], color="0.93")
    for n, run in enumerate(run for run in results["runs"] if "T0" in run["z"][0]):
        for each, style in zip(run["z"][::-1], ("-", "--", ":"), strict=False):
            label = run["run"] if style == "-" else None
            percent = 100 * np.array(each["flux_power"])
            left.plot(each["k_s_km"], percent, style, color=f"C{n}", label=label)
    left.set(title="Against MP-Gadget (solid: last redshift; dotted: first)", ylim=(-22, 22))
    for run in results["convergence"][:-1]:
        right.plot(run["k_s_km"], 100 * np.array(run["flux_power"]), label=f"2 x {run['side']}³")
    right.set_title(f"Against 2 x {results['convergence'][-1]['side']}³ in the same box, z = 4.6")
    for axes in left, right:
        axes.axhline(0, color="black", linewidth=0.5)
        axes.set(xlabel="k [s/km]", ylabel="Difference in flux power [%]", xlim=(0, 0.2))
        axes.legend(ncols=2, frameon=False)
    figure.savefig(path, metadata={"Date": None})


def worst_flux_power(entries):
    k, error = (np.concatenate([each[key] for each in entries]) for key in ("k_s_km", "flux_power"))
    return [f"{np.abs(error[k <= k_max]).max():.1%}" for k_max in (0.1, 0.2)]


def print_row(name, *errors, cpu_s, their_cpu_s=0):
    cost = [f"{their_cpu_s:.0f}", f"{their_cpu_s / cpu_s:.1f}x"] if their_cpu_s else ["", ""]
    print("|", " | ".join([name, *errors, *[""] * (4 - len(errors)), f"{cpu_s:.3g}", *cost]), "|")


def report(results):
    print("| Run | P, k <= 0.1 | P, k <= 0.2 | T0 | gamma_igm | CPU s | MP-Gadget | Saving |")
    for run in results["runs"]:
        if "T0" in run["z"][0]:
            errors = worst_flux_power(run["z"])
            errors.append(" / ".join(f"{each['T0']:+.1%}" for each in run["z"]))
            errors.append(f"{max(abs(each['gamma_igm']) for each in run['z']):.3f}")
        else:
            worst = max(np.abs(each["matter_power"]).max() for each in run["z"])
            errors = [f"matter: {worst:.1%}"]
        print_row(run["run"], *errors, cpu_s=run["cpu_s"], their_cpu_s=run["their_cpu_s"])
    for run in results["convergence"]:
        name = f"2 x {run['side']}^3 against the finest"
        print_row(name, *worst_flux_power([run]), cpu_s=run["cpu_s"])
    for step in results["scaling"]:
        name = f"One step of 2 x {step['side']}^3, in {step['peak_mb']:.0f} MB"
        print_row(name, cpu_s=step["cpu_s"])


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("runs", nargs="+", metavar="RUN[=CPU_SECONDS]")
    parser.add_argument(
        "--redshifts", nargs=2, type=float, default=[4.1, 5.1], help="range for gas"
    )
    parser.add_argument("--sides", nargs="+", type=int, default=[16, 24, 32, 48, 64])
    parser.add_argument("--figure", type=Path)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    runs = {
        Path(path).resolve(): float(cpu or 0)
        for path, _, cpu in (run.partition("=") for run in options.runs)
    }
    with_gas = next((run for run in runs if read_params(run / GENIC).number("ProduceGas", 0)), None)
    if not with_gas:
        parser.error("name at least one run with gas")
    with tempfile.TemporaryDirectory() as scratch:
        rerun(with_gas, [0.02], scratch, side=8)  # Compiles.
        results = {
            "runs": [compare(*run, sorted(options.redshifts), scratch) for run in runs.items()],
            "convergence": convergence(with_gas, sorted(options.sides), scratch),
            "scaling": scaling(with_gas),
        }
    if options.figure:
        draw(results, options.figure)
    if options.json:
        print(json.dumps(results, indent=2))
    else:
        report(results)


if __name__ == "__main__":
    main()
