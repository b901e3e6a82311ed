"""Campaigns as each format version wrote them. Every release must pass with these same archives.

So nothing here may need a stored result to be up to date.
"""

import json
import tarfile
from pathlib import Path

import h5py
import numpy as np
import pytest

from darkforest.pipeline.campaign import keys
from darkforest.pipeline.campaign.config import config_of, load_config
from darkforest.pipeline.campaign.layout import Layout
from darkforest.pipeline.campaign.records import read_job, read_orders
from darkforest.pipeline.campaign.simulations import read_design
from darkforest.pipeline.campaign.survey import stored as read_record
from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.common.files import read_json
from darkforest.pipeline.common.provenance import FORMAT_VERSION
from darkforest.pipeline.emulator.model import load_emulator
from darkforest.pipeline.emulator.table import read_training_table
from darkforest.pipeline.emulator.validation import read_validation
from darkforest.pipeline.forest.store import read_flux
from darkforest.pipeline.inference.chain import read_chain
from darkforest.pipeline.physics.treecool import read_treecool
from darkforest.pipeline.simulation.paramfile import read_params
from darkforest.pipeline.voids.learning.training_set import read_training_set
from darkforest.pipeline.voids.store import read_catalogue

from .campaigns import Driver

STORED = Path(__file__).parent / "data" / "stored"

pytestmark = pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
either_probe = pytest.mark.parametrize("probe", ["forest", "voids"])


def unpacked(version, probe, folder):
    with tarfile.open(STORED / str(version) / f"{probe}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return Driver(folder / probe)


def validation(path):
    with h5py.File(path) as file:
        key = file.attrs["key"]
    return read_validation(path, read_training_table(path.with_name("training.h5")), key=key)


def networks_are_current(path):
    """Weights mean nothing to other networks, so those alone are refused, with the cure."""
    from darkforest.pipeline.voids.learning import model

    with h5py.File(path) as file:
        if file.attrs["networks_version"] == model.ALGORITHM_VERSION:
            return model.read_model(path) is not None
    with pytest.raises(InputError, match="Train it again"):
        model.read_model(path)
    return False


def void_readers():
    pytest.importorskip("torch")
    from darkforest.pipeline.voids.learning.evaluation import read_evaluation

    return {
        "voids.h5": read_catalogue,
        "training.h5": read_training_set,
        "model.h5": networks_are_current,
        "evaluation.h5": read_evaluation,
        "search.journal": lambda path: list(map(json.loads, path.read_text().splitlines())),
    }


@either_probe
def test_every_file_opens(version, probe, tmp_path):
    root = unpacked(version, probe, tmp_path).root
    forest = {
        "TREECOOL": read_treecool,
        "flux.h5": read_flux,
        "training.h5": read_training_table,
        "emulator.h5": load_emulator,
        "validation.h5": validation,
        "chain.h5": read_chain,
    }
    readers = {
        **(forest if probe == "forest" else void_readers()),
        "campaign.yaml": load_config,
        "design.csv": lambda path: read_design(load_config(root / "campaign.yaml"), path, 0),
        "*.param": lambda path: read_params(path).values,
        "orders.json": lambda _: config_of(read_orders(Layout(root)).settings),
        "jobs/*/*.json": lambda path: read_job(path.parent).frozen_config(),
        "*.json": lambda path: read_record(path) if "key" in read_json(path) else read_json(path),
    }
    used = set()
    for path in filter(Path.is_file, root.rglob("*")):
        used.add(pattern := next(filter(path.match, readers), None))
        assert pattern and readers[pattern](path) is not None, path
    assert used == readers.keys()


def test_the_forests_files_still_mean_the_same(version, tmp_path):
    driver = unpacked(version, "forest", tmp_path)
    table = read_training_table(driver.root / "rounds/01/training.h5")
    emulator = load_emulator(driver.root / "rounds/01/emulator.h5").at(table.z[0])
    predicted, _ = emulator.predict(table.params[:, 0], extrapolate=True)
    assert np.median(np.abs(predicted / table.p1d[:, 0] - 1)) < 0.02
    limit = driver.read("rounds/01/analyses/axion/summary.json")["limit"]
    chain = read_chain(driver.root / "rounds/01/analyses/axion/chain.h5")
    masses = chain.points[chain.burn_in :, :, chain.names.index("log10_mass")]
    assert np.quantile(masses, 0.05) == pytest.approx(limit["value"], abs=0.01)


def test_the_stored_networks_infer_what_they_did(version, tmp_path):
    pytest.importorskip("torch")
    driver = unpacked(version, "voids", tmp_path)
    for folder in driver.root.glob("rounds/00/analyses/*"):
        if not networks_are_current(folder / "model.h5"):
            pytest.skip("the networks have changed since this format was stored")
        (mock,) = read_json(folder / "inference.json")["mocks"]
        catalogue = driver.root / f"sims/{mock['id']:04d}/voids.h5"
        output = driver("voids", "infer", "--model", folder / "model.h5", catalogue, "--json")
        found = json.loads(output.stdout)["catalogues"][0]["parameters"]
        for name, was in mock["parameters"].items():
            assert found[name]["mean"] == pytest.approx(was["mean"], rel=1e-3)


@either_probe
@pytest.mark.parametrize("later", [False, True], ids=["this release", "new algorithms"])
def test_status_and_report_work_and_lose_nothing(version, probe, later, tmp_path, monkeypatch):
    driver = unpacked(version, probe, tmp_path)
    before = driver.stamps("**/*.*")
    if later:
        for name in (name for name in dir(keys) if name.endswith("_VERSION")):
            monkeypatch.setattr(keys, name, 10**6)
        for kind in (keys.Keys, keys.VoidKeys):
            monkeypatch.setattr(kind, "_measurement_version", 10**6)
        monkeypatch.setattr("darkforest.pipeline.voids.learning.model.ALGORITHM_VERSION", 10**6)
        assert not any(map(networks_are_current, driver.root.rglob("model.h5")))
    assert list(driver.states().values()) == ["done"] * len(list(driver.root.glob("sims/*")))
    assert "done" in driver("status").stdout
    driver("report")
    assert (driver.root / "report/design.pdf").exists()
    assert before.items() <= driver.stamps("**/*.*").items()
    if later:
        assert not driver.status()["finished"]
        assert "stale" in (driver.root / "report/index.html").read_text()
    if later and probe == "forest":
        driver("train")
        assert not before.items() <= driver.stamps("**/*.*").items()
