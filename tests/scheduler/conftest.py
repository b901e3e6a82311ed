import time
import uuid
from dataclasses import replace

import pytest

from darkforest.pipeline.scheduler.choose import make_scheduler
from darkforest.pipeline.scheduler.interface import CORE_BUDGET, Job
from darkforest.pipeline.scheduler.settings import Resources, SchedulerSettings


class Bench:
    """A scheduler, and jobs for it that run shell lines with the item as $0."""

    def __init__(self, kind, folder):
        self.kind = kind
        self.folder = folder
        self.jobs = []
        self.configure()

    def configure(self, **settings):
        self.scheduler = make_scheduler(SchedulerSettings(kind=self.kind, **settings))

    def job(self, shell, items=(0,), *, after=(), paired=False, **resources):
        name = f"test-{uuid.uuid4().hex[:8]}"
        command = ("bash", "-c", shell)
        job = Job(name, command, items, self.folder / name, Resources(**resources), after, paired)
        self.jobs.append(job)
        return job

    def submit(self, *arguments, **options):
        job = self.job(*arguments, **options)
        self.scheduler.submit(job)
        return job

    def changed(self, job, **changes):
        self.jobs.append(replace(job, **changes))
        return self.jobs[-1]

    def live(self, *jobs):
        return {entry.item: entry.running for entry in self.scheduler.queue(jobs)}

    def finish(self, *jobs):
        self.until(lambda: not self.scheduler.queue(jobs))

    def output(self, job, item=0):
        return job.log(item).read_text().splitlines() if job.log(item).exists() else []

    def first_line(self, job, item=0):
        return self.until(lambda: self.output(job, item))[0]

    @staticmethod
    def until(condition, timeout_s=60):
        deadline = time.monotonic() + timeout_s
        while not (value := condition()):
            assert time.monotonic() < deadline, "waited in vain"
            time.sleep(0.05)
        return value


def _bench(kind, folder):
    bench = Bench(kind, folder)
    yield bench
    bench.scheduler.cancel(bench.jobs)


@pytest.fixture
def local(tmp_path, monkeypatch):
    monkeypatch.setenv(CORE_BUDGET, "2")
    yield from _bench("local", tmp_path)


@pytest.fixture
def remote(tmp_path, slurm):
    yield from _bench("slurm", tmp_path)


@pytest.fixture(params=["local", "remote"])
def bench(request):
    return request.getfixturevalue(request.param)
