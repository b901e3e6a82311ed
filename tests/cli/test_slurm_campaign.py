"""Campaigns through a real Slurm, and what clusters do to them."""

import json
import os
import re
import shutil
import time

import pytest

from darkforest.pipeline.common.processes import pid_of

SUMMARY = "rounds/01/analyses/axion/summary.json"
TOKEN = re.compile(r"\d{4}-(simulate|spectra|wake)-[0-9a-f]{10}")


@pytest.fixture
def queued(slurm, fresh):
    """The tiny campaign on Slurm, two tasks of an array at a time."""
    yield fresh.configure(scheduler={"kind": "slurm", "max_running": 2})
    slurm.cancel_all()


@pytest.fixture
def small(queued):
    """Four runs and the mock."""
    return queued.configure(design={"runs": 4, "extra_runs": []})


def all_done(status):
    return all(each["state"] == "done" for each in status["simulations"])


def in_queue(slurm, columns="%j"):
    return slurm.run("squeue", "--noheader", "--array", f"--format={columns}").split()


def test_a_campaign_runs_two_rounds_unattended(queued, reference, slurm):
    started = queued("run")
    assert "Queued df-0002-simulate" in started.stdout and not queued.status()["finished"]
    # Jobs keep the settings that they were given, whatever becomes of the file.
    path = queued.root / "campaign.yaml"
    settings = path.read_text()
    path.write_text("simulation: [half an edit")
    deadline = time.monotonic() + 400
    while in_queue(slurm):
        assert time.monotonic() < deadline
        time.sleep(1)
    path.write_text(settings)
    status = queued.status()
    assert status["finished"] and all_done(status) and status["core_hours"] > 0
    assert queued.read(SUMMARY)["parameters"] == reference.read(SUMMARY)["parameters"]
    for kind in ("simulate", "spectra"):
        assert queued.outcomes(kind) == {sim_id: ["done"] for sim_id in range(9)}
    assert queued.outcomes("analyse") == {0: ["done", "done"]}


def test_dry_run_shows_the_scripts_that_submit_sends(small, slurm):
    small.configure(scheduler={"simulate": {"time_min": 7}})
    small("design")
    shown = small("submit", "--dry-run").stdout.split("#!/bin/bash")[1:]
    assert not in_queue(slurm) and not list(small.root.glob("jobs/0*"))
    small("submit")
    sent = [path.read_text() for path in sorted(small.root.glob("jobs/0*/*.sh"))]
    assert [TOKEN.sub("", f"#!/bin/bash{text}").strip() for text in shown] == [
        TOKEN.sub("", text).strip() for text in sent
    ]
    assert "--array=0-4%2" in sent[0] and "--time=7" in sent[0]


def test_two_submits_at_once_and_a_restart_of_the_controller(small, slurm):
    small("design")
    for process in [small.spawn("submit") for _ in range(2)]:
        output = process.communicate()[0]
        assert process.returncode == 0, output
    slurm.stop_controller()
    try:
        status = small.status()
    finally:
        slurm.start_controller()
    assert status["scheduler_down"] and not status["stalled"]
    assert {each["state"] for each in status["simulations"]} <= {"unknown", "done"}
    small.wait_for(all_done)
    assert small.outcomes("simulate") == {sim_id: ["done"] for sim_id in range(5)}


@pytest.mark.parametrize("reached_slurm", [False, True])
def test_a_kill_in_the_middle_of_submitting(small, slurm, tmp_path, reached_slurm):
    real = f'{shutil.which("sbatch")} "$@"'
    checking = f'case "$*" in *--test-only*) exec {real};; esac'
    sbatch = tmp_path / "sbatch"
    sbatch.write_text(f"#!/bin/sh\n{checking}\n{real * reached_slurm}\nkill -KILL $PPID\n")
    sbatch.chmod(0o755)
    small("design")
    process = small.spawn("submit", env=os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"})
    process.communicate()
    assert process.returncode == -9
    assert small.status()["stalled"] != reached_slurm
    small("submit", "--wait")
    lost = [] if reached_slurm else ["lost"]
    assert small.outcomes("simulate") == {sim_id: [*lost, "done"] for sim_id in range(5)}
    assert all_done(small.status())


def test_the_chain_outlives_jobs_killed_while_they_write(small, slurm):
    """Traps 3 and 7: nothing but the campaign's own records knows of these jobs' ends."""
    small.configure(run={"max_rounds": 0})
    small("run")
    for sign, claim in {
        "sims/0001/output/PART_000": "sims/0001/claim",
        "rounds/00/analyses/axion/sample.claim": "rounds/00/analyses/axion/sample.claim",
    }.items():
        deadline = time.monotonic() + 200
        while not (small.root / sign).exists():
            assert time.monotonic() < deadline
            time.sleep(0.002)
        (owner,) = (small.root / claim).iterdir()
        os.kill(pid_of(json.loads(owner.read_text())["process"]), 9)
    small.wait_for(lambda status: status["finished"])
    assert small.outcomes("simulate")[1] == ["lost", "done"]
    assert small.outcomes("analyse")[0] == ["lost", "done"]
    assert small.status()["simulations"][1]["attempts"] == 2


def test_trap_15_late_files_are_waited_for(small, slurm, monkeypatch):
    small("design")
    small("submit", "--wait")
    (record,) = small.root.glob("jobs/*-spectra-*/2.exit.json")
    late = [record, small.root / "sims/0002/flux.json"]
    for path in late:
        path.rename(f"{path}.late")
    assert small.states()[2] == "unknown"
    small.configure(scheduler={"grace_s": 77})
    sleep = time.sleep

    def arrive(seconds):
        for path in late * (seconds == 77):
            os.rename(f"{path}.late", path)  # noqa: PTH104
        sleep(min(seconds, 0.1))

    monkeypatch.setattr(time, "sleep", arrive)
    assert "No simulation is left" in small("submit").stdout
    assert small.outcomes("spectra")[2] == ["done"]


def test_a_job_that_cannot_start_is_retried_and_then_shown_with_its_cause(small, slurm):
    small.configure(scheduler={"setup": ["no-such-module-system"]}, run={"attempts": 2})
    small("run")
    assert "command not found" in small.wait_for(lambda status: status["stalled"])["reason"]
    assert "command not found" in small.status()["simulations"][0]["note"]
    assert "no-such-module-system: command not found" in small("submit", "--wait", status=1).stderr
    assert small.outcomes("simulate") == {sim_id: ["lost"] * 3 for sim_id in range(5)}
    assert "command not found" in small("status").stdout


def test_cancel_ends_the_chain_and_a_copy_never_touches_the_original(small, slurm, tmp_path):
    small.configure(scheduler={"sbatch_options": ["--begin=now+1hour"]})
    small("run")
    waiting = small.status()["simulations"][0]
    assert waiting["state"] == "queued" and "simulate: " in waiting["note"]
    jobs = sorted(in_queue(slurm, "%i"))
    stranger = slurm.run("sbatch", "--parsable", "--hold", "--output=/dev/null", "--wrap=true")
    copy = small.copy_to(tmp_path / "copy")
    assert "queued" not in copy.states().values()
    copy("cancel")
    assert sorted(in_queue(slurm, "%i")) == sorted([*jobs, stranger.strip()])

    (small.root / "campaign.yaml").rename(small.root / "saved.yaml")
    small("cancel")
    (small.root / "saved.yaml").rename(small.root / "campaign.yaml")
    assert in_queue(slurm, "%i") == [stranger.strip()]
    assert set(small.states().values()) == {"ready"} and not small.status()["stalled"]


def test_a_short_queue_is_topped_up_and_an_idle_campaign_can_move(small, slurm, tmp_path):
    small.configure(scheduler={"max_queued": 3})
    small("design")
    small("submit")
    lengths = []
    small.wait_for(lambda status: lengths.append(len(in_queue(slurm))) or all_done(status))
    assert max(lengths) <= 4
    while in_queue(slurm):
        time.sleep(0.3)
    small.root = small.root.rename(tmp_path / "moved")
    small.configure(run={"max_rounds": 0})
    assert "log10_mass" in small("run", "--wait").stdout
    assert small.outcomes("simulate") == {sim_id: ["done"] for sim_id in range(5)}


def test_spectra_are_shared_between_ranks(small, slurm, mpirun, reference):
    pytest.importorskip("mpi4py")
    small.configure(scheduler={"spectra": {"ranks": 2}, "launcher": mpirun, "max_running": 1})
    small("design")
    small("submit", "--wait")
    ours, serial = small.read("sims/0004/flux.json"), reference.read("sims/0006/flux.json")
    assert ours["T0_K"] == pytest.approx(serial["T0_K"], rel=1e-9)


def test_doctor_finds_what_slurm_would_refuse(small):
    assert "No problems found" in small("doctor").stdout
    small.configure(scheduler={"analyse": {"partition": "nope"}, "simulate": {"time_min": 999}})
    found = small("doctor", status=1).stdout
    assert "scheduler.analyse: " in found and "nope" in found and "scheduler.simulate: " in found
    assert "nope" in small("run", status=2).stderr


def test_mp_gadget_crosses_a_wall_time_limit_on_two_ranks(small, slurm, mp_gadget, mpirun):
    """At its default accuracy a 2 x 16^3 run outlasts the shortest limit that Slurm allows."""
    resources = {"simulate": {"ranks": 2, "time_min": 1}, "launcher": mpirun}
    simulation = {"engine": "mp-gadget", "particles": 16, "box_mpc_h": 1.0}
    small.configure(simulation=simulation, scheduler=mp_gadget | resources)
    small("design")
    small.configure(training={"exclude": [0, 1, 2, 3]})
    small("submit")
    seen = small.wait_for(lambda status: status["simulations"][4]["z"])["simulations"][4]
    assert seen["state"] == "running" and 4 < seen["z"] <= 99
    small.wait_for(lambda status: status["simulations"][4]["state"] == "done", timeout_s=900)
    *pauses, last = small.outcomes("simulate")[4]
    assert set(pauses) == {"paused"} and last == "done"
    assert len(list(small.root.glob("sims/0004/output/PART_*"))) == 2
    assert "Running on 2 MPI Ranks" in (small.root / "sims/0004/gadget.log").read_text()
