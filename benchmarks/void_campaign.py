"""The `voids` preset from nothing to an inference, with no compiled code at hand.

python benchmarks/void_campaign.py [--json] [--folder DIR]
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

TARGET_S = 600


def darkforest(*words, **variables):
    command = [sys.executable, "-m", "darkforest.cli", *map(str, words)]
    done = subprocess.run(command, check=True, stdout=subprocess.PIPE, env=os.environ | variables)
    return done.stdout


@click.command()
@click.option("--folder", type=click.Path(path_type=Path), help="Keep the campaign here.")
@click.option("--json", "as_json", is_flag=True)
def main(folder, as_json):
    with tempfile.TemporaryDirectory() as scratch:
        root, start = folder or Path(scratch) / "campaign", time.perf_counter()
        if root.exists():
            raise click.UsageError(f"{root} exists. Name a new folder.")
        darkforest("init", root, "--preset", "voids")
        darkforest("-C", root, "run", NUMBA_CACHE_DIR=scratch)
        wall_s, used = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        status = json.loads(darkforest("-C", root, "status", "--json"))
    found = {"wall_s": wall_s, "cpu_s": used.ru_utime + used.ru_stime, "target_s": TARGET_S}
    found |= {"simulations": len(status["simulations"]), "inferences": status["inferences"]}
    if as_json:
        click.echo(json.dumps(found))
        return
    click.echo(
        f"{found['simulations']} simulations and {len(found['inferences'])} inferences in "
        f"{wall_s:.0f} s ({found['cpu_s']:.0f} CPU s). Target: under {TARGET_S} s on two cores."
    )


if __name__ == "__main__":
    main()
