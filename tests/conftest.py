import os
import shutil
from pathlib import Path

import pytest

from .campaigns import finished, fresh, imported, reference  # noqa: F401
from .slurm_cluster import slurm  # noqa: F401


@pytest.fixture(scope="session")
def shared():
    """The reference data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data in ../shared/data are absent")
    return folder


@pytest.fixture(scope="session")
def mp_gadget():
    """Settings that name the real binaries: from the environment, or else from PATH."""
    found = {}
    for key, program in {"genic_binary": "MP-GenIC", "gadget_binary": "MP-Gadget"}.items():
        variable = f"DARKFOREST_{key.upper()}"
        found[key] = shutil.which(os.environ.get(variable, program))
        if found[key] is None:
            pytest.skip(f"{program} is not on PATH, and {variable} does not name it")
    return found


@pytest.fixture(scope="session")
def quick_gadget():
    """Loosened accuracy, with which MP-Gadget takes a 2 x 16^3 box to the end in seconds."""
    return {
        "Nmesh": 48,
        "Asmth": 1.25,
        "TreeRcut": 4.5,
        "ErrTolForceAcc": 0.01,
        "GravitySoftening": 0.1,
        "SplitGravityTimestepsOn": 0,
        "ErrTolIntAccuracy": 0.05,
        "ShortRangeForceWindowType": "erfc",
        "MaxSizeTimestep": 0.1,
    }


@pytest.fixture(scope="session")
def mpirun():
    """A launcher for two ranks, on a machine that may be small and a user who may be root."""
    if not shutil.which("mpirun"):
        pytest.skip("mpirun is not on PATH")
    allowances = ("OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM")
    allowances += ("OMPI_MCA_rmaps_base_oversubscribe", "OMPI_MCA_mpi_yield_when_idle")
    return f"env {' '.join(f'{name}=1' for name in allowances)} mpirun --bind-to none -np {{ranks}}"
