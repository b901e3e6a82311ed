"""Jobs as detached processes that share the cores of this machine."""

import json
import os
import shlex
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from ..common.cores import available_cores
from ..common.files import write_text
from ..common.processes import age_s, is_alive, is_here, pid_of, process_id
from . import runner
from .interface import (
    CORE_BUDGET,
    DEADLINE,
    JOB_ID,
    SCRIPT,
    THREAD_VARIABLES,
    Entry,
    Fate,
    Job,
    SubmitRefused,
)
from .ledger import Ledger, join_line, live_ledger, read_ledger
from .sessions import end_sessions, session_is_alive
from .settings import Resources, SchedulerSettings


def core_budget() -> int:
    """The cores that local jobs share, even when asked from inside one of them."""
    return int(os.environ.get(CORE_BUDGET) or available_cores())


class LocalScheduler:
    """Jobs whose folders share a parent start in the order submitted. There is no time limit."""

    def __init__(self, settings: SchedulerSettings) -> None:
        self.settings = settings

    def script(self, job: Job) -> str:
        lines = [
            "#!/bin/bash",
            f"# Runs once for each of: {' '.join(map(str, job.items))}",
            "set -e",
            "item=$1",
            *(f"module load {module}" for module in self.settings.modules),
            *self.settings.setup,
            *(f"export {name}={job.resources.threads}" for name in THREAD_VARIABLES),
            "# shellcheck disable=SC2016  # A dollar sign in a path is text.",
            f'exec {shlex.join(job.command)} "$item"',
        ]
        return "\n".join(lines) + "\n"

    def submit(self, job: Job) -> None:
        if read_ledger(job.folder):
            return
        if problems := self.problems(job.resources):
            raise SubmitRefused(problems[0])
        try:
            self._start_runner(job)
        except OSError as error:
            raise SubmitRefused(f"Cannot start the job in {job.folder}: {error}.") from None

    def _start_runner(self, job: Job) -> None:
        folder = job.folder.resolve()
        write_text(folder / SCRIPT, self.script(job))
        inherited = {k: v for k, v in os.environ.items() if k not in (JOB_ID, DEADLINE)}
        with (folder / "runner.log").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", runner.__name__],
                cwd=folder,
                env={**inherited, CORE_BUDGET: str(core_budget())},
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            Ledger(
                folder=str(folder),
                runner=process_id(process.pid),
                budget=core_budget(),
                cores=job.resources.cores,
                max_running=self.settings.max_running or len(job.items),
                after=[str(earlier.folder.resolve()) for earlier in job.after],
                paired=job.paired,
                waiting=[str(item) for item in job.items],
            ).write()
            runner.release(process, json.dumps([str(other) for other in join_line(folder)]))
        except BaseException:
            process.kill()
            raise
        finally:
            threading.Thread(target=process.wait, daemon=True).start()

    def queue(self, jobs: Sequence[Job]) -> list[Entry]:
        entries = []
        for job in jobs:
            if ledger := live_ledger(job.folder):
                reason = "waiting for an earlier job" if ledger.after else "waiting for free cores"
                entries += [Entry(job.name, int(item), True, "") for item in ledger.running]
                entries += [Entry(job.name, int(item), False, reason) for item in ledger.waiting]
        return entries

    def cancel(self, jobs: Sequence[Job]) -> None:
        live = {entry.job for entry in self.queue(jobs)}
        folders = [job.folder for job in jobs if job.name in live]
        runners = [ledger.runner for ledger in map(read_ledger, folders) if ledger]
        for identity in filter(is_alive, runners[::-1]):
            with suppress(ProcessLookupError):
                os.kill(pid_of(identity), signal.SIGKILL)
        while any(map(is_alive, runners)):
            time.sleep(0.005)
        ledgers = [ledger for ledger in map(read_ledger, folders) if ledger]
        spent = {task: age_s(task) for ledger in ledgers for task in ledger.running.values()}
        end_sessions(spent)
        for ledger in ledgers:
            ledger.ended |= dict.fromkeys(ledger.waiting, ("cancelled", 0.0))
            ledger.waiting = []
            for item, task in list(ledger.running.items()):
                ledger.ended[item] = "cancelled", spent[task]
                if not session_is_alive(task):
                    del ledger.running[item]
            with suppress(OSError):  # A full disk costs only the fates.
                ledger.write()

    def fates(self, job: Job, items: Sequence[int]) -> dict[int, Fate]:
        ledger = read_ledger(job.folder)
        if ledger is None:
            return {}
        return {
            int(item): Fate(cause, seconds * ledger.cores / 3600)
            for item, (cause, seconds) in ledger.ended.items()
            if int(item) in items
        }

    def room(self) -> None:
        return None

    def max_items(self) -> None:
        return None

    def job_alive(self, job_id: str) -> bool:
        return not is_here(job_id) or session_is_alive(job_id)

    def problems(self, resources: Resources) -> list[str]:
        found = []
        if resources.nodes > 1:
            found.append(
                f"The local scheduler has one node, not {resources.nodes}. "
                "Set nodes to 1, or use Slurm."
            )
        if resources.cores > core_budget():
            found.append(
                f"{resources.ranks} ranks x {resources.threads} threads need {resources.cores} "
                f"cores, and this process has {core_budget()}. Lower ranks or threads, or raise "
                "OMP_NUM_THREADS if that is the limit."
            )
        return found
