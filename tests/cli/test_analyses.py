"""Several analyses of one suite, imported work, calibration, and the refusals of a wrong bound."""

import json
import re

import numpy as np
import pytest
from click.testing import CliRunner

from darkforest.cli.main import main

from ..campaigns import Driver


def mock(**truth):
    return {"mock": {"truth": truth}}


def write_table(path, k, z=(4.95,)):
    rows = [f"{each},{mode},{1 / mode},{0.1 / mode}" for each in z for mode in k]
    path.write_text("\n".join(["z,k [s/km],P [km/s],error", *rows]))
    return str(path)


def test_an_axion_and_a_thermal_relic_are_recovered_from_the_same_simulations(fresh):
    analyses = {
        "relic": {"model": "wdm", "data": mock(log10_mass=0.1)},
        "inverse": {
            "model": "ula",
            "data": mock(log10_mass=-21.2) | {"drop_redshifts": 4.24},
            "priors": {"log10_mass": {"flat_in": "inverse"}},
        },
    }
    fresh.configure(inputs={"beta": [2, 6.5], "gamma": [-5, -1]}, analyses=analyses)
    fresh.configure(design={"runs": 14}, run={"max_rounds": 0})
    table = fresh("run").stdout.partition("95% limit")[2]
    assert all(name in table for name in ("axion", "relic", "flat in 1/m"))
    assert [each["role"] for each in fresh.status()["simulations"]].count("mock") == 2
    for name, summary in json.loads(fresh("sample", "--json").stdout).items():
        low, high = summary["parameters"]["log10_mass"]["interval_95"]
        assert summary["limit"]["cut_off_detected"], name
        assert low < summary["truth"]["log10_mass"] < high < low + 0.6, name


def test_a_new_analysis_needs_only_sample_and_follows_its_data_file(finished):
    table = write_table(finished.root / "mine.csv", [0.06, 0.1, 0.2])
    before = finished.stamps("rounds/01/analyses/axion/*")
    finished.configure(analyses={"mine": {"model": "cdm", "data": "mine.csv"}})
    for command, status in (("doctor", 1), ("run", 2), ("sample", 2)):
        assert "100 kpc/h apart resolve k only to 0.04" in finished(command, status=status).output
    finished.configure(analyses={"mine": {"allow_coarse": True}})
    output = finished("sample", "--analysis", "mine").stdout
    assert "NOT CONVERGED IN RESOLUTION" in output and "A POOR FIT" in output
    write_table(finished.root / "mine.csv", [0.06, 0.1])
    assert "for 2 points" in finished("sample", "--analysis", "mine").stdout
    assert finished.stamps("rounds/01/analyses/axion/*") == before

    write_table(finished.root / "mine.csv", [0.01, 0.1])
    assert "data span k = 0.01 to 0.1" in finished("doctor", status=1).stdout
    write_table(finished.root / "mine.csv", [0.06, 0.1], z=[3.0])
    assert "z = 3, where there is no snapshot" in finished("doctor", status=1).stdout
    (finished.root / "mine.csv").unlink()
    assert table in finished("sample", status=2).stderr


def test_calibration_runs_correct_the_emulator_and_stay_out_of_training(finished, reference):
    calibration = {"better": [{"particles": 10}], "seeds": [1], "points": [{"alpha": 0.03}]}
    finished.configure(calibration=calibration)
    assert "waits for its mock or calibration runs" in finished("sample", status=2).stderr
    emulator = finished.stamps("rounds/01/emulator.h5")
    output = finished("run").stdout
    assert "a correction to 2 x 10^3 particles" in output and "variance from 2 seeds" in output
    assert [each["role"] for each in finished.status()["simulations"]][9:] == ["calibration"] * 3
    assert "Ngrid = 10" in (finished.root / "sims/0010/genic.param").read_text()
    assert finished.stamps("rounds/01/emulator.h5") == emulator
    summaries = [
        each.read("rounds/01/analyses/axion/summary.json") for each in (finished, reference)
    ]
    corrected, plain = (each["parameters"]["tau0_z4.95"]["std"] for each in summaries)
    assert corrected > 1.2 * plain


def test_finished_runs_are_adopted_checked_and_never_changed(fresh, reference, tmp_path):
    header, *rows = (reference.root / "rounds/00/design.csv").read_text().splitlines()
    listing = tmp_path / "runs.csv"
    paths = [f"{row},{reference.root}/sims/{number:04d}" for number, row in enumerate(rows)]
    listing.write_text("\n".join([f"{header},Path", *paths]))
    originals = reference.stamps("sims/**/*")
    fresh.configure(simulation={"seed": 1})
    assert "simulation.seed is 1 here, but 9281110" in fresh("import", listing, status=2).stderr
    fresh.configure(simulation={"seed": 9281110}, run={"max_rounds": 0})
    assert fresh("import", listing).stdout == fresh("import", listing).stdout
    listing.write_text("\n".join([f"{header},path", *paths[1:]]))
    assert "differs from the earlier import" in fresh("import", listing, status=2).stderr
    assert "1 run to do" in fresh("doctor").stdout
    fresh("run")
    assert list(fresh.outcomes("simulate")) == [6]
    summary = "rounds/00/analyses/axion/summary.json"
    assert fresh.read(summary)["parameters"] == reference.read(summary)["parameters"]
    assert "lie outside the campaign" in fresh("prune", "--yes").stdout
    assert reference.stamps("sims/**/*") == originals


def test_our_own_table_serves_another_campaign(fresh, finished):
    write_table(fresh.root / "mine.csv", [0.06, 0.1])
    fresh.configure(analyses={"axion": {"data": "mine.csv"}})
    table = finished.root / "rounds/01/training.h5"
    assert "has simulations of its own" in finished("import", table, status=2).stderr
    fresh("import", table)
    assert "100 kpc/h apart" in fresh("run", status=2).stderr
    fresh.configure(analyses={"axion": {"allow_coarse": True}})
    assert "2 x 8^3 particles in 0.8 Mpc/h" in fresh("run").stdout
    assert fresh.status()["finished"] and not (fresh.root / "sims").exists()
    assert "imported table" in fresh("design", status=2).stderr


def test_a_thermal_relic_limit_from_murgias_table_and_viels_data(fresh, shared):
    viel, data = np.load(shared / "observed/viel2013/viel2013_converted.npz"), []
    for name in ("hires", "mike"):
        z, p1d = viel[f"{name}_z"], viel[f"{name}_p1d"].ravel()
        rows = np.c_[z.repeat(7), np.tile(viel["k"], len(z)), p1d]
        np.savetxt(fresh.root / f"{name}.txt", rows, header="z k[s/km] P[km/s]")
        np.savetxt(fresh.root / f"{name}.inv", viel[f"{name}_inv_cov"])
        data.append({"path": f"{name}.txt", "inverse_covariance": f"{name}.inv"})
    cdm = {"model": "cdm", "data": data}
    fresh.configure(analyses={"axion": {"model": "wdm", "data": data}, "cdm": cdm})
    table = shared / "training/murgia18_abg_highz.h5"
    assert "--cosmology" in fresh("import", table, status=2).stderr
    fresh("import", table, "--cosmology", 0.301, 0.0457, 0.702)
    output = fresh("run").stdout
    assert "one fixed thermal history" in output and "unknown resolution" in output
    summaries = json.loads(fresh("sample", "--json").stdout)
    # The CDM row itself gives 58.0, and the emulator reproduces that row to 0.3%.
    assert 57 < summaries["cdm"]["fit"]["chi_squared_without_emulator_error"] < 59
    boera = {"name": "boera2019", "path": str(shared / "observed/boera2019")}
    fresh.configure(analyses={"elsewhere": {"model": "wdm", "data": boera}})
    assert "z = 4.24, where there is no snapshot" in fresh("doctor", status=1).stdout
    assert "axion, round 0" in fresh("sample", status=2).stdout
    assert 2 < 10 ** summaries["axion"]["limit"]["value"] < 10


@pytest.mark.parametrize("preset", ["paper", "production"])
def test_the_real_presets_pass_every_check_of_their_analysis(tmp_path, shared, preset, monkeypatch):
    monkeypatch.setenv("DARKFOREST_DATA", str(tmp_path / "cache"))
    campaign = Driver(tmp_path)
    campaign("init", ".", "--preset", preset)
    campaign.configure(scheduler={"genic_binary": "absent"})
    found = campaign("doctor", status=1).stdout
    assert "data fetch" in found and "scheduler.genic_binary" in found
    data = {"name": "boera2019", "path": str(shared / "observed/boera2019")}
    campaign.configure(analyses={"axion": {"data": data}})
    assert "analyses." not in campaign("doctor", status=1).stdout
    assert "exists already" in campaign("init", ".", "--preset", preset, status=2).stderr


def test_doctor_counts_mocks_and_larger_runs_before_and_after_the_design(tmp_path):
    driver = Driver(tmp_path).configure(simulation={"particles": 400}, spectra={"modes": 2})

    def needed():
        output = CliRunner().invoke(main, ["-C", str(tmp_path), "doctor"]).stdout
        runs, size = re.match(r"(\d+) runs to do, needing about ([\d,]+) GB", output).groups()
        return int(runs), int(size.replace(",", ""))

    runs, size = needed()
    assert runs == 6 + 1
    driver.configure(calibration={"better": [{"particles": 1600}]})
    assert (before := needed()) == (7 + 2, pytest.approx(size / 7 * (8 + 4**3), rel=0.01))
    driver("design")
    assert needed() == before
