"""Tiny real campaigns, driven through the command line."""

import json
import shutil
import subprocess
import sys
import time

import pytest
import yaml
from click.testing import CliRunner

from darkforest.cli.main import main
from darkforest.pipeline.campaign.config import merged

TINY = {
    "inputs": {"alpha": [0, 0.105], "beta": [5, 6.5], "gamma": [-3.5, -1]},
    "design": {"runs": 5, "extra_runs": [{"alpha": 0}]},
    "simulation": {
        "engine": "builtin",
        "box_mpc_h": 0.8,
        "particles": 8,
        "redshifts": [4.95, 4.24],
    },
    "spectra": {"sightlines": 200, "modes": 4},
    "emulator": {"restarts": 0},
    "analyses": {"axion": {"model": "ula", "data": {"mock": {"truth": {"log10_mass": -21.2}}}}},
    "sampler": {"walkers": 24, "effective_samples": 300, "autocorrelation_times": 25},
    "propose": {"batches": [2]},
    "run": {"max_rounds": 1},
    "scheduler": {"grace_s": 1},
}


class Driver:
    """One campaign folder. Calling it runs a command in this process and checks its exit status."""

    def __init__(self, root):
        self.root = root

    def __call__(self, *words, status=0, input=None):
        arguments = ["-C", str(self.root), *map(str, words)]
        result = CliRunner().invoke(main, arguments, input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    def spawn(self, *words, **options):
        command = [sys.executable, "-m", "darkforest.cli", "-C", self.root, *words]
        return subprocess.Popen(
            command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
        )

    def configure(self, **changes):
        path = self.root / "campaign.yaml"
        current = yaml.safe_load(path.read_text()) if path.exists() else TINY
        self.root.mkdir(parents=True, exist_ok=True)
        path.write_text(yaml.safe_dump(merged(current, changes), sort_keys=False))
        return self

    def copy_to(self, root):
        return Driver(shutil.copytree(self.root, root, symlinks=True))

    def status(self):
        return json.loads(self("status", "--json").stdout)

    def states(self):
        return {each["id"]: each["state"] for each in self.status()["simulations"]}

    def wait_for(self, condition, timeout_s=300):
        deadline = time.monotonic() + timeout_s
        while not condition(status := self.status()):
            assert time.monotonic() < deadline, status
            time.sleep(0.3)
        return status

    def read(self, relative):
        return json.loads((self.root / relative).read_text())

    def stamps(self, pattern):
        """When each matching file was written."""
        return {
            str(p.relative_to(self.root)): p.stat().st_mtime_ns for p in self.root.glob(pattern)
        }

    def outcomes(self, kind):
        """For each item, how each of its jobs of this kind ended."""
        found = {}
        for path in sorted(self.root.glob(f"jobs/*-{kind}-*/*.exit.json")):
            item = int(path.name.partition(".")[0])
            found.setdefault(item, []).append(json.loads(path.read_text())["result"])
        return found


@pytest.fixture
def fresh(tmp_path):
    """A tiny campaign on which nothing has been done. Its jobs end with the test."""
    driver = Driver(tmp_path / "it's a $campaign; 100%").configure()
    yield driver
    if (driver.root / "jobs").exists():
        driver("cancel")


@pytest.fixture(scope="session")
def reference(tmp_path_factory):
    """The tiny campaign, run to its end without a break. Tests must not change it."""
    driver = Driver(tmp_path_factory.mktemp("reference")).configure()
    driver.output = driver("run").stdout
    return driver


@pytest.fixture
def finished(reference, tmp_path):
    return reference.copy_to(tmp_path / "copy")
