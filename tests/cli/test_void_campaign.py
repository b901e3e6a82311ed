"""Campaigns on voids. The runs are far too small to learn from: docs/voids.md has that test."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
import yaml

from darkforest.pipeline.campaign.config import load_config
from darkforest.pipeline.simulation.paramfile import read_params
from darkforest.pipeline.simulation.snapshot import DARK_MATTER, open_snapshot
from darkforest.pipeline.voids.finder import find_voids
from darkforest.pipeline.voids.learning.training_set import read_training_set
from darkforest.pipeline.voids.store import read_catalogue

from ..campaigns import Driver

RUNS = 20
QUICK = {"members": 2, "epochs": 3, "width": 8}
TINY = {
    "probe": "voids",
    "inputs": {"Omega_m": [0.2, 0.4], "sigma_8": [0.6, 1.0]},
    "design": {"runs": RUNS},
    "simulation": {"engine": "builtin", "box_mpc_h": 100, "particles": 14},
    "voids": {"tracers": {"kind": "particles"}, "finder": {"max_central_density": None}},
    "analyses": {"sets": QUICK},
    "mocks": [{"sigma_8": 0.9}],
    "scheduler": {"grace_s": 1},
}
SEARCHED = QUICK | {"network": "histograms", "trials": 4, "ranges": {"width": [4, 16]}}
RESULTS = "rounds/**/*.json"


def void_campaign(root, **changes):
    root.mkdir()
    (root / "campaign.yaml").write_text(yaml.safe_dump(TINY))
    return Driver(root).configure(**changes)


def without(package, driver, *words):
    """Run a command in a process that cannot import a package."""
    code = f"import sys; sys.modules[{package!r}] = None; import darkforest.cli.__main__"
    command = [sys.executable, "-c", code, "-C", driver.root, *words]
    return subprocess.run(command, capture_output=True, text=True)


@pytest.fixture(scope="module")
def ended(tmp_path_factory):
    """Most of its runs are made by hand, in this process, which saves starting Python for each."""
    pytest.importorskip("torch")
    from darkforest.pipeline.campaign.campaign import open_campaign
    from darkforest.pipeline.campaign.requests import measure_finished

    driver = void_campaign(tmp_path_factory.mktemp("voids") / "campaign")
    driver("design")
    driver("ics")
    for sim_id in range(RUNS):
        driver("simulate", f"sims/{sim_id:04d}")
    measure_finished(open_campaign(driver.root), threads=1)
    driver.output = driver("run").stdout
    return driver


@pytest.fixture
def copy(ended, tmp_path):
    return ended.copy_to(tmp_path / "copy")


def test_the_preset_spans_the_papers_ranges(tmp_path):
    Driver(tmp_path)("init", ".", "--preset", "voids")
    config = load_config(tmp_path / "campaign.yaml")
    assert config.ranges == {
        **{"Omega_m": (0.1, 0.5), "Omega_b": (0.03, 0.07), "h": (0.5, 0.9)},
        **{"n_s": (0.8, 1.2), "sigma_8": (0.6, 1.0)},
    }
    assert config.simulation.redshift == 0
    assert "spectra" not in (tmp_path / "campaign.yaml").read_text()


def test_run_ends_with_an_inference_from_a_held_out_mock(ended):
    status = ended.status()
    assert status["finished"] and status["next"] == "darkforest report"
    assert [(s["role"], s["state"]) for s in status["simulations"]] == [
        *[("training", "done")] * RUNS,
        ("mock", "done"),
    ]
    (mock,) = status["inferences"]["sets"]["mocks"]
    assert (mock["id"], mock["truth"]["sigma_8"], mock["truth"]["h"]) == (RUNS, 0.9, 0.6711)
    assert f"on mock simulation {RUNS}" in ended.output
    by_name = ended("voids", "infer", ended.root / f"sims/{RUNS:04d}/voids.h5", "--json")
    assert json.loads(by_name.stdout)["catalogues"][0]["parameters"] == mock["parameters"]


def test_each_catalogue_goes_with_its_own_run(ended):
    training = read_training_set(ended.root / "rounds/00/training.h5")
    assert training.param_names == ("Omega_m", "sigma_8")
    assert list(training.sim_id) == list(range(RUNS))
    seeds = {read_params(path).number("Seed") for path in ended.root.glob("sims/*/genic.param")}
    assert len(seeds) == RUNS + 1
    finder = load_config(ended.root / "campaign.yaml").voids.finder
    for sim_id in (0, 13):
        folder, (omega_m, sigma_8) = ended.root / f"sims/{sim_id:04d}", training.params[sim_id]
        snapshot = open_snapshot(folder / "output/PART_000")
        assert (snapshot.header.z, snapshot.header.cosmology.omega_m) == pytest.approx((0, omega_m))
        k, power = np.loadtxt(folder / "linear_power.txt").T
        window = 3 * (np.sin(8 * k) - 8 * k * np.cos(8 * k)) / (8 * k) ** 3
        variance = np.trapezoid(k**3 * power * window**2, np.log(k)) / (2 * np.pi**2)
        assert variance == pytest.approx(sigma_8**2, rel=2e-3)
        found = find_voids(snapshot.read(DARK_MATTER, "Position") / 1000, 100, finder)
        assert training.catalogues[sim_id][:, 0] == pytest.approx(found.radius, rel=1e-5)


def test_only_what_a_change_touches_is_done_again(copy):
    def redone(*words, **changes):
        before = copy.stamps(RESULTS)
        copy.configure(**changes)(*words)
        after = copy.stamps(RESULTS)
        return {
            name.removeprefix("rounds/00/") for name in after if after[name] != before.get(name)
        }

    assert not redone("run") | redone("voids", "train") | redone("voids", "evaluate")
    copy.configure(analyses={"sets": {"seed": 1}})
    assert "Run `darkforest voids train`" in copy("voids", "infer", status=2).stderr
    assert redone("voids", "train") == {"analyses/sets/model.json"}
    assert redone("voids", "infer") == {"analyses/sets/inference.json"}
    assert copy.status()["next"] == "darkforest voids evaluate"
    scores = json.loads(copy("voids", "evaluate", "--json").stdout)["sets"]
    assert scores["simulations"] == RUNS // 10 and copy.status()["finished"]
    copy.configure(voids={"finder": {"min_radius_mpc_h": 10}})
    assert set(copy.states().values()) == {"simulated"}
    copy.configure(simulation={"seed": 5})
    assert "simulation.seed is 5, but it was made with 0" in copy("run", status=2).stderr


def test_pruning_keeps_what_the_networks_need(copy):
    shutil.copy(copy.root / "sims/0001/voids.h5", copy.root / "sims/0002")
    assert "keep, as its voids.h5 belongs to another run" in copy("prune", "--yes").stdout
    assert [path.parts[-3] for path in copy.root.glob("sims/*/output/PART_*")] == ["0002"]
    assert copy.status()["finished"]
    copy.configure(voids={"tracers": {"subsample": 0.5}})
    assert "voids.tracers.subsample is 0.5, but it was made with 1" in copy.status()["reason"]


def test_a_search_spreads_over_slurm_jobs(copy, slurm):
    copy.configure(analyses={"bins": SEARCHED}, scheduler={"kind": "slurm", "search_jobs": 2})
    assert "-voids-" in copy.configure(mocks=[{"sigma_8": 0.9}, {}])("run").stdout
    status = copy.wait_for(lambda status: status["finished"] or status["reason"])
    slurm.cancel_all()
    assert status["finished"] and list(status["inferences"]) == ["sets", "bins"]
    assert copy.outcomes("voids") == {RUNS + 1: ["done"]}
    assert copy.outcomes("search") == {0: ["done"], 1: ["done"]}
    for item, trials in enumerate([(1, 3), (2, 4)]):
        log = next(copy.root.glob(f"jobs/*-search-*/{item}.log")).read_text()
        assert [n for n in range(1, 5) if f"Trial {n} of 4" in log] == list(trials)
    best, model = (copy.read(f"rounds/00/analyses/bins/{n}.json") for n in ("search", "model"))
    assert model["settings"]["width"] == best["settings"]["width"]


@pytest.mark.parametrize("engine", ["builtin", "mp-gadget"])
def test_halos_trace_voids_and_are_found_again_if_a_kill_cut_them_off(tmp_path, engine, request):
    site, gadget = {}, {"FOFHaloMinLength": 4}
    if engine == "mp-gadget":
        site, gadget = (
            request.getfixturevalue("mp_gadget"),
            gadget | request.getfixturevalue("quick_gadget"),
        )
    driver = void_campaign(
        tmp_path / "campaign",
        design={"runs": 4},
        simulation={"engine": engine, "box_mpc_h": 40, "particles": 16, "gadget": gadget},
        voids={"tracers": {"kind": "halos"}},
        mocks=[],
        scheduler=site,
    )
    driver("design")
    driver.configure(training={"exclude": [1, 2, 3]})("ics")
    driver("simulate", "sims/0000")
    folder = driver.root / "sims/0000"
    masses = folder / "output/PIG_000/FOFGroups/Mass/000000"
    whole, particles = masses.read_bytes(), driver.stamps("sims/0000/output/PART_*/**/0*")
    masses.write_bytes(whole[:8])
    (folder / "simulated.json").unlink()
    driver("submit", "--wait")
    assert masses.read_bytes() == whole
    assert driver.stamps("sims/0000/output/PART_*/**/0*") == particles
    origin = read_catalogue(folder / "voids.h5").origin
    assert (origin.box_mpc_h, origin.tracers.kind) == (40, "halos")
    assert origin.n_tracers == len(whole) // 4 > 20


def test_status_needs_no_numpy_and_only_the_networks_need_pytorch(copy):
    assert "sigma_8" in without("numpy", copy, "status").stdout
    assert without("torch", copy, "submit").returncode == 0
    refused = without("torch", copy, "run")
    assert refused.returncode == 2 and "Install the extra `voids`" in refused.stderr


@pytest.mark.parametrize("command", ["spectra", "train", "validate", "sample", "propose"])
def test_the_forests_commands_say_that_they_do_not_apply(tmp_path, command):
    refusal = void_campaign(tmp_path / "campaign")(command, status=2).stderr
    assert "has `probe: voids`, and this command needs `probe: forest`" in refusal


@pytest.mark.parametrize(
    ("words", "changes", "message"),
    [
        ("status", {"probe": "void"}, "probe is 'void': it should be forest or voids"),
        ("status", {"inputs": {"omega_m": 0.3}}, "omega_m is not an input; they are Omega_m"),
        ("status", {"inputs": {"Omega_m": [0.05, 0.3]}}, "leaves too little dark matter"),
        ("status", {"mocks": [{"sigma_8": 1.2}]}, "mocks: sigma_8 = 1.2 is not within inputs"),
        ("status", {"sampler": {}}, "unknown key sampler"),
        ("run", {"design": {"runs": 10}}, "10 runs are too few"),
        ("run", {"voids": {"tracers": {"min_mass_msun_h": 1e13}}}, "is for halos"),
        ("voids train", {}, "There is no design yet"),
        ("voids train --epochs 5", {}, "--epochs goes with --training-set"),
    ],
)
def test_mistakes_are_named_before_anything_is_spent(tmp_path, words, changes, message):
    driver = void_campaign(tmp_path / "campaign", **changes)
    assert message in driver(*words.split(), status=2).stderr
    assert not (driver.root / "sims").exists()


def test_the_report_gives_the_inference_until_it_is_stale(copy):
    inference = "rounds/00/analyses/sets/inference.json"
    record, evaluation = copy.read(inference), copy.read("rounds/00/analyses/sets/evaluation.json")
    found = record["mocks"][0]["parameters"]
    found["sigma_8"].update(mean=0.8612, sigma=0.052, constrained=True)
    found["Omega_m"].update(constrained=False)
    evaluation["parameters"]["sigma_8"].update(constrained=True, chi2=9)
    (copy.root / inference).write_text(json.dumps(record))
    (copy.root / "rounds/00/analyses/sets/evaluation.json").write_text(json.dumps(evaluation))
    assert without("torch", copy, "report").returncode == 0
    folder = copy.root / "report"
    page = (folder / "index.html").read_text().replace("\N{NO-BREAK SPACE}", " ")
    assert "<sub>8</sub> = 0.861 &plusmn; 0.052" in page and "sigma_8 in [0.6, 1]" in page
    assert "lies 3.00 times as far" in page and "barely tested" in page
    assert r"& -- & $0.861 \pm 0.052$" in (folder / "constraints.tex").read_text()
    drawn = {path.stem for path in folder.rglob("*.pdf")}
    assert drawn == {"design", "properties", "slice", "predictions", "coverage"}

    copy.configure(training={"exclude": [3, 4, 5]})("report")
    page = (folder / "index.html").read_text()
    assert "is stale" in page and "0.861" not in page and "<td>3-5</td>" in page
    assert [path.stem for path in folder.rglob("*.pdf")] == ["design"]
