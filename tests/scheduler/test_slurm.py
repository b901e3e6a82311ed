"""The Slurm backend against a real Slurm. The numbered traps are things that clusters do."""

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from dataclasses import replace

import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.scheduler.interface import SchedulerDown, SubmitRefused
from darkforest.pipeline.scheduler.settings import Resources

from ..slurm_cluster import cluster_in_use
from .conftest import Bench

HELD = {"sbatch_options": ["--hold"]}
WARNED = """
import signal, sys
from darkforest.pipeline.scheduler.interface import seconds_left
def stop(*_):
    print(seconds_left())
    sys.exit(0)
signal.signal(signal.SIGUSR1, stop)
print(seconds_left(), flush=True)
signal.pause()
"""


@pytest.fixture(scope="module", autouse=True)
def one_minute_job(slurm, tmp_path_factory):
    """Slurm has no shorter limit, so this runs beside the other tests and is examined last."""
    bench = Bench("slurm", tmp_path_factory.mktemp("limit"))
    job = replace(bench.job("", time_min=1), command=(sys.executable, "-c", WARNED))
    bench.scheduler.submit(job)
    yield bench, job
    bench.scheduler.cancel([job])


@pytest.fixture
def fragile(remote):
    """A second cluster, which a test may stall, stop or wipe."""
    with cluster_in_use(message_timeout_s=2) as cluster:
        yield cluster
    remote.jobs.clear()


def array_id(job):
    return json.loads((job.folder / "slurm.json").read_text())["id"]


def copies(cluster, job):
    return len(cluster.run("squeue", "-h", "-tall", f"--name={job.name}").splitlines())


def test_trap_01_sbatch_times_out_and_the_job_is_queued_all_the_same(remote, fragile):
    job = remote.job("echo ran")
    controller = fragile.daemons["slurmctld"]
    controller.send_signal(signal.SIGSTOP)
    threading.Timer(3, controller.send_signal, [signal.SIGCONT]).start()
    remote.scheduler.submit(job)
    assert array_id(job) is None, "sbatch did answer"
    remote.scheduler.submit(job)
    remote.finish(job)
    assert copies(fragile, job) == 1
    assert remote.output(job) == ["ran"]


def test_trap_01_a_job_queued_twice_runs_once(remote, slurm):
    job = remote.submit("echo ran")
    slurm.run("sbatch", "--output=/dev/null", job.folder / "job.sh")
    remote.finish(job)
    assert copies(slurm, job) == 2
    assert remote.output(job) == ["ran"]


def test_trap_02_a_failed_query_says_nothing_and_accounting_may_be_off(remote, fragile):
    job = remote.submit("echo $DARKFOREST_JOB_ID; sleep 100")
    job_id = remote.first_line(job)
    assert remote.scheduler.fates(job, job.items) == {}
    fragile.stop_controller()
    with pytest.raises(SchedulerDown, match="not answering"):
        remote.scheduler.queue([job])
    assert remote.scheduler.job_alive(job_id)
    assert "not answering" in remote.scheduler.problems(Resources())[0]
    fragile.start_controller()
    assert remote.live(job) == {0: True}


@pytest.fixture
def forgotten(remote, fragile):
    job = remote.submit("echo $DARKFOREST_JOB_ID; exit 1")
    remote.finish(job)
    fragile.stop_controller()
    fragile.start_controller(forget_jobs=True)
    assert copies(fragile, job) == 0
    remote.configure()
    return job


def test_trap_03_a_forgotten_job_has_ended(remote, forgotten):
    assert remote.live(forgotten) == {}
    assert not remote.scheduler.job_alive(remote.first_line(forgotten))
    assert remote.scheduler.fates(forgotten, forgotten.items) == {}


def test_trap_04_a_forgotten_failure_does_not_hold_back_its_follower(remote, forgotten):
    follower = remote.submit("echo ran", after=(forgotten,), paired=True)
    assert remote.first_line(follower) == "ran"


def test_trap_05_one_failed_task_blocks_nothing(remote):
    first = remote.submit("exit $0", (0, 1))
    paired = remote.submit("echo ran", first.items, after=(first,), paired=True)
    last = remote.submit("echo ran", after=(first, paired))
    remote.finish(first, paired, last)
    assert [remote.output(paired, 0), remote.output(paired, 1)] == [["ran"], []]
    assert remote.output(last) == ["ran"]


def test_trap_06_compressed_array_ids(remote, slurm):
    remote.configure(max_running=2, **HELD)
    job = remote.submit("true", tuple(range(3000, 2000, -10)))
    slurm.run("scancel", *(f"{array_id(job)}_{index}" for index in range(1, 100, 3)))
    assert "[" in slurm.run("squeue", "-h", f"--name={job.name}", "--format=%i")
    assert set(remote.live(job)) == set(job.items) - set(job.items[1::3])


def test_trap_07_a_task_cancelled_in_a_pending_range_vanishes(remote, slurm):
    remote.configure(**HELD)
    job = remote.submit("true", (10, 20, 30))
    slurm.run("scancel", f"{array_id(job)}_1")
    assert remote.live(job) == {10: False, 30: False}
    assert remote.scheduler.fates(job, [20]) == {}


def test_trap_08_throttled_tasks_count_and_arrays_have_a_largest_size(remote, fragile):
    assert remote.scheduler.room() is None
    remote.configure(max_running=1, max_queued=120, **HELD)
    most = remote.scheduler.max_items()
    remote.submit("true", tuple(range(most)))
    assert (most, remote.scheduler.room()) == (101, 19)
    with pytest.raises(SubmitRefused, match="Invalid job array") as refusal:
        remote.submit("true", tuple(range(most + 1)))
    assert not refusal.value.full


def test_trap_09_banners(remote, slurm, monkeypatch):
    for name in ("sbatch", "squeue"):
        wrapper = remote.folder / name
        banner = "echo '|  Maintenance on 12 May  |'; echo '2400 hours left'"
        wrapper.write_text(f'#!/bin/sh\n{banner}\n{shutil.which(name)} "$@" && {banner}\n')
        wrapper.chmod(0o755)
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(remote.folder), prepend=os.pathsep)
        remote.configure(**HELD)
        job = remote.submit("true")
        assert remote.live(job) == {0: False}
    assert array_id(job) == slurm.run("squeue", "-h", f"--name={job.name}", "-o%F").strip()


def test_trap_10_nothing_leaks_from_a_parent_job_or_a_profile(remote, monkeypatch):
    inner = remote.job("echo $SLURM_NTASKS ${SLURM_MEM_PER_CPU-no} ${DARKFOREST_DEADLINE:+own}")
    code = f"""
from pathlib import Path
from darkforest.pipeline.scheduler import choose, interface, settings
small = settings.Resources(memory_mb=20)
job = interface.Job({inner.name!r}, {inner.command}, (0,), Path({str(inner.folder)!r}), small)
choose.make_scheduler(settings.SchedulerSettings(kind="slurm")).submit(job)
"""
    monkeypatch.setenv("SBATCH_PARTITION", "elsewhere")
    monkeypatch.setenv("SBATCH_EXPORT", "NONE")
    monkeypatch.setenv("SQUEUE_PARTITION", "elsewhere")
    remote.configure(sbatch_options=["--mem-per-cpu=10"])
    outer = remote.changed(remote.job("", ranks=2), command=(sys.executable, "-c", code))
    remote.scheduler.submit(outer)
    assert remote.live(outer)
    remote.finish(outer)
    assert remote.output(outer) == []
    assert remote.first_line(inner) == "1 no own"


def test_trap_11_srun_gets_the_threads_on_every_node(remote):
    report = "echo $SLURMD_NODENAME $OMP_NUM_THREADS $(scontrol show step $SLURM_JOB_ID.0)"
    job = remote.submit(f"srun --exact bash -c '{report}'", nodes=2, ranks=2, threads=3)
    remote.finish(job)
    lines = sorted(map(str.split, remote.output(job)))
    assert [words[:2] for words in lines] == [["n1", "3"], ["n2", "3"]]
    assert "CPUs=6" in lines[0]


@pytest.mark.skipif(not shutil.which("mpicc"), reason="MPI's compiler is not installed")
@pytest.mark.parametrize("launcher", ["mpirun --bind-to none", "srun --mpi=pmix"])
def test_the_command_can_launch_mpi_across_nodes(remote, launcher, monkeypatch):
    source = """#include <mpi.h>
    #include <stdio.h>
    int main(void) {
        int size;
        MPI_Init(0, 0);
        MPI_Comm_size(MPI_COMM_WORLD, &size);
        printf("ranks %d\\n", size);
        return MPI_Finalize();
    }"""
    program = remote.folder / "ranks"
    subprocess.run(["mpicc", "-xc", "-", "-o", program], input=source, text=True, check=True)
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT", "1")
    monkeypatch.setenv("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1")
    monkeypatch.setenv("OMPI_MCA_btl", "self,tcp")
    monkeypatch.setenv("OMPI_MCA_btl_tcp_if_include", "lo")
    monkeypatch.setenv("OMPI_MCA_oob_tcp_if_include", "lo")
    monkeypatch.setenv("OMPI_MCA_orte_tmpdir_base", str(remote.folder))
    job = remote.submit(f"{launcher} ../ranks", nodes=2, ranks=2)
    remote.finish(job)
    assert remote.output(job).count("ranks 2") == 2, remote.output(job)


def test_trap_13_a_job_beyond_the_limits_is_accepted_and_flagged(remote):
    job = remote.submit("true", time_min=61)
    (entry,) = remote.until(lambda: [e for e in remote.scheduler.queue([job]) if e.stuck])
    assert entry.reason.startswith("will never start")
    assert "time" in entry.reason


@pytest.mark.parametrize(
    ("resources", "words"),
    [
        ({"time_min": 61}, "time_min is 61, and the partition debug allows 60"),
        ({"partition": "gpu"}, "no partition gpu. Set partition to one of debug"),
        ({"nodes": 3, "ranks": 3}, "configuration is not available"),
        ({"nodes": 2}, "1 ranks cannot fill 2 nodes"),
        ({"memory_mb": 4001}, "--mem=4001M"),
        ({"constraint": "knl"}, "Invalid feature"),
    ],
)
def test_trap_13_such_requests_are_found_beforehand(remote, resources, words):
    (problem,) = remote.scheduler.problems(Resources(**resources))
    assert words in problem


def test_trap_14_a_signal_reaches_the_command_and_its_status_is_the_jobs(remote, slurm):
    job = remote.submit("trap 'kill $!; sleep 0.2; exit 75' USR1; sleep 100 & echo ready; wait")
    remote.first_line(job)
    slurm.run("scancel", "--batch", "--signal=USR1", array_id(job))
    remote.finish(job)
    assert "ExitCode=75:0" in slurm.run("scontrol", "show", "job", array_id(job))


def test_trap_14_a_requeue_keeps_the_log_and_is_another_task(remote, slurm):
    job = remote.submit("echo $DARKFOREST_JOB_ID; sleep 100")
    before = remote.first_line(job)
    slurm.run("scontrol", "requeue", array_id(job))
    remote.until(lambda: remote.live(job) == {0: False})
    assert not remote.scheduler.job_alive(before)
    assert remote.output(job)[0] == before
    assert any("DUE TO JOB REQUEUE" in line for line in remote.output(job))


def test_trap_15_many_jobs_take_one_query_and_a_failed_one_is_repeated(remote, monkeypatch):
    remote.configure(**HELD)
    jobs = [remote.submit("true", (item,)) for item in range(4)]
    calls, wrapper = remote.folder / "calls", remote.folder / "squeue"
    wrapper.write_text(
        f'#!/bin/sh\necho >>"{calls}"\n[ "$(wc -l <"{calls}")" -gt 1 ] || exit 1\n'
        f'exec {shutil.which("squeue")} "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", str(remote.folder), prepend=os.pathsep)
    assert set(remote.live(*jobs)) == {0, 1, 2, 3}
    assert calls.read_text().count("\n") == 2


def test_options_reach_slurm_as_text_and_a_stage_overrides_the_site(remote, slurm):
    comment = "run #2 of $USER `id` %j"
    remote.configure(account="site", sbatch_options=["--hold", f"--comment={comment}"])
    job = remote.submit("true", account="stage", memory_mb=30, time_min=7)
    shown = slurm.run("squeue", "-h", f"--name={job.name}", "--format=%k|%a|%m|%l")
    assert shown == f"{comment}|stage|30M|7:00\n"


def test_a_site_can_override_the_template(remote):
    remote.configure(templates=remote.folder)
    with pytest.raises(InputError, match="holds no job"):
        remote.scheduler.script(remote.job("true"))
    template = remote.folder / "job.sh.j2"
    template.write_text("{{ no_such_thing }}")
    assert "no_such_thing" in remote.scheduler.problems(Resources())[0]
    template.write_text(
        '{% extends "packaged/job.sh.j2" %}\n'
        "{% block environment %}\nexport SITE={{ resources.threads * 2 }}\n{% endblock %}\n"
    )
    assert remote.first_line(remote.submit("echo $SITE")) == "2"


def test_missing_commands_are_named(remote, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("PATH", str(remote.folder))
        assert "PATH has no sbatch" in remote.scheduler.problems(Resources())[0]
        with pytest.raises(SchedulerDown, match="Cannot run sbatch"):
            remote.submit("true")


def test_the_command_is_warned_a_quarter_before_a_short_limit(one_minute_job):
    bench, job = one_minute_job
    bench.finish(job)
    at_start, at_warning = map(float, bench.output(job))
    assert 45 < at_start <= 60
    assert 10 < at_warning <= 17
