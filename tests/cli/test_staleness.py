"""A changed setting redoes exactly what depends on it, or is refused."""

import shutil

import pytest

RESULTS = {
    "inputs": "sims/*/sim.json",
    "flux": "sims/*/flux.h5",
    "emulator": "rounds/01/emulator.h5",
    "summary": "rounds/01/analyses/axion/summary.json",
    "proposal": "rounds/01/proposal.json",
    "designs": "rounds/*/design.csv",
}


@pytest.mark.parametrize(
    ("change", "redone"),
    [
        ({}, ""),
        ({"scheduler": {"simulate": {"time_min": 5}}, "design": {"seed": 1}}, ""),
        ({"propose": {"seed": 1}}, "proposal"),
        ({"analyses": {"axion": {"priors": {"tau0": {"min": 0.8}}}}}, "summary proposal"),
        ({"emulator": {"seed": 1}}, "emulator summary proposal"),
        ({"spectra": {"seed": 1}}, "flux emulator summary proposal"),
    ],
)
def test_what_a_change_redoes(finished, change, redone):
    before = {name: finished.stamps(pattern) for name, pattern in RESULTS.items()}
    finished.configure(**change)
    if "flux" in redone:
        finished("spectra")
    finished("run")
    changed = [
        name for name, pattern in RESULTS.items() if finished.stamps(pattern) != before[name]
    ]
    assert changed == redone.split()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"simulation": {"particles": 10}}, "simulation.particles is 10, but it was made with 8"),
        ({"simulation": {"gadget": {"MinGasTemp": 5}}}, "simulation.gadget is"),
        ({"inputs": {"A_s": 2e-9}}, "inputs.A_s is 2e-09, but was 1.8296e-09"),
        ({"inputs": {"z_rei": [7, 9]}}, "inputs.z_rei is [7.0, 9.0], but was 8.0"),
        ({"training": {"exclude": [6]}}, "training.exclude names 6"),
    ],
)
def test_a_change_that_would_void_simulations_is_refused(finished, change, message):
    before = finished.stamps("**/*.h5")
    finished.configure(**change)
    for command in ("run", "submit", "ics", "design", "sample"):
        assert message in finished(command, status=2).stderr
    assert message in finished("status").stdout
    assert finished.stamps("**/*.h5") == before


def test_a_design_follows_the_settings_until_something_is_spent(fresh):
    fresh("design")
    first = (fresh.root / "rounds/00/design.csv").read_text()
    fresh("ics")
    fresh.configure(design={"runs": 4}, simulation={"seed": 5})
    assert "Run `darkforest design`" in fresh("ics", status=2).stderr
    assert "no longer follows" in fresh("simulate", "sims/0000", status=2).stderr
    fresh("design")
    fresh("ics")
    assert sorted(path.name for path in (fresh.root / "sims").iterdir()) == [
        f"{sim_id:04d}" for sim_id in fresh.states()
    ]
    assert len(fresh.states()) == 6
    assert all("Seed = 5\n" in path.read_text() for path in fresh.root.glob("sims/*/genic.param"))
    fresh.configure(design={"runs": 5})
    fresh("design")
    assert (fresh.root / "rounds/00/design.csv").read_text() == first


def test_prune_deletes_only_what_verifies_and_later_rounds_need_no_snapshots(finished):
    shutil.copy(finished.root / "sims/0002/flux.h5", finished.root / "sims/0001")
    assert "keep, as its flux.h5 belongs to another run" in finished("prune", "--dry-run").stdout
    (finished.root / "sims/0001/flux.h5").write_bytes(b"damaged")
    assert "keep, as its flux.h5 cannot be read" in finished("prune", "--dry-run").stdout
    finished("prune", input="n\n", status=1)
    assert len(list(finished.root.glob("sims/*/output/PART_*"))) == 18
    finished("prune", input="y\n")
    assert {path.parts[-3] for path in finished.root.glob("sims/*/output/PART_*")} == {"0001"}

    (finished.root / "sims/0001/flux.h5").unlink()
    u0 = finished.read("sims/0000/flux.json")["u0_eV_per_proton"]
    finished.configure(training={"rescalings": 4, "u0_windows": {4.95: [7, 13], 4.24: [4.2, 12]}})
    finished("spectra")
    finished("train")
    now = finished.read("sims/0000/flux.json")["u0_eV_per_proton"]
    assert now[0] < u0[0] and now[1] == u0[1]
    finished.configure(spectra={"sightlines": 300})
    message = finished("run", status=2).stderr
    assert "spectra.sightlines is 300" in message and "pruned" in message


def test_a_training_set_never_mixes_runs(finished):
    sim = finished.root / "sims/0007"
    text = (sim / "gadget.param").read_text()
    (sim / "gadget.param").write_text(text.replace("SelfShieldingOn = 0", "SelfShieldingOn = 1"))
    shutil.rmtree(sim / "output")
    for path in [
        *sim.glob("flux.*"),
        sim / "simulated.json",
        *finished.root.glob("rounds/01/emul*"),
    ]:
        path.unlink()
    finished("simulate", sim)
    finished("spectra")
    assert "the self-shielding of simulation 7 is 1" in finished("train", status=2).stderr


def test_propose_goes_on_while_a_new_analysis_waits_for_its_mock(finished):
    (finished.root / "rounds/01/proposal.json").unlink()
    finished.configure(analyses={"other": {"model": "ula", "data": {"mock": {}}}})
    assert "The next batch" in finished("propose").stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"simulation": {"uv_table": "campaign.yaml"}}, "campaign.yaml"),
        ({"simulation": {"uv_table": "~nobody-at-all/TREECOOL"}}, "No such file"),
        ({"spectra": {"modes": 5000}}, "spectra.modes is 5000"),
        ({"analyses": {"axion": {"data": {"mock": {"truth": {"mass": 1}}}}}}, "mass is not one of"),
        ({"analyses": {"axion": {"data": {"mock": {"tau0": 3}}}}}, "outside spectra.tau0_range"),
        ({"analyses": {"axion": {"priors": {"T0": {"min": 1}}}}}, "priors has T0"),
        ({"simulation": {"particles": 8192}}, "GB free"),
    ],
)
def test_doctor_and_run_find_it_before_anything_is_spent(fresh, change, message):
    fresh.configure(**change)
    assert message in fresh("doctor", status=1).stdout
    assert message in fresh("run", status=2).stderr
    assert not (fresh.root / "sims").exists()


def test_a_later_format_is_refused(finished):
    record = finished.root / "sims/0000/flux.json"
    record.write_text(record.read_text().replace('"format_version": 1', '"format_version": 2'))
    assert "Upgrade darkforest" in finished("status", status=2).stderr
