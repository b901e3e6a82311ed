import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import sys
import numpy as np
from pipeline.common.jit import jit
from pipeline.physics.constants import KM

@jit()
def total(values):
    return KM * values.sum()

print(total(np.arange(8.0)[:: int(sys.argv[1])]) / 1e5, len(total.stats.cache_hits))
"""


@pytest.fixture
def run(tmp_path):
    """Run a jitted sum in a copy of the source. It prints its result and its cache hits."""
    for package in ("common", "physics"):
        source = Path(__file__).parents[2] / "pipeline" / package
        shutil.copytree(source, tmp_path / "pipeline" / package)
    (tmp_path / "program.py").write_text(PROGRAM)

    def run(step=1, cache="cache"):
        variables = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        command = [sys.executable, tmp_path / "program.py", str(step)]
        return subprocess.run(command, env=variables, capture_output=True, text=True, check=True)

    return run


def test_the_cache_is_used_until_a_constant_changes(run, tmp_path):
    assert [run().stdout for _ in range(2)] == ["28.0 0\n", "28.0 1\n"]
    with (tmp_path / "pipeline/physics/constants.py").open("a") as file:
        file.write("KM = 2e5\n")
    assert run().stdout == "56.0 0\n"


def test_code_that_a_race_filed_under_other_types_is_replaced(run, tmp_path):
    run(step=1), run(step=2)
    contiguous, strided = sorted(tmp_path.glob("cache/*/*/*.nbc"))
    shutil.copy(contiguous, strided)
    assert [run(step=2).stdout for _ in range(2)] == ["12.0 0\n", "12.0 1\n"]


def test_a_cache_that_cannot_be_written_costs_only_time(run, tmp_path):
    done = run(cache="program.py/cache")
    assert done.stdout == "28.0 0\n"
    assert "Set NUMBA_CACHE_DIR" in done.stderr
    assert not list(tmp_path.rglob("*.nbi"))


def test_the_process_that_compiles_gets_the_same_bits_as_later_ones(reference, tmp_path):
    """Or a campaign's result would depend on which of its runs came first on a machine."""
    later, first = reference.root / "sims/0004", tmp_path / "first"
    shutil.copytree(later, first, ignore=shutil.ignore_patterns("output", "*.json", "*.h5"))
    command = [sys.executable, "-m", "darkforest.cli", "simulate", first, "--engine", "builtin"]
    subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}, check=True)
    energy = "output/PART_001/0/InternalEnergy/000000"
    assert (first / energy).read_bytes() == (later / energy).read_bytes()
