from pathlib import Path

import pytest

from .slurm_cluster import slurm  # noqa: F401


@pytest.fixture(scope="session")
def shared():
    """The reference data beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the reference data in ../shared/data are absent")
    return folder
