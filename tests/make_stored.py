"""Add this format version's campaigns to tests/data/stored: pytest tests/make_stored.py"""

import socket
import tarfile
from pathlib import Path

import pytest
import yaml

from darkforest.pipeline.campaign.campaign import open_campaign
from darkforest.pipeline.campaign.config import merged
from darkforest.pipeline.campaign.requests import measure_finished
from darkforest.pipeline.common.provenance import FORMAT_VERSION

from .campaigns import TINY, Driver
from .cli import test_void_campaign as voids

SETTINGS = {
    "forest": merged(
        TINY,
        {
            "inputs": {"heat_amplitude": [0.5, 2.5], "heat_slope": [-0.8, 0.3]},
            "design": {"runs": 7},
            "simulation": {"redshifts": [4.95]},
            "sampler": {"effective_samples": 100, "autocorrelation_times": 20},
            "propose": {"batches": [1]},
            "run": {"direct_test": True},
        },
    ),
    "voids": merged(voids.TINY, {"analyses": {"bins": voids.SEARCHED | {"trials": 2}}}),
}
#: What names a machine, or is large and is of a kind that is kept elsewhere or never read again.
LEFT_OUT = ("*.log", "job.sh", "local*", "cache", "output", "linear_*.txt", ".*", "00/*/*/chain.h5")


@pytest.mark.parametrize("name", SETTINGS)
def test_store(name, tmp_path):
    (root := tmp_path / name).mkdir()
    (root / "campaign.yaml").write_text(yaml.safe_dump(SETTINGS[name], sort_keys=False))
    driver = Driver(root)
    driver("design")
    driver("ics")
    for folder in sorted(root.glob("sims/*"))[:-1]:  # The last is left to a job, for its records.
        driver("simulate", folder)
    measure_finished(open_campaign(root), threads=1)
    driver("run")
    if name == "forest":
        driver("validate", "--folds", 2)
    driver("prune", input="y\n")
    store(root)


def store(root):
    def kept(member):
        path = root.parent / member.name
        if any(map(path.match, LEFT_OUT)):
            return None
        for private in (str(root.parent), f'"{socket.gethostname()}:') if path.is_file() else ():
            assert private.encode() not in path.read_bytes(), path
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    folder = Path(__file__).parent / "data" / "stored" / str(FORMAT_VERSION)
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(folder / f"{root.name}.tar.xz", "x:xz") as archive:
        archive.add(root, root.name, filter=kept)
