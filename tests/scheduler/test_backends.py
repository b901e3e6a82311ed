"""What both schedulers promise."""

import shutil
import subprocess
import sys

import psutil
import pytest

from darkforest.pipeline.scheduler.interface import Job
from darkforest.pipeline.scheduler.settings import Resources

AWKWARD = """a b'c"d$HOME `id` %j;#é*"""
UNTIL_GO = "until [ -e ../go ]; do sleep 0.05; done"


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_each_item_runs_once_with_its_own_log_and_fate(bench):
    job = bench.job('echo "out $0"; echo err >&2; [ "$0" != 7 ]', (5000, 7, 0))
    bench.scheduler.submit(job)
    bench.scheduler.submit(job)
    bench.finish(job)
    bench.scheduler.submit(job)
    assert bench.live(job) == {}
    for item in job.items:
        assert bench.output(job, item) == [f"out {item}", "err"]
    fates = bench.scheduler.fates(job, (5000, 7))
    assert {item: fate.cause for item, fate in fates.items()} == {5000: "completed", 7: "failed"}
    assert (job.folder / "job.sh").read_text() == bench.scheduler.script(job)


def test_paths_and_arguments_stay_text(bench):
    jobs = []
    for text in (AWKWARD, "back\\slash\nnewline"):
        command = ("bash", "-c", 'printf "%s\n" "$0" "$PWD" >seen', text)
        jobs.append(bench.changed(bench.job(""), command=command, folder=bench.folder / text))
        bench.scheduler.submit(jobs[-1])
    bench.finish(*jobs)
    for job in jobs:
        assert (job.folder / "seen").read_text() == f"{job.command[-1]}\n{job.folder}\n"


def test_modules_then_setup_then_threads(bench, monkeypatch):
    monkeypatch.setenv("BASH_FUNC_module%%", '() { echo "module $*"; }')
    bench.configure(modules=["gsl/2.7"], setup=["export SITE=$((6 * 7)) OMP_NUM_THREADS=64"])
    job = bench.submit("echo $SITE $OMP_NUM_THREADS $NUMBA_NUM_THREADS", threads=2)
    bench.configure(setup=["ls /no-such-environment"])
    broken = bench.submit("touch ran")
    bench.finish(job, broken)
    assert bench.output(job) == ["module load gsl/2.7", "42 2 2"]
    assert "no-such-environment" in bench.output(broken)[0]
    assert not (broken.folder / "ran").exists()


def test_a_job_waits_for_earlier_ones_however_they_end(bench):
    first = bench.submit(f"echo started; {UNTIL_GO}; touch ../ended; exit 1")
    second = bench.submit("ls ../ended", after=(first,))
    bench.first_line(first)
    running, waiting = sorted(bench.scheduler.queue([first, second]), key=lambda e: not e.running)
    assert (running.job, running.running) == (first.name, True)
    assert (waiting.job, waiting.running, waiting.stuck) == (second.name, False, False)
    assert "waiting" in waiting.reason
    (bench.folder / "go").touch()
    bench.finish(second)
    assert bench.output(second) == ["../ended"]


def test_paired_items_follow_their_partners(bench):
    first = bench.submit("case $0 in 4) exit 1;; 9) sleep 100;; esac", (4, 2, 9))
    second = bench.submit("echo ran", first.items, after=(first,), paired=True)
    bench.until(lambda: bench.live(second) == {9: False})
    assert bench.live(first) == {9: True}
    assert [bench.output(second, item) for item in second.items] == [[], ["ran"], []]


def test_cancel_stops_only_the_named_jobs_and_all_their_processes(bench):
    other = bench.submit("echo started; sleep 100")
    bench.configure(max_running=1)
    tidy = "trap 'sleep 0.2; echo tidied; exit' TERM"
    job = bench.submit(f"{tidy}; sleep 100 & echo $!; {UNTIL_GO}", (0, 1))
    follower = bench.submit("echo ran", after=(job,))
    grandchild = int(bench.first_line(job))
    bench.first_line(other)
    assert bench.live(job) == {0: True, 1: False}
    bench.scheduler.cancel([job, follower])
    assert bench.live(job, follower) == {}
    assert bench.live(other) == {0: True}
    assert is_gone(grandchild)
    assert "tidied" in bench.output(job)
    assert bench.output(job, 1) == bench.output(follower) == []
    assert bench.scheduler.fates(job, [0])[0].cause == "cancelled"


def test_a_copy_of_the_folder_is_not_the_job(bench):
    job = bench.submit("echo $DARKFOREST_JOB_ID; sleep 100")
    job_id = bench.first_line(job)
    copy = bench.changed(job, folder=bench.folder / "copy" / job.name)
    shutil.copytree(job.folder, copy.folder, symlinks=True)
    assert bench.live(copy) == {}
    bench.scheduler.cancel([copy])
    bench.jobs.remove(copy)
    assert bench.live(job) == {0: True}
    assert bench.scheduler.job_alive(job_id)
    bench.scheduler.cancel([job])
    assert not bench.scheduler.job_alive(job_id)


def test_a_job_that_cannot_be_seen_from_here_counts_as_alive(bench):
    assert bench.scheduler.job_alive("another-host:12:3.45")


def test_a_job_never_submitted_is_nowhere(bench):
    job = bench.job("true")
    assert bench.live(job) == {}
    assert bench.scheduler.fates(job, job.items) == {}


def test_problems(bench):
    assert bench.scheduler.problems(Resources(ranks=2)) == []
    assert len(bench.scheduler.problems(Resources(threads=64))) == 1


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="shellcheck is not installed")
def test_scripts_pass_shellcheck(bench):
    bench.configure(modules=["gsl/2.7"], setup=["ulimit -s unlimited"])
    first = bench.changed(bench.job(""), command=("run", AWKWARD), folder=bench.folder / AWKWARD)
    for job in (first, bench.job("true", after=(first,), paired=True, time_min=90)):
        script = bench.scheduler.script(job)
        checked = subprocess.run(["shellcheck", "-"], input=script, text=True, capture_output=True)
        assert checked.returncode == 0, checked.stdout


@pytest.mark.parametrize(
    "changes",
    [{"name": "a b"}, {"items": ()}, {"items": (1, 1)}, {"items": (-1,)}, {"paired": True}],
)
def test_a_malformed_job_is_refused(changes, tmp_path):
    sound = {"name": "a", "command": ("true",), "items": (1,), "folder": tmp_path}
    with pytest.raises(ValueError, match=r"name|items"):
        Job(**sound | changes, resources=Resources())


def test_nothing_heavy_is_imported():
    code = "import sys, darkforest.pipeline.scheduler.choose; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "jinja2"} & set(imported)
