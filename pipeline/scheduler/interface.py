"""What every scheduler offers, and what a running task can ask about itself."""

import os
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from ..common.errors import DarkforestError

if TYPE_CHECKING:
    from .settings import Resources

SCRIPT = "job.sh"
JOB_ID = "DARKFOREST_JOB_ID"
CORE_BUDGET = "DARKFOREST_CORES"
DEADLINE = "DARKFOREST_DEADLINE"
THREAD_VARIABLES = tuple(
    f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA")
)


@dataclass(frozen=True)
class Job:
    """A command to run once for each item, as `[*command, str(item)]`, inside `folder`.

    `name` is a unique token. `folder` is the job's own, and takes each item's log. The job starts
    once those in `after` have ended, however they ended. If it is `paired`, each item waits only
    for the same item of the one job in `after`, and is dropped if that fails.

    Once submitted, a job is known by its name, items and folder. A copy of the folder is not it.
    """

    name: str
    command: tuple[str, ...]
    items: tuple[int, ...]
    folder: Path
    resources: "Resources"
    after: tuple["Job", ...] = ()
    paired: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9-]+", self.name):
            raise ValueError(f"The job name {self.name!r} is not letters, digits and hyphens.")
        if not self.items or min(self.items) < 0 or len(set(self.items)) < len(self.items):
            raise ValueError(f"{self.name} needs distinct items from 0 up, not {self.items}.")
        if self.paired and [earlier.items for earlier in self.after] != [self.items]:
            raise ValueError(f"{self.name} is paired, so must follow one job with the same items.")

    def log(self, item: int) -> Path:
        return self.folder / f"{item}.log"


@dataclass(frozen=True)
class Entry:
    """An item in the queue. `reason` says why it waits, and `stuck` that it will never start."""

    job: str
    item: int
    running: bool
    reason: str
    stuck: bool = False


Cause = Literal[
    "completed", "failed", "timeout", "out of memory", "cancelled", "node failure", "preempted"
]


@dataclass(frozen=True)
class Fate:
    """Why an item left the queue, and what it had used."""

    cause: Cause
    core_hours: float


class SchedulerDown(DarkforestError):
    """The query failed. That says nothing about any job."""


class SubmitRefused(DarkforestError):
    """The job is certainly not queued. If `full`, a submit limit was the cause."""

    def __init__(self, message: str, *, full: bool = False) -> None:
        super().__init__(message)
        self.full = full


class Scheduler(Protocol):
    def script(self, job: Job) -> str:
        """Exactly what `submit` would run."""

    def submit(self, job: Job) -> None:
        """Queue the job at most once. Raises SubmitRefused, or SchedulerDown if in doubt."""

    def queue(self, jobs: Sequence[Job]) -> list[Entry]:
        """The items of these jobs that wait or run. Raises SchedulerDown."""

    def cancel(self, jobs: Sequence[Job]) -> None:
        """Stop these jobs, and wait briefly for them to go. Raises SchedulerDown."""

    def fates(self, job: Job, items: Sequence[int]) -> dict[int, Fate]:
        """How these items ended, for those of which it is known."""

    def room(self) -> int | None:
        """How many more items can be queued now; None if there is no limit."""

    def max_items(self) -> int | None:
        """The most items that one job may have; None if there is no limit."""

    def job_alive(self, job_id: str) -> bool:
        """False only if the task that had this `current_job_id()` is known to have ended."""

    def problems(self, resources: "Resources") -> list[str]:
        """Whatever would keep such a job from running, each with its cure."""


def current_job_id() -> str | None:
    """The id of the task that this process belongs to, if a scheduler started it."""
    return os.environ.get(JOB_ID)


def seconds_left() -> float | None:
    """The time until this task is killed, if it has a limit.

    The batch script sets the deadline by the clock of the host on which it runs the command.
    """
    deadline = os.environ.get(DEADLINE)
    return max(0.0, float(deadline) - time.time()) if deadline else None
