import os
import shutil
import subprocess
import sys

import h5py
import numpy as np
import pytest

from darkforest.pipeline.forest import ranks
from darkforest.pipeline.forest.measure import measure_snapshot
from darkforest.pipeline.forest.settings import SpectraSettings
from darkforest.pipeline.forest.store import read_flux

PROGRAM = """
import sys
from pathlib import Path
from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.forest import ranks
from darkforest.pipeline.forest.measure import measure_snapshot
from darkforest.pipeline.forest.settings import SpectraSettings
from darkforest.pipeline.forest.store import write_flux

good, bad, folder = map(Path, sys.argv[1:])
ranks._MESSAGE_BYTES = 10000
try:
    measure_snapshot(bad, SpectraSettings(sightlines=10))
except InputError as error:
    message = str(error)
powers = [
    measure_snapshot(good, SpectraSettings(sightlines=count, engine=engine, modes=8), tau0=[1],
                     save_tau=folder / f"{engine}-{count}.h5")
    for engine in ("native", "fake_spectra") for count in (2, 100)
]
attributes = {"error": message, "cores": ranks.cores_per_rank()}
write_flux(folder / f"{ranks.rank()}.h5", powers, attributes)
"""


@pytest.fixture
def mpirun():
    loads = subprocess.run([sys.executable, "-c", "from mpi4py import MPI"], capture_output=True)
    if loads.returncode or not shutil.which("mpirun"):
        pytest.skip("needs mpirun, and mpi4py with an MPI library")
    environment = os.environ | {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    }
    return lambda *words: subprocess.run(
        ["mpirun", *words], env=environment, timeout=240, check=True
    )


def test_three_ranks_share_the_result_and_the_error(mpirun, real, altered, tmp_path):
    bad = altered(Density=lambda density: np.append(density[:-1], np.nan))
    expected = [
        measure_snapshot(
            real,
            SpectraSettings(sightlines=count, engine=engine, modes=8),
            tau0=[1],
            save_tau=tmp_path / "alone.h5",
        )
        for engine in ("native", "fake_spectra")
        for count in (2, 100)
    ]
    mpirun("-n", "3", sys.executable, "-c", PROGRAM, real, bad, tmp_path)
    for rank in range(3):
        for power, alone in zip(read_flux(tmp_path / f"{rank}.h5"), expected, strict=True):
            assert power.p1d == pytest.approx(alone.p1d, rel=1e-4)
            assert (power.T0, power.mean_flux_raw) == pytest.approx((alone.T0, alone.mean_flux_raw))
        with h5py.File(tmp_path / f"{rank}.h5") as file:
            assert "Density = nan" in file.attrs["error"]
            assert file.attrs["cores"] <= max(1, os.cpu_count() // 3)
    with (
        h5py.File(tmp_path / "fake_spectra-100.h5") as shared,
        h5py.File(tmp_path / "alone.h5") as one,
    ):
        assert np.allclose(shared["tau/H/1/1215"][:], one["tau/H/1/1215"][:], rtol=1e-5)


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, (0, 1)),
        ({"SLURM_PROCID": "0", "SLURM_NTASKS": "8"}, (0, 1)),
        ({"SLURM_PROCID": "3", "SLURM_STEP_NUM_TASKS": "8"}, (3, 8)),
        ({"PMI_RANK": "1", "PMI_SIZE": "2"}, (1, 2)),
        (
            {"OMPI_COMM_WORLD_RANK": "5", "OMPI_COMM_WORLD_SIZE": "6"}
            | {"SLURM_PROCID": "1", "SLURM_STEP_NUM_TASKS": "2"},
            (5, 6),
        ),
    ],
)
def test_launchers_are_told_from_batch_jobs(monkeypatch, variables, expected):
    monkeypatch.setattr(os, "environ", variables)
    assert (ranks.rank(), ranks.size()) == expected


def test_ranks_that_cannot_talk_are_refused():
    code = "from darkforest.pipeline.forest import ranks; ranks.from_each(int)"
    variables = os.environ | {"PMI_RANK": "0", "PMI_SIZE": "2"}
    done = subprocess.run(
        [sys.executable, "-c", code], env=variables, capture_output=True, timeout=60
    )
    assert b"InputError: 2 ranks were started, but" in done.stderr


def test_the_light_modules_import_no_numpy():
    code = (
        "import sys, darkforest.cli.spectra_file\n"
        "from darkforest.pipeline.forest import ranks, settings\n"
        "sys.exit(ranks.rank() or 'numpy' in sys.modules or 'mpi4py' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
