"""What needs slurmdbd, which cannot be bound to loopback, is tested on its recorded answers.

captured.json holds what Slurm 22.05.8 printed to this backend's own commands, with scontrol cut to
the lines that are read. The account cosmo allowed 12 queued tasks and 45 minutes. The QOS short
allowed 4 queued tasks, 10 minutes, one node and 4 cores.
"""

import json
import subprocess
from pathlib import Path

import pytest

from darkforest.pipeline.scheduler.interface import SubmitRefused
from darkforest.pipeline.scheduler.settings import Resources
from darkforest.pipeline.scheduler.slurm import backend
from darkforest.pipeline.scheduler.slurm.states import explain

from .conftest import Bench

CAPTURED = json.loads(Path(__file__).with_name("captured.json").read_text())


class Replay(Bench):
    def __init__(self, folder):
        super().__init__("slurm", folder)
        self.configure(account="cosmo", cluster="testbed")
        self.answers = CAPTURED["site"] | CAPTURED["queued on a named cluster"]
        self.commands = []

    def play(self, scene):
        self.answers |= CAPTURED[scene]

    def run(self, command, **_):
        self.commands.append(command)
        answer = self.answers[f"sacctmgr {command[4]}" if command[0] == "sacctmgr" else command[0]]
        printed = answer["out"].encode(), answer["err"].encode()
        return subprocess.CompletedProcess(command, answer["status"], *printed)

    def submit_named(self, name, items):
        job = self.changed(self.job("", items), name=name)
        self.scheduler.submit(job)
        return job


@pytest.fixture
def replay(tmp_path, monkeypatch):
    replay = Replay(tmp_path)
    monkeypatch.setattr(subprocess, "run", replay.run)
    monkeypatch.setattr("shutil.which", lambda name: name)
    return replay


def test_trap_01_a_job_that_never_arrived_is_sent_again(replay, monkeypatch):
    def lose_the_first(command, **options):
        monkeypatch.setattr(subprocess, "run", replay.run)
        raise subprocess.TimeoutExpired(command, options["timeout"])

    monkeypatch.setattr(subprocess, "run", lose_the_first)
    monkeypatch.setattr(backend, "_PAUSES_S", (0, 0, 0))
    replay.play("five tasks queued")
    replay.submit("true")
    assert [command[0] for command in replay.commands] == ["squeue", "sbatch"]


def test_trap_02_accounting_is_down_or_late(replay):
    job = replay.submit_named("fates", tuple(range(10, 17)))
    replay.play("accounting down")
    assert replay.scheduler.fates(job, job.items) == {}
    replay.play("beyond the QOS")
    replay.scheduler.queue([job])
    assert replay.scheduler.fates(job, [11])[11].cause == "failed"


def test_trap_08_submit_limits(replay):
    replay.play("five tasks queued")
    assert replay.scheduler.room() == 7
    replay.configure(account="cosmo", qos="short")
    assert replay.scheduler.room() == 4
    replay.configure(account="cosmo", max_queued=3)
    assert replay.scheduler.room() == 0


@pytest.mark.parametrize(
    ("scene", "full"), [("account full", True), ("QOS full", True), ("unknown cluster", False)]
)
def test_trap_08_a_refusal_says_whether_the_queue_is_full(replay, scene, full):
    replay.play(scene)
    with pytest.raises(SubmitRefused) as refusal:
        replay.submit("true")
    assert refusal.value.full == full
    assert replay.scheduler.queue(replay.jobs) == []


def test_trap_09_the_cluster_follows_the_id_and_is_named_again_later(replay):
    job = replay.submit_named("fates", tuple(range(10, 17)))
    replay.configure(cluster="edited-since")
    replay.play("five tasks queued")
    replay.play("all tasks ended")
    assert len(replay.scheduler.queue([job])) == 5
    replay.scheduler.fates(job, job.items)
    assert all("--clusters=testbed" in command for command in replay.commands)
    assert "--jobs=1" in replay.commands[-1]


def test_trap_12_fates_come_from_the_state_of_the_whole_job(replay):
    job = replay.submit_named("fates", tuple(range(10, 17)))
    replay.play("one task still running")
    assert 13 not in replay.scheduler.fates(job, job.items)
    replay.play("all tasks ended")
    fates = replay.scheduler.fates(job, job.items)
    causes = {item: fate.cause for item, fate in fates.items()}
    assert causes == {10: "completed", 11: "failed", 12: "cancelled", 13: "timeout"}
    assert fates[13].core_hours == pytest.approx(2 * 84 / 3600)
    assert "--allocations" in replay.commands[-1]


def test_trap_12_an_unknown_state_counts_as_alive(replay):
    job = replay.submit_named("fates", tuple(range(10, 17)))
    answer = CAPTURED["beyond the QOS"]["squeue"]
    replay.answers["squeue"] = answer | {"out": answer["out"].replace("FAILED", "HIBERNATING")}
    assert replay.live(job) == {11: True, 13: True}


def test_trap_13_limits_of_the_qos_and_the_account(replay):
    job = replay.submit_named("wall", (0,))
    replay.play("beyond the QOS")
    (entry,) = replay.scheduler.queue([job])
    assert entry.stuck
    assert "time_min" in entry.reason
    assert replay.scheduler.problems(Resources(time_min=30, ranks=6, qos="short")) == [
        "time_min is 30, and the QOS short allows 10. Lower it.",
        "cores is 6, and the QOS short allows 4. Lower it.",
    ]
    assert "account cosmo allows 45" in replay.scheduler.problems(Resources(time_min=50))[0]
    replay.play("unknown account")
    assert "Invalid account" in replay.scheduler.problems(Resources(account="x"))[0]


@pytest.mark.parametrize(
    ("reason", "stuck"),
    [
        ("QOSMaxCpuPerJobLimit", True),
        ("AssocMaxNodePerJobLimit", True),
        ("QOSMaxCpuPerUserLimit", False),
        ("QOSMaxJobsPerUserLimit", False),
        ("AssocGrpCPUMinutesLimit", False),
        ("SomethingNew", False),
    ],
)
def test_only_limits_on_one_job_mean_never(reason, stuck):
    words, found = explain(reason)
    assert found == stuck
    assert reason in words
