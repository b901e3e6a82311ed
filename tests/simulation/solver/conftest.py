import itertools

import numpy as np
import pytest

from darkforest.pipeline.physics.background import Cosmology
from darkforest.pipeline.physics.reionization import reionization_table
from darkforest.pipeline.physics.transfer import transfer_function
from darkforest.pipeline.physics.uv_background import embedded_background
from darkforest.pipeline.simulation.paramfile import params_text, read_params
from darkforest.pipeline.simulation.snapshot import open_snapshot
from darkforest.pipeline.simulation.solver.model import read_model

UNIVERSE = {"OutputDir": "output", "Omega0": 0.3, "OmegaLambda": 0.7, "OmegaBaryon": 0.045}
GENIC = {
    "HubbleParam": 0.7,
    "FileBase": "IC",
    "Ngrid": 8,
    "BoxSize": 1000,
    "Redshift": 99,
    "Seed": 5,
    "ProduceGas": 1,
    "MakeGlassGas": 0,
    "DifferentTransferFunctions": 0,
    "FileWithInputSpectrum": "linear_power.txt",
    "FileWithTransferFunction": "linear_transfer.txt",
}
GADGET = {
    **dict.fromkeys(["DensityIndependentSphOn", "WindOn", "BlackHoleOn", "MetalReturnOn"], 0),
    **dict.fromkeys(["CoolingOn", "StarformationOn", "QuickLymanAlphaProbability"], 1),
    **dict.fromkeys(["SelfShieldingOn", "SnapshotWithFOF", "MassiveNuLinRespOn"], 0),
    "HubbleParam": 0.7,
    "InitCondFile": "output/IC",
    "TreeCoolFile": "TREECOOL",
    "OutputList": "0.16,0.19",
    "TimeMax": 0.19,
    "DensityKernelType": "cubic",
    "InitGasTemp": 270,
    "MinGasTemp": 100,
    "CritOverDensity": 1000,
    "HeliumHeatOn": 1,
}


class Run:
    def __init__(self, folder):
        self.folder = folder
        self.output = folder / "output"

    @property
    def params(self):
        return read_params(self.folder / "genic.param"), read_params(self.folder / "gadget.param")

    @property
    def model(self):
        return read_model(*self.params)

    def snapshot(self, number=-1):
        return open_snapshot(sorted(self.output.glob("PART_*"))[number])

    def files(self):
        paths = filter(lambda path: path.is_file(), self.output.rglob("*"))
        return {path.relative_to(self.output): path.read_bytes() for path in paths}


@pytest.fixture(scope="session")
def make_run(tmp_path_factory):
    """Writes a folder with `power` times a fit to CDM at z = 99. None removes a setting."""
    numbers = itertools.count()

    def make(genic=(), gadget=(), *, both=(), power=1.0, cutoff=(0, 1, -1), z_rei=8, heat_k=2e4):
        folder = tmp_path_factory.mktemp(f"run{next(numbers)}_")
        for name, usual, own in ("genic", GENIC, genic), ("gadget", GADGET, gadget):
            values = UNIVERSE | usual | dict(both) | dict(own)
            kept = {key: value for key, value in values.items() if value is not None}
            (folder / f"{name}.param").write_text(params_text(kept))
        k = np.geomspace(1e-4, 1e4, 230)
        q = k / 0.18
        log = np.log(2 * np.e + 1.8 * q)
        cdm = 550 * k**0.96 * (log / (log + (14.2 + 731 / (1 + 62.5 * q)) * q**2)) ** 2
        table = np.column_stack([k, power * cdm * transfer_function(k, *cutoff) ** 2])
        np.savetxt(folder / "linear_power.txt", table)
        cosmology = Cosmology(0.3, 0.045, 0.7)
        uv = reionization_table(embedded_background(), cosmology, z_rei=z_rei, heat_k=heat_k)
        (folder / "TREECOOL").write_text(uv.text())
        return Run(folder)

    return make
