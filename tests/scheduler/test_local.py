import json
import os
import signal
import subprocess
import sys

import psutil
import pytest

from darkforest.pipeline.common.processes import is_alive, pid_of, process_id
from darkforest.pipeline.scheduler.interface import CORE_BUDGET, SchedulerDown, SubmitRefused
from darkforest.pipeline.scheduler.ledger import read_ledger
from darkforest.pipeline.scheduler.local import core_budget

TRACED = "echo + $OMP_NUM_THREADS {0}$0 >>../trace; sleep 0.15; echo - $OMP_NUM_THREADS >>../trace"


def kill(identity):
    os.kill(pid_of(identity), signal.SIGKILL)
    while is_alive(identity):
        pass


def rewrite_ledger(job, **changes):
    path = job.folder / "local.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_jobs_share_the_cores_in_order(local):
    first = local.submit(TRACED.format("a"), (0, 1, 2))
    wide = local.submit(TRACED.format("b"), threads=2)
    last = local.submit(TRACED.format("c"), (0, 1))
    local.finish(first, wide, last)
    used, most, order = 0, 0, ""
    for sign, cores, *name in map(str.split, (local.folder / "trace").read_text().splitlines()):
        used += int(sign + cores)
        most = max(most, used)
        order += name[0][0] if name else ""
    assert (most, order) == (2, "aaabcc")


def test_a_later_job_takes_the_cores_that_an_earlier_one_leaves(local):
    slow = local.submit("sleep 100")
    local.finish(local.submit("true"))
    assert local.live(slow) == {0: True}


def test_a_job_submitted_by_an_item_has_the_whole_budget(local, monkeypatch):
    monkeypatch.delenv(CORE_BUDGET)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    inner = local.job("")
    code = f"""
from pathlib import Path
from darkforest.pipeline.scheduler import choose, interface, settings
wide = settings.Resources(threads={core_budget()})
job = interface.Job({inner.name!r}, ("echo",), (0,), Path({str(inner.folder)!r}), wide)
choose.make_scheduler(settings.SchedulerSettings()).submit(job)
"""
    outer = local.changed(local.job(""), command=(sys.executable, "-c", code))
    local.scheduler.submit(outer)
    local.finish(outer, inner)
    assert local.output(outer) == []
    assert local.first_line(inner) == "0"


def test_what_an_item_leaves_behind_is_ended(local):
    job = local.submit("set -m; sleep 100 & echo $!; until [ -e go ]; do sleep 0.02; done")
    straggler = process_id(int(local.first_line(job)))
    (job.folder / "go").touch()
    local.finish(job)
    assert not is_alive(straggler)


def test_cancel_kills_what_ignores_sigterm(local, monkeypatch):
    monkeypatch.setattr("darkforest.pipeline.scheduler.sessions._PATIENCE_S", 0.5)
    job = local.submit("trap '' TERM; echo $DARKFOREST_JOB_ID; sleep 100")
    job_id = local.first_line(job)
    local.scheduler.cancel([job])
    assert not local.scheduler.job_alive(job_id)


def test_a_killed_item_fails_and_the_rest_go_on(local):
    job = local.submit("echo $DARKFOREST_JOB_ID; [ $0 = 1 ] || sleep 100", (0, 1), threads=2)
    kill(local.first_line(job))
    local.finish(job)
    fates = local.scheduler.fates(job, job.items)
    assert (fates[0].cause, fates[1].cause) == ("failed", "completed")


def test_an_item_outlives_its_runner_and_keeps_its_cores(local):
    job = local.submit("sleep 100 & echo $DARKFOREST_JOB_ID; wait", (0, 1), threads=2)
    task = local.first_line(job)
    kill(read_ledger(job.folder).runner)
    later = local.submit("echo ran")
    assert local.live(job) == {0: True}
    kill(task)
    assert local.live(job) == {0: True}, "its child still runs"
    assert local.live(later) == {0: False}
    local.scheduler.cancel([job])
    assert local.live(job) == {}
    assert local.first_line(later) == "ran"


def test_neither_a_reused_pid_nor_a_zombie_is_the_job(local):
    job = local.submit("true")
    local.finish(job)
    with subprocess.Popen(["sleep", "100"], start_new_session=True) as stranger:
        real = process_id(stranger.pid)
        earlier = f"{real.rpartition(':')[0]}:0.01"
        rewrite_ledger(job, runner=earlier, running={"0": earlier}, waiting=["1"])
        assert local.live(job) == {}
        local.scheduler.cancel([job])
        rewrite_ledger(job, runner=real, running={"0": real})
        assert local.live(job) == {0: True, 1: False}
        stranger.kill()
        local.until(lambda: psutil.Process(stranger.pid).status() == psutil.STATUS_ZOMBIE)
        assert local.live(job) == {}


def test_a_job_on_another_host_may_be_alive(local):
    job = local.submit("true")
    local.finish(job)
    rewrite_ledger(job, runner="login2:1:1.00")
    assert local.live(job) == {}
    rewrite_ledger(job, waiting=["0"])
    with pytest.raises(SchedulerDown, match="login2"):
        local.live(job)
    local.jobs.remove(job)
    assert local.first_line(local.submit("echo ran")) == "ran"


def test_a_job_that_can_never_fit_or_be_written_is_refused(local):
    with pytest.raises(SubmitRefused, match="need 4 cores, and this process has 2"):
        local.submit("true", ranks=2, threads=2)
    (local.folder / ".local-queue").touch()
    job = local.job("true")
    with pytest.raises(SubmitRefused, match="Cannot start"):
        local.scheduler.submit(job)
    local.finish(job)
    assert not job.log(0).exists()
