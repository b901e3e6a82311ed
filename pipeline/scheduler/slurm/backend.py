"""Submitting, finding and cancelling job arrays. A job is found by its name, never by its id."""

import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from ...common.errors import InputError
from ...common.files import read_json, write_json, write_text
from ..interface import SCRIPT, Entry, Fate, Job, SchedulerDown, SubmitRefused
from ..settings import Resources, SchedulerSettings
from .client import Reply, call, cluster_option
from .script import identity, render
from .site import Site
from .states import Task, accounted_fates, explain, list_tasks

_RECORD = "slurm.json"
_PAUSES_S = (1, 4, 16)
_SBATCH_TIMEOUT_S = 60
_CANCEL_PATIENCE_S = 10
_JOB_ID = re.compile(r"^(?:Submitted batch job )?(\d+)(?:;\S+| on cluster \S+)?$", re.MULTILINE)
_FULL = re.compile(r"Submit\w*Limit|MaxSubmit|temporarily unable|temporarily unavailable")
_SILENCE = re.compile(r"timed out|Unable to contact|Zero Bytes|[Cc]onnect|Communication|standby")


class SlurmScheduler:
    def __init__(self, settings: SchedulerSettings) -> None:
        self.settings = settings
        self._site = Site(settings)
        self._seen: dict[tuple[Path, int], Fate] = {}

    def script(self, job: Job) -> str:
        return render(job, self.settings)

    def submit(self, job: Job) -> None:
        if (record := _record(job)) and (record["id"] or self._is_known(job)):
            return
        options = [*identity(job, self.settings), *self._dependency(job), *self._site.cluster]
        record = {
            "folder": str(job.folder.resolve()),
            "user": os.getuid(),
            "cluster": self.settings.cluster,
            "id": None,
        }
        try:
            write_text(job.folder / SCRIPT, self.script(job))
            options.append(f"--output={_link_logs(job)}")
            write_json(job.folder / _RECORD, record)
        except OSError as error:
            raise SubmitRefused(f"Cannot write the job in {job.folder}: {error}.") from None
        job_id = self._send(job, options)
        with suppress(OSError):  # The job is queued, and its id only speeds up sacct.
            write_json(job.folder / _RECORD, record | {"id": job_id})

    def _send(self, job: Job, options: list[str]) -> str | None:
        """Run sbatch until the job is known to be queued; return its id, if sbatch gave it."""
        command = ("sbatch", "--parsable", *options, SCRIPT)
        for attempt, pause_s in enumerate(_PAUSES_S):
            reply = call(*command, folder=job.folder, timeout_s=_SBATCH_TIMEOUT_S)
            if reply.status == 0:
                return next(reversed(_JOB_ID.findall(reply.out)), None)
            if attempt == 0 and not _in_doubt(reply):
                _refuse(job, reply)
            time.sleep(pause_s)
            if self._is_known(job):
                return None
            if attempt == 0 and _FULL.search(reply.err):  # At MaxJobCount, sbatch keeps trying.
                _refuse(job, reply)
        raise SchedulerDown(f"Slurm did not confirm {job.name}: {reply.complaint}. Try again.")

    def queue(self, jobs: Sequence[Job]) -> list[Entry]:
        entries: dict[tuple[str, int], Entry] = {}
        for job, item, task in self._tasks(jobs):
            if task.fate:
                self._seen[job.folder, item] = task.fate
            elif task.state != "PENDING":
                entries[job.name, item] = Entry(job.name, item, True, "")
            else:
                reason, stuck = explain(task.reason)
                entries.setdefault((job.name, item), Entry(job.name, item, False, reason, stuck))
        return list(entries.values())

    def cancel(self, jobs: Sequence[Job]) -> None:
        began, pause_s = time.monotonic(), 0.1
        while time.monotonic() - began < _CANCEL_PATIENCE_S:
            live = {int(task.array_id): job for job, _, task in self._tasks(jobs) if not task.fate}
            if not live:
                return
            for array_id in sorted(live, reverse=True):  # Or a job's end would start its follower.
                cluster = cluster_option((_record(live[array_id]) or {}).get("cluster"))
                reply = call("scancel", "--quiet", *cluster, str(array_id))
                if reply.status != 0:
                    raise SchedulerDown(f"Cannot cancel job {array_id}: {reply.complaint}.")
            time.sleep(pause_s)
            pause_s *= 2

    def fates(self, job: Job, items: Sequence[int]) -> dict[int, Fate]:
        """From the last `queue`, since sacct can be late; then from accounting."""
        known = {i: self._seen[job.folder, i] for i in items if (job.folder, i) in self._seen}
        if len(known) == len(items) or not (record := _record(job)):
            return known
        which = f"--jobs={record['id']}" if record["id"] else "--starttime=now-7days"
        options = (f"--name={job.name}", f"--user={record['user']}", which)
        with suppress(SchedulerDown):
            accounted = accounted_fates(*options, *cluster_option(record["cluster"]))
            known = {job.items[index]: fate for index, fate in accounted.items()} | known
        return {item: known[item] for item in items if item in known}

    def room(self) -> int | None:
        return self._site.room()

    def max_items(self) -> int:
        return self._site.max_items()

    def job_alive(self, job_id: str) -> bool:
        """A requeued task keeps Slurm's id, so ours ends with the count of restarts."""
        if not re.fullmatch(r"\d+\.\d+", job_id):
            return True
        slurm_id = job_id.partition(".")[0]
        try:
            tasks = list_tasks(f"--jobs={slurm_id}", *self._site.cluster)
        except SchedulerDown:
            return True
        # A requeued task counts its restart while the old processes are still being ended.
        return any(
            task.job_id == job_id or task.state == "COMPLETING"
            for task in tasks
            if task.job_id.partition(".")[0] == slurm_id and not task.fate
        )

    def problems(self, resources: Resources) -> list[str]:
        found = self._site.problems(resources)
        try:
            self.script(Job("trial", ("true",), (0,), Path(), resources))
        except InputError as error:
            found.append(str(error))
        return found

    def _tasks(self, jobs: Sequence[Job]) -> list[tuple[Job, int, Task]]:
        """What the controller remembers of these jobs, from one query to each cluster."""
        records = {job.name: (job, record) for job in jobs if (record := _record(job))}
        found = []
        for cluster in {record["cluster"] for _, record in records.values()}:
            users = ",".join({str(record["user"]) for _, record in records.values()})
            for task in list_tasks(f"--user={users}", *cluster_option(cluster)):
                if task.name in records and task.index is not None:
                    job = records[task.name][0]
                    found.append((job, job.items[task.index], task))
        return found

    def _is_known(self, job: Job) -> bool:
        """Whether the job reached Slurm, even if it has since run and been forgotten."""
        return bool(self._tasks([job])) or any(job.log(item).exists() for item in job.items)

    def _dependency(self, job: Job) -> list[str]:
        """A job that Slurm has forgotten has ended, so there is no need to wait for it."""
        tasks = [task for _, _, task in self._tasks(job.after) if job.paired or not task.fate]
        ids = ":".join(sorted({task.array_id for task in tasks}))
        kind = "aftercorr" if job.paired else "afterany"
        return [f"--dependency={kind}:{ids}", "--kill-on-invalid-dep=yes"] if ids else []


def _record(job: Job) -> dict[str, Any] | None:
    """What was noted before sbatch ran; None if it never ran, or ran in another folder."""
    record = read_json(job.folder / _RECORD)
    return record if record and record["folder"] == str(job.folder.resolve()) else None


def _link_logs(job: Job) -> str:
    """Lead Slurm's own messages, which it files by array index, into each item's log."""
    folder = str(job.folder.resolve())
    if "\\" in folder:  # A backslash turns off Slurm's patterns. The script still logs the rest.
        return os.devnull
    for index, item in enumerate(job.items):
        with suppress(FileExistsError):
            (job.folder / f".index-{index}").symlink_to(job.log(item).name)
    return f"{folder.replace('%', '%%')}/.index-%a"


def _in_doubt(reply: Reply) -> bool:
    """Only an answer is a refusal. After a silence, the job may be queued all the same."""
    return reply.status is None or reply.status < 0 or bool(_SILENCE.search(reply.err))


def _refuse(job: Job, reply: Reply) -> NoReturn:
    (job.folder / _RECORD).unlink()
    full = bool(_FULL.search(reply.err))
    cure = "Wait for queued jobs to end." if full else "Change the scheduler's settings."
    raise SubmitRefused(f"Slurm refused {job.name}: {reply.complaint}. {cure}", full=full)
