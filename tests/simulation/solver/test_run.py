import signal
import subprocess
import sys

import numpy as np
import pytest

from darkforest.pipeline.common.errors import DarkforestError, InputError
from darkforest.pipeline.simulation.snapshot import CRITICAL_DENSITY
from darkforest.pipeline.simulation.solver.run import CHECKPOINT, evolve
from darkforest.pipeline.simulation.solver.version import ALGORITHM_VERSION

SMALL = {"Ngrid": 12, "BoxSize": 800}, {"SnapshotWithFOF": 1}

# Dies as the second snapshot is about to be renamed into place.
KILLED = """
import os, pathlib, sys
from darkforest.pipeline.simulation.solver.run import evolve
rename = pathlib.Path.replace
def rename_or_die(old, new):
    return os.kill(os.getpid(), 9) if new.name == "PART_001" else rename(old, new)
pathlib.Path.replace = rename_or_die
evolve(pathlib.Path(sys.argv[1]), threads=1)
"""


@pytest.fixture(scope="module")
def finished(make_run):
    run = make_run(*SMALL)
    assert evolve(run.folder, threads=1)
    return run


def test_outputs_follow_mp_gadget(finished):
    names = sorted(path.name for path in finished.output.iterdir())
    assert names == ["PART_000", "PART_001", "PIG_000", "PIG_001", "Snapshots.txt"]
    assert (finished.output / "Snapshots.txt").read_text() == "000 0.16\n001 0.19\n"
    snapshot = finished.snapshot()
    snapshot.verify()
    header = snapshot.header
    assert (header.a, header.kernel) == (0.19, "cubic")
    assert header.code_version == f"darkforest-{ALGORITHM_VERSION}"
    ids = np.concatenate([snapshot.read(kind, "ID") for kind in (0, 1, 4)])
    assert sorted(ids) == list(range(1, 2 * 12**3 + 1))
    density, support = snapshot.read(0, "Density"), snapshot.read(0, "SmoothingLength")
    assert support**3 * density / header.masses[0] == pytest.approx(8, rel=0.011)


def test_dense_cool_gas_has_become_stars(finished):
    snapshot = finished.snapshot()
    overdensity = snapshot.read(0, "Density") / (0.045 * CRITICAL_DENSITY)
    assert snapshot.header.counts[4] > 0
    assert (snapshot.read(0, "InternalEnergy")[overdensity > 1000] > 2000).all()


def test_threads_change_no_byte(make_run, finished):
    run = make_run(*SMALL)
    evolve(run.folder, threads=3)
    assert run.files() == finished.files()


def test_stopping_changes_no_byte(make_run, finished):
    run, seen = make_run(*SMALL), []

    def should_stop():
        return len(seen) % 15 == 0 or seen[-1] < 5.3

    attempts = 1
    while not evolve(run.folder, threads=1, should_stop=should_stop, progress=seen.append):
        attempts += 1
    assert attempts > 5
    assert seen == sorted(set(seen), reverse=True)
    assert run.files() == finished.files()


def test_a_kill_while_writing_changes_no_byte(make_run, finished):
    run = make_run(*SMALL)
    killed = subprocess.run([sys.executable, "-c", KILLED, run.folder], check=False)
    assert killed.returncode == -signal.SIGKILL
    assert evolve(run.folder, threads=1)
    assert run.files() == finished.files()


def test_a_finished_run_is_left_alone(finished):
    steps = []
    assert evolve(finished.folder, threads=1, progress=steps.append)
    assert not steps


def test_a_checkpoint_of_other_inputs_or_a_damaged_one_is_refused(make_run):
    run = make_run()
    assert not evolve(run.folder, threads=1, should_stop=lambda: True)
    with (run.folder / "gadget.param").open("a") as file:
        file.write("HeliumHeatAmp = 2\n")
    with pytest.raises(InputError, match="other inputs"):
        evolve(run.folder, threads=1)
    checkpoint = run.output / CHECKPOINT
    checkpoint.write_bytes(checkpoint.read_bytes()[:5000])
    with pytest.raises(DarkforestError, match="damaged"):
        evolve(run.folder, threads=1)


def test_snapshots_of_another_run_are_not_overwritten(make_run, finished):
    run = make_run()
    run.output.mkdir()
    (run.output / "PART_000").symlink_to(finished.output / "PART_001")
    with pytest.raises(InputError, match="cannot continue"):
        evolve(run.folder, threads=1)


@pytest.mark.parametrize("corner", range(8))
def test_corners_of_the_ranges_are_stable(make_run, corner):
    """An orthogonal array, so that every pair of extremes is met."""
    a, b, c = corner & 1, corner >> 1 & 1, corner >> 2
    gadget = {
        "HeliumHeatAmp": (0.05, 3.5)[a],
        "HeliumHeatExp": (-1.3, 0.7)[b],
        "SelfShieldingOn": a ^ b ^ c,
    }
    cutoff = ((0, 1, -1), (0.1, 10, -10))[a ^ c]
    uv = {"z_rei": (6, 15)[c], "heat_k": (1.5e4, 4e4)[a ^ b]}
    run = make_run({"Ngrid": 10}, gadget, power=(0.6, 1.5)[b ^ c], cutoff=cutoff, **uv)
    evolve(run.folder, threads=1)
    snapshot = run.snapshot()
    energy, neutral = (snapshot.read(0, n) for n in ("InternalEnergy", "NeutralHydrogenFraction"))
    assert 1 < energy.min() < energy.max() < 1e4
    assert 0 < neutral.min() < np.median(neutral) < 1e-2
    assert np.abs(snapshot.read(0, "Velocity")).max() < 300
