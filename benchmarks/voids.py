"""The whole void finder beside freud's Voronoi tessellation alone, on clustered tracers.

    python benchmarks/voids.py [--tracers N]... [--no-freud] [--threads N] [--json]

Each run is a fresh process that reads the same file. Ours is the command `voids find`, from its
first import to the finished CSV, with its compiled code already cached; freud is timed for
`Voronoi.compute` only. freud (pip install freud-analysis) runs on the first size alone.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

#: Tracers in a box of 1000 Mpc/h, as in GIGANTES. Other numbers get the same density.
REFERENCE_TRACERS = 400_000

FREUD = """
import sys, time, freud, numpy
positions, box = numpy.load(sys.argv[1]), float(sys.argv[2])
freud.parallel.set_num_threads(1)
start = time.process_time()
freud.locality.Voronoi().compute((freud.box.Box.cube(box), positions - box / 2))
print(time.process_time() - start)
"""


def write_tracers(path, count, box):
    """A lognormal field with voids of tens of Mpc/h. A fifth of the tracers are satellites."""
    import numpy as np

    random, side = np.random.default_rng(1), round(box / 8)
    k = 2 * np.pi * np.fft.fftfreq(side, box / side)
    k = np.sqrt(k[:, None, None] ** 2 + k[:, None] ** 2 + k[: side // 2 + 1] ** 2)
    amplitude = np.sqrt(k / (1 + (k / 0.02) ** 2.6))
    field = np.fft.irfftn(
        np.fft.rfftn(random.normal(size=[side] * 3)) * amplitude, [side] * 3, (0, 1, 2)
    )
    weight = np.exp(1.3 * field / field.std()).ravel()
    cells = random.choice(len(weight), count - count // 5, p=weight / weight.sum())
    centres = np.column_stack(np.unravel_index(cells, field.shape)) + random.random((len(cells), 3))
    centres *= box / side
    satellites = centres[(len(cells) * random.random(count // 5) ** 4).astype(int)]
    satellites += random.normal(size=satellites.shape)
    np.save(path, (np.concatenate([centres, satellites]) % box).astype(np.float32))


def run(*arguments, threads=1):
    """The output, CPU seconds, wall seconds and peak megabytes of a Python process."""
    environment = os.environ | {"OMP_NUM_THREADS": str(threads), "OPENBLAS_NUM_THREADS": "1"}
    command, start = [sys.executable, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise click.ClickException(f"This failed: {command}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)
    return output, usage.ru_utime + usage.ru_stime, time.perf_counter() - start, megabytes


def prepare(folder, count):
    """In a process of its own, since a child's peak memory starts from its parent's."""
    path, box = folder / f"{count}.npy", 1000 * (count / REFERENCE_TRACERS) ** (1 / 3)
    code = f"import runpy; runpy.run_path({__file__!r})['write_tracers']{str(path), count, box}"
    run("-c", code)
    return path, box


def find(path, box, threads):
    command = ["voids", "find", path, "--box", box, "-o", path.with_suffix(".csv"), "--json"]
    output, cpu_s, wall_s, megabytes = run("-m", "darkforest.cli", *command, threads=threads)
    found = json.loads(output)
    counts = {"tracers": found["n_tracers"], "voids": found["n_voids"]}
    return counts | {"cpu_s": cpu_s, "wall_s": wall_s, "memory_mb": megabytes}


@click.command()
@click.option("--tracers", "sizes", type=int, multiple=True, default=[400_000, 4_000_000])
@click.option("--freud/--no-freud", default=True)
@click.option("--threads", default=1, help="For the finder; freud's tessellation uses one.")
@click.option("--json", "as_json", is_flag=True)
def main(sizes, freud, threads, as_json):
    with tempfile.TemporaryDirectory() as folder:
        find(*prepare(Path(folder), 2000), threads)
        inputs = [prepare(Path(folder), count) for count in sizes]
        found = {"threads": threads, "finder": [find(*each, threads) for each in inputs]}
        if freud:
            output, _, _, megabytes = run("-c", FREUD, *inputs[0])
            found["freud"] = {"tracers": sizes[0], "cpu_s": float(output), "memory_mb": megabytes}
            found["gain"] = float(output) / found["finder"][0]["cpu_s"]
    lines = ["| Program | Tracers | CPU s | Wall s | Peak MB |", "|---|---|---|---|---|"]
    row = "| voids find | {tracers:,} | {cpu_s:.1f} | {wall_s:.1f} | {memory_mb:.0f} |"
    lines += [row.format(**each) for each in found["finder"]]
    if freud:
        row = "| freud, tessellation only | {tracers:,} | {cpu_s:.1f} | | {memory_mb:.0f} |"
        lines += [row.format(**found["freud"]), f"\nGain: {found['gain']:.1f}x (target: 2x)"]
    click.echo(json.dumps(found) if as_json else "\n".join(lines))


if __name__ == "__main__":
    main()
