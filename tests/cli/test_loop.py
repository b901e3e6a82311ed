"""The whole loop on the local scheduler."""

import json
import os
import signal
import subprocess
import sys
import time

import h5py
import numpy as np
import psutil
import pytest

from darkforest.pipeline.physics.uv_background import embedded_background

SUMMARY = "rounds/01/analyses/axion/summary.json"


def same_result(one, other):
    return one.read(SUMMARY)["parameters"] == other.read(SUMMARY)["parameters"]


def test_run_reaches_a_bound_and_a_next_batch(reference):
    status, summary = reference.status(), reference.read(SUMMARY)
    assert (status["round"], status["finished"], status["converged"]) == (1, True, False)
    assert [(s["round"], s["role"], s["state"]) for s in status["simulations"]] == [
        *[(0, "training", "done")] * 6,
        (0, "mock", "done"),
        *[(1, "training", "done")] * 2,
    ]
    low, high = summary["parameters"]["log10_mass"]["interval_95"]
    assert low < summary["truth"]["log10_mass"] == -21.2 < high < low + 1
    assert f"log10_mass > {summary['limit']['value']:.3f}" in reference.output
    assert "mock data" in reference.output and "max_rounds = 1" in reference.output
    assert len(reference.read("rounds/01/proposal.json")["batch"]) == 2
    assert not (reference.root / "rounds/02").exists()


def test_each_round_spreads_tau0_afresh_over_training_runs_only(reference):
    for number, ids in enumerate([range(6), [0, 1, 2, 3, 4, 5, 7, 8]]):
        with h5py.File(reference.root / f"rounds/0{number}/training.h5") as table:
            tau0 = table["params"][:, 0, list(table["param_names"].asstr()).index("tau0")]
            assert list(table["sim_id"]) == list(np.repeat(ids, 10))
        np.testing.assert_allclose(np.sort(tau0), np.linspace(0.75, 1.25, 10 * len(ids)))


def test_the_stages_one_by_one_give_the_same_result(fresh, reference):
    for early in ("ics", "spectra", "train", "sample", "propose", "validate"):
        assert "Run `darkforest" in fresh(early, status=2).stderr
    assert "Next: darkforest -C" in fresh("design").stderr
    assert set(fresh.states().values()) == {"planned"}
    fresh("ics")
    assert "have no spectra yet" in fresh("train", status=2).stderr
    fresh("simulate", "sims/0000")
    assert fresh.states()[0] == "simulated"
    fresh("spectra")
    fresh("submit")
    assert "already under way" in fresh("submit").stdout
    fresh.wait_for(lambda status: all(s["state"] == "done" for s in status["simulations"]))
    assert fresh.outcomes("simulate") == {sim_id: ["done"] for sim_id in range(1, 7)}
    assert "Run `darkforest train`" in fresh("sample", status=2).stderr
    fresh("train")
    assert "Run `darkforest sample`" in fresh("propose", status=2).stderr
    fresh("sample")
    assert fresh("propose").stdout == fresh("propose").stdout
    assert [fresh.states()[sim_id] for sim_id in (7, 8)] == ["planned"] * 2
    fresh("submit", "--wait")
    assert not fresh.status()["stalled"]
    fresh("train")
    assert json.loads(fresh("sample", "--json").stdout)["axion"] == fresh.read(SUMMARY)
    assert same_result(fresh, reference)
    assert "max_rounds" in fresh("propose").stderr


def test_validate_and_predict_use_the_latest_round(finished):
    scores = json.loads(finished("validate", "--folds", "2", "--json").stdout)
    assert scores["simulations"] == 8
    points = finished.root / "points.csv"
    points.write_text("alpha,beta,gamma,tau0\n0.03,5.5,-2,1\n")
    predicted = json.loads(finished("predict", "--redshift", 4.24, points, "--json").stdout)
    assert np.shape(predicted["p1d"]) == (1, 4)


def kill_everything(driver):
    """As a power cut would: every process that the campaign's commands started, with no warning."""
    root = str(driver.root)
    for _ in range(3):
        for process in psutil.process_iter(["cmdline", "cwd"]):
            words = [*(process.info["cmdline"] or []), process.info["cwd"] or ""]
            if process.pid != os.getpid() and any(word.startswith(root) for word in words):
                subprocess.run(["kill", "-KILL", str(process.pid)], capture_output=True)


def test_run_continues_to_the_same_result_after_interrupts_and_kills(fresh, reference):
    moments = {
        "rounds/00/design.csv": "kill",
        "sims/0003/sim.json": "kill",
        "sims/0000/output/PART_000": "kill",
        "sims/0002/flux.h5": signal.SIGINT,
        "sims/0004/claim": signal.SIGKILL,
        "rounds/00/training.h5": "kill",
        "rounds/00/analyses/axion/sample.claim": signal.SIGTERM,
        "rounds/00/proposal.json": "kill",
    }
    for path, ending in moments.items():
        process = fresh.spawn("run")
        while not (fresh.root / path).exists():
            assert process.poll() is None, process.stdout.read()
            time.sleep(0.005)
        if ending == "kill":
            kill_everything(fresh)
        else:
            process.send_signal(ending)
        output = process.communicate()[0].decode()
        assert "Traceback" not in output
        if ending == signal.SIGINT:
            assert "same command continues" in output
            assert not {"running", "queued"} & set(fresh.states().values())
    fresh("run")
    assert same_result(fresh, reference)


def test_two_runs_at_once_do_nothing_twice(fresh, reference):
    processes = [fresh.spawn("run") for _ in range(2)]
    for process in processes:
        output = process.communicate()[0]
        assert process.returncode == 0, output
    assert fresh.outcomes("simulate") == {sim_id: ["done"] for sim_id in range(9)}
    assert same_result(fresh, reference)


def test_a_failed_simulation_stops_no_other_and_is_never_left_out_unnoticed(finished):
    sim = finished.root / "sims/0007"
    for name in ("flux.h5", "flux.json"):
        (sim / name).unlink()
        (finished.root / "sims/0008" / name).unlink()
    block = sim / "output/PART_001/0/Density/000000"
    block.write_bytes(block.read_bytes()[:100])
    message = finished("run", status=1).stderr
    assert "Simulation 7 failed" in message and "0/Density" in message and "exclude: [7]" in message
    assert [finished.states()[sim_id] for sim_id in (7, 8)] == ["failed", "done"]
    assert not finished.status()["finished"]

    excluded = finished.copy_to(finished.root.with_name("excluded"))
    excluded.configure(training={"exclude": [7]})
    assert "without simulations 7" in excluded("run").stdout
    lost = finished.copy_to(finished.root.with_name("lost")).configure(run={"max_lost": 1})
    lost("run")
    assert "0/Density" in lost.read(SUMMARY)["left_out"]["7"]
    lost("cancel")
    assert lost.status()["finished"]
    lost.configure(sampler={"effective_samples": 10**6, "max_steps": 1})
    assert "sampler.max_steps" in lost("run", status=1).stderr

    before = finished.read(SUMMARY)
    finished("run", "--retry")
    assert finished.states()[7] == "done" and finished.read(SUMMARY) == before


def test_a_later_run_with_other_settings_takes_over(fresh):
    earlier = fresh.spawn("run")
    fresh.wait_for(lambda status: any(each["state"] == "running" for each in status["simulations"]))
    fresh.configure(spectra={"sightlines": 150}, run={"max_rounds": 0})
    fresh("run")
    assert b"has taken over" in earlier.communicate()[0]
    assert len(fresh.states()) == 7
    assert fresh.read("sims/0000/flux.json")["settings"]["sightlines"] == 150


def test_a_job_that_sees_other_files_fails_once_and_says_so(fresh, monkeypatch):
    (fresh.root / "UV").write_text(embedded_background().text())
    monkeypatch.chdir(fresh.root)
    fresh.configure(simulation={"uv_table": "/proc/self/cwd/UV"})
    assert "As its job sees the files, simulation.uv_table" in fresh("run", status=1).stderr
    assert fresh.outcomes("simulate") == {sim_id: ["refused"] for sim_id in range(7)}


def test_a_batch_can_be_held_and_budgets_end_the_campaign(finished):
    finished.configure(run={"max_rounds": 5, "max_core_hours": finished.status()["core_hours"]})
    assert "would pass run.max_core_hours" in finished("run").stdout
    finished.configure(
        run={"max_core_hours": None, "max_simulations": 9, "hold_for_approval": True}
    )
    assert "waits for your approval" in finished("run").stdout
    assert len(finished.states()) == 9 and not finished.status()["finished"]
    assert "run.max_simulations = 9" in finished("run", "--approve").stdout
    assert len(finished.states()) == 10
    assert "No batch waits" in finished("run", "--approve", status=2).stderr


def test_loose_tolerances_give_the_verdict_of_convergence(finished):
    loose = {"rounds": 1, "limit_dex": 2, "marginals_sigma": 20, "exploration": 1e6}
    loose["edge_share"] = 1
    finished.configure(propose={"convergence": loose}, run={"max_rounds": 9})
    assert "Converged in round 1" in finished("run").stdout
    assert (finished.status()["converged"], finished.status()["finished"]) == (True, True)
    finished.configure(training={"exclude": [7, 8]}, run={"max_rounds": 1})
    assert "added no run" in finished("run").stdout


def test_an_unconverged_chain_stops_the_run_and_is_continued(finished, reference):
    finished.configure(sampler={"max_steps": 50})
    (finished.root / "rounds/01/analyses/axion/chain.h5").unlink()
    for command in ("sample", "run"):
        result = finished(command, status=1)
        assert "Raise sampler.max_steps" in result.stderr and " > " not in result.stdout
    assert finished.read(SUMMARY)["limit"] is None
    finished.configure(sampler={"max_steps": 100_000})
    finished("sample")
    limits = [each.read(SUMMARY)["limit"]["value"] for each in (finished, reference)]
    assert limits[0] == pytest.approx(limits[1], abs=0.1)


@pytest.mark.parametrize(("words", "banned"), [("--help", "pydantic"), ("status", "numpy")])
def test_light_commands_import_nothing_heavy(reference, words, banned):
    command = [sys.executable, "-X", "importtime", "-m", "darkforest.cli", "-C", reference.root]
    imports = subprocess.run([*command, words], capture_output=True, text=True, check=True).stderr
    assert "click" in imports and banned not in imports


def test_the_loop_with_mp_gadget(fresh, mp_gadget, quick_gadget, mpirun):
    simulation = {"engine": "mp-gadget", "particles": 16, "box_mpc_h": 2.0, "gadget": quick_gadget}
    fresh.configure(simulation=simulation, scheduler=mp_gadget, propose={"batches": [1]})
    fresh("design")
    fresh("ics")
    fresh("simulate", "sims/0000", "--ranks", 2, "--launcher", mpirun)
    assert "Running on 2 MPI Ranks" in (fresh.root / "sims/0000/gadget.log").read_text()
    assert "run with MP-Gadget 5" in fresh("run").stdout
    low, high = fresh.read(SUMMARY)["parameters"]["log10_mass"]["interval_95"]
    assert low < -21.2 < high
