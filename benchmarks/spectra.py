"""The `spectra` command beside fake_spectra, on the same snapshot, sightlines and core.

    python benchmarks/spectra.py --source output/PART_002 [--case 128] [--work DIR] [--json]

Each case is tiled from the source, a real snapshot that began with 32^3 gas particles. Times are
those of whole processes, start-up included, with Numba's cache and the page cache warm.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import bigfile
import click
import numpy as np

from darkforest.pipeline.forest.gas import BLOCKS
from darkforest.pipeline.forest.power import tau0_grid
from darkforest.pipeline.forest.settings import SpectraSettings
from darkforest.pipeline.forest.sightlines import random_fractions
from darkforest.pipeline.simulation.snapshot import GAS, open_snapshot
from darkforest.pipeline.simulation.snapshot_files import creating_bigfile


@dataclass(frozen=True)
class Case:
    box_kpc_h: float
    lines: int
    #: fake_spectra runs these numbers of lines; from two, its time is extrapolated.
    peer_lines: tuple[int, ...]


CASES = {
    "32": Case(2500, 2000, (2000,)),
    "128": Case(10000, 32000, (250, 1500)),
    "512": Case(10000, 32000, (250, 1500)),
}
SOURCE_SIDE = 32
SETTINGS = SpectraSettings()
TAU0 = tau0_grid(*SETTINGS.tau0_range)

# fake_spectra alone, called as Rogers & Peiris (2021) call it. It is timed on optical depths only,
# so its rescaling and FFTs are free.
PEER = """
import sys, numpy as np
from fake_spectra.spectra import Spectra
folder, lines, box = sys.argv[1], np.loadtxt(sys.argv[2]), float(sys.argv[3])
origins = np.column_stack([np.zeros(len(lines)), lines * box])
spectra = Spectra(0, folder, origins, np.ones(len(lines), int), res=1, spec_res=0,
                  sf_neutral=False, reload_file=True, quiet=True)
np.save(sys.argv[4], spectra.get_tau("H", 1, 1215))
"""


def tile(source, path, *, side, box):
    """Repeat the gas to side^3 particles, and scale its lengths to fit the box."""
    snapshot = open_snapshot(source)
    repeats = side // SOURCE_SIDE
    count = snapshot.header.counts[GAS]
    shrink = box / repeats / snapshot.header.box_kpc_h
    factors = {"Position": shrink, "SmoothingLength": shrink, "Mass": shrink**3}
    shifts = np.indices([repeats] * 3).reshape(3, -1).T * box / repeats
    original = bigfile.File(str(source))["Header"].attrs
    header = {name: original[name] for name in set(original) - {"CodeVersion", "CompilerSettings"}}
    header["BoxSize"] = float(box)
    header["MassTable"] = original["MassTable"] * shrink**3
    header["TotNumPart"] = np.array([count * len(shifts), 0, 0, 0, 0, 0])
    with creating_bigfile(path, header) as tiled:
        for block in (*BLOCKS, "Mass"):
            values = snapshot.read(GAS, block) * factors.get(block, 1.0)
            row = (values.dtype, values.shape[1:])
            with tiled.create(f"0/{block}", row, count * len(shifts)) as column:
                for index, shift in enumerate(shifts):
                    column.write(index * count, values + shift if block == "Position" else values)


def timed(command, *, threads=1):
    """Run a process; return what it used and what it printed."""
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(threads))
    # On one node, Open MPI need not spend 0.2 s looking for network hardware.
    limits["OMPI_MCA_pml"] = "ob1"
    start = time.perf_counter()
    with subprocess.Popen(
        map(str, command), env=os.environ | limits, stdout=subprocess.PIPE
    ) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"{command[:4]} failed")
    used = {"cpu_s": usage.ru_utime + usage.ru_stime, "wall_s": time.perf_counter() - start}
    return used | {"memory_gb": usage.ru_maxrss * 1024 / 1e9}, printed


def ours(snapshot, lines, *, threads=1, launcher=()):
    tau0 = [word for value in TAU0 for word in ("--tau0", value)]
    program = [sys.executable, "-c", "from darkforest.cli.main import main; main()"]
    options = ["--snapshot", snapshot, "--sightlines", lines, "--threads", threads, *tau0]
    used, printed = timed([*launcher, *program, "spectra", "--json", *options], threads=threads)
    return used, json.loads(printed)


def fastest(repeats, *arguments, **options):
    runs = (ours(*arguments, **options)[0] for _ in range(repeats))
    return min(runs, key=lambda used: used["wall_s"])


def read_time(snapshot):
    """CPU seconds to read the blocks that spectra need, and do nothing with them."""
    opened, start = open_snapshot(snapshot), time.process_time()
    for first in range(0, opened.header.counts[GAS], 1 << 16):
        for block in BLOCKS:
            opened.read(GAS, block, first, first + (1 << 16))
    return time.process_time() - start


def disagreement(result, tau):
    """The largest relative differences from plain NumPy statistics of the peer's optical depths."""
    k = np.array(result["k_s_km"])
    modes = np.flatnonzero(k <= 0.22) + 1
    worst = 0.0
    for tau0, scale, p1d in zip(TAU0, result["tau_scale"], result["p1d_km_s"], strict=True):
        mean = np.exp(-tau0 * SETTINGS.tau_eff(result["z"]))
        for _ in range(3):
            flux = np.exp(-scale * tau)
            scale += (flux.mean() - mean) / np.mean(flux * tau)
        delta = np.fft.rfft(np.exp(-scale * tau) / mean - 1, norm="forward")[:, modes]
        power = np.mean(abs(delta) ** 2, axis=0) * 2 * np.pi / k[0]
        power /= np.sinc(modes / tau.shape[1]) ** 2
        # Only the modes that fit the tile have power.
        real = power > 1e-4 * power.max()
        worst = max(worst, *abs(np.array(p1d)[modes - 1] / power - 1)[real])
    raw = abs(result["mean_flux_raw"] / np.exp(-tau).mean() - 1)
    return {"power_difference": worst, "mean_flux_difference": raw}


def against_peer(snapshot, case):
    runs = []
    lines, tau = snapshot.with_name("lines.txt"), snapshot.with_name("tau.npy")
    for count in case.peer_lines:
        np.savetxt(lines, random_fractions(count, seed=SETTINGS.seed))
        command = [sys.executable, "-c", PEER, snapshot.parent, lines, case.box_kpc_h, tau]
        runs.append(timed(command)[0])
    seconds = runs[-1]["cpu_s"]
    if len(runs) > 1:
        line = np.polyfit(case.peer_lines, [run["cpu_s"] for run in runs], 1)
        seconds = np.polyval(line, case.lines)
    peer = {"cpu_s": seconds, "extrapolated": len(runs) > 1}
    peer["runs"] = dict(zip(case.peer_lines, runs, strict=True))
    return {"fake_spectra": peer} | disagreement(ours(snapshot, lines)[1], np.load(tau))


def run_case(name, source, work, *, peer, scaling, repeats):
    case, snapshot = CASES[name], work / name / "PART_000"
    if not snapshot.exists():
        tile(source, snapshot, side=int(name), box=case.box_kpc_h)
    ours(source, 100)
    read_time(snapshot)
    row = {"case": name, "lines": case.lines, "read_cpu_s": read_time(snapshot)}
    one = row["native"] = fastest(repeats, snapshot, case.lines)
    if peer:
        row |= against_peer(snapshot, case)
        row["cpu_ratio"] = row["fake_spectra"]["cpu_s"] / one["cpu_s"]
    if scaling and case.lines > 2000:
        ways = {"two_threads": {"threads": 2}}
        if shutil.which("mpirun"):
            ways["two_ranks"] = {"launcher": ("mpirun", "-n", 2)}
        for way, options in ways.items():
            row[way] = fastest(repeats, snapshot, case.lines, **options)
            row[way]["speed_up"] = one["wall_s"] / row[way]["wall_s"]
    return row


def describe(row):
    one = row["native"]
    yield (
        f"{row['case']}^3, {row['lines']} lines: {one['cpu_s']:.1f} CPU s "
        f"({row['read_cpu_s']:.1f} reading), {one['memory_gb']:.2f} GB"
    )
    if peer := row.get("fake_spectra"):
        how = " (extrapolated)" if peer["extrapolated"] else ""
        yield f"  fake_spectra {peer['cpu_s']:.1f} CPU s{how}: {row['cpu_ratio']:.1f}x"
        yield (
            f"  differences: power {row['power_difference']:.3%}, "
            f"raw mean flux {row['mean_flux_difference']:.4%}"
        )
    for way in ("two_threads", "two_ranks"):
        if way in row:
            yield f"  {way.replace('_', ' ')}: {row[way]['speed_up']:.2f}x in wall-clock time"


@click.command(help=__doc__)
@click.option("--source", type=click.Path(exists=True, path_type=Path), required=True)
@click.option("--case", "names", type=click.Choice(CASES), multiple=True, default=list(CASES))
@click.option("--work", type=click.Path(path_type=Path), help="Keep the tiles here (512^3: 8 GB).")
@click.option("--peer/--no-peer", default=True, help="Run fake_spectra.")
@click.option("--scaling/--no-scaling", default=True, help="Time two threads and two ranks.")
@click.option("--repeats", type=click.IntRange(1), default=2, help="Keep our fastest of so many.")
@click.option("--json", "as_json", is_flag=True)
def main(source, names, work, as_json, **options):
    with ExitStack() as stack:
        work = work or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        rows = [run_case(name, source, work, **options) for name in names]
    lines = (line for row in rows for line in describe(row))
    click.echo(json.dumps(rows, indent=2) if as_json else "\n".join(lines))


if __name__ == "__main__":
    main()
