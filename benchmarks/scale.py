"""The CPU time and peak memory of every command, at the paper's size and at ten times that.

    python benchmarks/scale.py [--source output/PART_002] [--scale N]... [--only REGEX] [--json]

Nothing is simulated: scale_inputs.py makes up what each command reads. `spectra` needs --source, a
real snapshot of 32^3 gas particles, and is left out without it. docs/benchmarks.md has the method.
"""

import json
import re
import shlex
import sys
import tempfile
from contextlib import ExitStack, chdir
from pathlib import Path

import click
from voids import prepare, run

INPUTS = Path(__file__).absolute().with_name("scale_inputs.py")

#: In order. A pair is a row and what is timed for it: the arguments of a command, or after `python`
#: a function of scale_inputs.py. A single word is a function there that prepares what follows.
STEPS = [
    ("`init`", "init campaign --preset production"),
    "configure",
    ("`design`", "-C campaign design"),
    ("`ics`, CLASS included", "-C campaign ics"),
    "finish_runs",
    ("`status`", "-C campaign status"),
    ("`train`", "-C campaign train"),
    ("`validate --folds 10`", "-C campaign validate --folds 10"),
    "write_points",
    ("`predict`, 10,000 points", "-C campaign predict --redshift 4.58 --extrapolate points.csv"),
    ("`sample`", "-C campaign sample"),
    ("`propose`", "-C campaign propose"),
    ("`report`", "-C campaign report"),
    ("`import` of a table", "-C of_table import campaign/rounds/00/training.h5"),
    ("`import` of runs", "-C of_runs import runs.csv"),
    ("`prune`", "-C campaign prune --yes"),
    "write_snapshot",
    ("`spectra`, one snapshot", "spectra --snapshot PART_000 --sightlines {lines} {tau0} --json"),
    "write_tables",
    ("`data show`, with a covariance", "data show data.txt --covariance covariance.txt"),
    ("`transfer fit`", "transfer fit transfer.txt --quantity transfer"),
    ("`transfer ula`", "transfer ula --log10-mass -21"),
    ("Python: `predict`, 100,000 points", "python predict_at_once"),
    ("Python: `predict`, 1,000 calls", "python predict_singly"),
    ("Python: `with_pending`, 100 rows", "python add_pending"),
    ("Python: Cobaya, 1,000 calls", "python call_cobaya"),
    "compile_finder",
    ("`voids find`", "voids find {tracers} --box {box} -o voids.csv"),
    "write_catalogues",
    ("`voids gather`", "voids gather tree --parameters parameters.txt -o set.h5"),
    ("`voids train`", "voids train --training-set set.h5 -o model.h5 --device cpu"),
    ("`voids evaluate`", "voids evaluate --model model.h5 --training-set set.h5 --device cpu"),
    ("`voids infer`", "voids infer --model model.h5 tree/sample_run_0 --device cpu"),
]


def measured(scale, source, only):
    """Each row's figures, in the current folder."""
    sizes = {"lines": 32_000 * scale, "tau0": " ".join(f"--tau0 {0.75 + i / 16}" for i in range(9))}
    for step in STEPS:
        label, words = (step, f"python {step}") if isinstance(step, str) else step
        if not re.search(only, label) or (source is None and "snapshot" in label):
            continue
        if "{tracers}" in words:
            sizes["tracers"], sizes["box"] = prepare(Path(), 100_000 * scale)
        program, *rest = words = shlex.split(words.format(**sizes))
        in_python = [INPUTS, *rest, scale, source]
        _, cpu_s, _, memory_mb = run(
            *(in_python if program == "python" else ["-m", "darkforest.cli", *words])
        )
        print(f"{scale}x {label}: {cpu_s:.1f} s, {memory_mb:.0f} MB", file=sys.stderr)
        if not isinstance(step, str):
            yield label, {"cpu_s": cpu_s, "memory_mb": memory_mb}


@click.command(help=__doc__)
@click.option("--source", type=click.Path(exists=True, resolve_path=True))
@click.option("--scale", "scales", type=click.IntRange(1), multiple=True, default=[1, 10])
@click.option("--work", type=click.Path(path_type=Path), help="Keep the files here.")
@click.option("--only", default="", help="Only these steps; --work must hold the earlier ones.")
@click.option("--json", "as_json", is_flag=True)
def main(source, scales, work, only, as_json):
    found = {}
    with ExitStack() as stack:
        work = work or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for scale in scales:
            (folder := work / f"{scale}x").mkdir(parents=True, exist_ok=True)
            with chdir(folder):
                for label, used in measured(scale, source, only):
                    found.setdefault(label, {})[scale] = used
    if as_json:
        click.echo(json.dumps(found))
        return
    click.echo("| | " + "".join(f"{scale}x, CPU s | {scale}x, MB | " for scale in scales).rstrip())
    click.echo("|---" * (1 + 2 * len(scales)) + "|")
    for label, row in found.items():
        cells = (f"{each['cpu_s']:.1f} | {each['memory_mb']:,.0f}" for each in row.values())
        click.echo(f"| {label} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
