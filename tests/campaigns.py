"""Tiny real campaigns, driven through the command line."""

import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import yaml
from click.testing import CliRunner

from darkforest.cli.main import main
from darkforest.pipeline.campaign.config import merged
from darkforest.pipeline.emulator.table import TrainingTable, write_training_table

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

#: Text that means something to HTML, to matplotlib and to LaTeX.
AWKWARD = "<script>$\\no_{x^2$ 5% & #1 ~Ly\N{GREEK SMALL LETTER ALPHA}"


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
        # A suite that was started in the background would pass on that it ignores Ctrl-C.
        options["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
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


@pytest.fixture(scope="session")
def imported(tmp_path_factory):
    """Two analyses of an analytic table over A_s and n_s. Tests must not change it."""
    driver = Driver(tmp_path_factory.mktemp("imported") / "<b>mine")
    k, names = np.geomspace(0.01, 0.1, 6), ("A_s", "n_s", AWKWARD)
    params = np.random.default_rng(0).uniform((1e-9, 0.9, 0), (3e-9, 1.05, 1), (20, 3))

    def power(amplitude, tilt, damping):
        return amplitude / 1e-9 * (k / 0.03) ** (5 * tilt - 6) * np.exp(-damping * (k / 0.1) ** 2)

    p1d = np.array([[power(*row)] for row in params])
    table = TrainingTable(names, params[:, None], [5], k, p1d, np.arange(20), "s/km", "km/s")
    data, truth = [{"path": "data.txt", "label": AWKWARD}], power(1.9e-9, 0.97, 0.5)
    primordial = {"A_s": 2.1e-9, "A_s_sigma": 1e-10, "n_s": 0.965, "n_s_sigma": 0.01}
    priors = {AWKWARD: {"mean": 0.4, "sigma": 0.1}}
    fixed = {name: {"fixed": value} for name, value in zip(names, (2e-9, 0.97, 0.5), strict=True)}
    analyses = {
        "axion": {"model": "cdm", "data": data, "primordial": primordial, "priors": priors},
        "_fixed": {"model": "cdm", "data": data, "priors": fixed},
    }
    driver.configure(analyses=analyses)
    rows = np.c_[np.full(6, 5), k, truth, 0.1 * truth]
    np.savetxt(driver.root / "data.txt", rows, header="z k[s/km] P[km/s] error")
    write_training_table(driver.root / "table.h5", table)
    driver("import", driver.root / "table.h5", "--cosmology", 0.3, 0.05, 0.7)
    driver("run")
    return driver
