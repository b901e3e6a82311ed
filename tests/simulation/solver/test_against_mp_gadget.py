import os
import shutil
import subprocess

import numpy as np
import pytest

from darkforest.pipeline.forest.measure import measure_snapshot
from darkforest.pipeline.forest.settings import SpectraSettings
from darkforest.pipeline.simulation.paramfile import read_params
from darkforest.pipeline.simulation.snapshot import open_snapshot
from darkforest.pipeline.simulation.solver.model import read_model
from darkforest.pipeline.simulation.solver.particles import Gas
from darkforest.pipeline.simulation.solver.run import evolve
from darkforest.pipeline.simulation.solver.thermal import ionization, make_thermal


def test_ionization_of_the_same_particles(shared):
    folder = shared / "mp-gadget" / "cdm"
    model = read_model(read_params(folder / "genic.param"), read_params(folder / "gadget.param"))
    snapshot = open_snapshot(folder / "output" / "PART_000")
    a, density = snapshot.header.a, snapshot.read(0, "Density").astype(float)
    gas = Gas(*(np.ones(len(density)) for _ in Gas._fields))
    gas.energy[:], gas.density[:] = a**2 * snapshot.read(0, "InternalEnergy"), density
    found = ionization(make_thermal(model, model.gas), gas, np.arange(len(density)), a)
    for ours, block in zip(found, ("ElectronAbundance", "NeutralHydrogenFraction"), strict=True):
        error = np.abs(ours / snapshot.read(0, block) - 1)
        assert np.median(error) < 0.003
        assert np.median(error[np.argsort(density)[-500:]]) < 0.02


@pytest.fixture(scope="module")
def measured(shared, tmp_path_factory):
    """Ours and MP-Gadget's, at each redshift of the run with a cut-off and rescaled heating."""
    theirs, ours = shared / "mp-gadget" / "ncdm-hot", tmp_path_factory.mktemp("ncdm-hot")
    for path in filter(lambda path: path.is_file(), theirs.iterdir()):
        shutil.copy(path, ours)
    (ours / "output").mkdir()
    (ours / "output" / "IC").symlink_to(theirs / "output" / "IC")
    evolve(ours, threads=2)
    settings = SpectraSettings(sightlines=2000, modes=11)
    return [
        [measure_snapshot(x / "output" / f"PART_00{n}", settings, tau0=[1]) for x in (ours, theirs)]
        for n in range(3)
    ]


def test_flux_power_and_slope(measured):
    for ours, theirs in measured:
        error = np.abs(ours.p1d[0] / theirs.p1d[0] - 1)
        assert error[ours.k_s_km <= 0.1].max() < 0.1
        assert error[ours.k_s_km <= 0.2].max() < 0.2
        assert ours.gamma_igm == pytest.approx(theirs.gamma_igm, abs=0.05)


LAST_STEP = pytest.mark.xfail(
    strict=True, reason="MP-Gadget's final snapshot lacks a step of heating; see docs/solver.md"
)


@pytest.mark.parametrize("number", [0, 1, pytest.param(2, marks=LAST_STEP)])
def test_temperature(measured, number):
    ours, theirs = measured[number]
    assert abs(ours.T0 / theirs.T0 - 1) < 0.05


@pytest.mark.skipif(not shutil.which("MP-Gadget"), reason="MP-Gadget is not on PATH")
def test_gravity_only_power_to_half_the_nyquist_frequency(make_run):
    genic = {
        "ProduceGas": 0,
        "Ngrid": 16,
        "BoxSize": 80_000,
        "Sigma8": 0.8,
        "InputPowerRedshift": 0,
    }
    gadget = {
        "OutputList": 1,
        "TimeMax": 1,
        "TimeLimitCPU": 600,
        "Nmesh": 48,
        "ErrTolForceAcc": 0.01,
    }
    gadget |= dict.fromkeys(["CoolingOn", "StarformationOn", "HydroOn"], 0)
    ours, theirs = (make_run(genic, gadget, both={"MaxMemSizePerNode": 500}) for _ in range(2))
    for command in ["MP-GenIC", "genic.param"], ["MP-Gadget", "gadget.param"]:
        alone = os.environ | {"OMP_NUM_THREADS": "1"}
        subprocess.run(command, cwd=theirs.folder, env=alone, check=True, capture_output=True)
    shutil.copytree(theirs.output / "IC", ours.output / "IC")
    evolve(ours.folder, threads=1)
    modes = np.indices((9, 9, 5)).reshape(3, -1) - [[4], [4], [0]]
    shell = np.rint(np.linalg.norm(modes, axis=0)).astype(int)

    def power(run):
        phase = 2j * np.pi / 80_000 * run.snapshot().read(1, "Position") @ modes
        return np.bincount(shell, np.abs(np.exp(phase).sum(axis=0)) ** 2)[1:5]

    assert power(ours) == pytest.approx(power(theirs), rel=0.05)
