"""The campaign's own record of its jobs, which the scheduler soon forgets.

A job's record is written before it is submitted, and each of its items writes how it ended.
"""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

from ..common.files import listing, read_json, write_json
from ..common.provenance import FORMAT_VERSION, require_known_format
from ..simulation.logs import decisive_line, tail
from .config import config_of
from .layout import Layout
from .settings import BaseConfig

#: The first three have one item for each simulation. `wake` only moves the campaign on.
JobKind = Literal["simulate", "spectra", "voids", "search", "analyse", "wake"]
Goal = Literal["simulations", "campaign"]
Result = Literal["done", "paused", "skipped", "failed", "refused", "interrupted", "lost"]


@dataclass(frozen=True)
class Outcome:
    """`refused` is a fault in the settings or files. `subject` is the key of the simulation."""

    result: Result
    message: str = ""
    core_hours: float = 0.0
    subject: str | None = None


@dataclass(frozen=True)
class JobRecord:
    """`follows` names the job whose items this one's are paired with."""

    folder: Path
    kind: JobKind
    items: tuple[int, ...]
    scheduler: str
    follows: str | None = None
    cancelled: bool = False
    outcomes: Mapping[int, Outcome] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return f"df-{self.folder.name}"

    @property
    def number(self) -> int:
        return int(self.folder.name.partition("-")[0])

    @property
    def analyses(self) -> bool:
        return self.kind in ("search", "analyse")

    @property
    def measures(self) -> bool:
        return self.kind in ("spectra", "voids")

    @property
    def per_simulation(self) -> bool:
        return self.kind == "simulate" or self.measures

    @property
    def open_items(self) -> list[int]:
        return [item for item in self.items if item not in self.outcomes]

    def write(self, config: BaseConfig) -> None:
        """With the settings frozen, so that an edit cannot change a job that waits."""
        write_json(self.folder / "settings.json", config.model_dump(mode="json"))
        content = {name: getattr(self, name) for name in ("kind", "items", "scheduler", "follows")}
        write_json(self.folder / "job.json", {"format_version": FORMAT_VERSION, **content})

    def frozen_config(self) -> BaseConfig:
        return config_of(read_json(self.folder / "settings.json") or {})

    def close(self, item: int, outcome: Outcome) -> None:
        write_json(self.folder / f"{item}.exit.json", asdict(outcome))

    def last_words(self, item: int) -> str:
        """The decisive line of an item's log, if it has any, to end a message with."""
        log = self.folder / f"{item}.log"
        return f": {decisive_line(lines)} (see {log})" if (lines := tail(log)) else ""

    def mark_cancelled(self) -> None:
        (self.folder / "cancelled").touch()


def new_job_folder(layout: Layout, kind: JobKind, number: int) -> Path:
    return layout.jobs / f"{number:04d}-{kind}-{uuid.uuid4().hex[:10]}"


def read_job(folder: Path) -> JobRecord | None:
    names = listing(folder)
    if (content := read_json(folder / "job.json")) is None:
        return None
    require_known_format(content, folder)
    outcomes = {
        int(name.partition(".")[0]): Outcome(**outcome)
        for name in names
        if name.endswith(".exit.json") and (outcome := read_json(folder / name))
    }
    kind, items, scheduler = content["kind"], tuple(content["items"]), content["scheduler"]
    return JobRecord(
        folder, kind, items, scheduler, content["follows"], "cancelled" in names, outcomes
    )


def read_jobs(layout: Layout) -> list[JobRecord]:
    """In order of submission. An item whose partner did not finish has been dropped."""
    found = filter(None, map(read_job, layout.jobs.glob("[0-9]*")))
    jobs = {job.name: job for job in sorted(found, key=lambda job: job.number)}
    for name, job in jobs.items():
        if job.follows in jobs:
            ended = jobs[job.follows].outcomes.items()
            dropped = {item: Outcome("skipped") for item, each in ended if each.result != "done"}
            jobs[name] = replace(job, outcomes={**dropped, **job.outcomes})
    return list(jobs.values())


@dataclass(frozen=True)
class Orders:
    """What the user last asked for, and under which frozen `settings`.

    If `chained`, each job queues what comes next. Jobs from number `since` belong to this request,
    and a request from before number `cancelled` is void. `forgiven` gives, for each simulation that
    the user retried, the first job whose failures count.
    """

    goal: Goal | None = None
    chained: bool = False
    settings: Mapping[str, object] | None = None
    since: int = 0
    cancelled: int = 0
    forgiven: Mapping[str, int] = field(default_factory=dict)

    @property
    def in_force(self) -> bool:
        return self.goal is not None and self.since > self.cancelled

    def allow(self, config: BaseConfig, since: int) -> bool:
        """Whether a request is neither cancelled nor replaced by one with other settings."""
        return since > self.cancelled and self.settings == config.model_dump(mode="json")

    def write(self, layout: Layout) -> None:
        write_json(layout.orders, asdict(self))


def read_orders(layout: Layout) -> Orders:
    return Orders(**(read_json(layout.orders) or {}))


def next_number(layout: Layout) -> int:
    """Above that of every job, request and cancellation so far."""
    numbers = [int(path.name.partition("-")[0]) for path in layout.jobs.glob("[0-9]*")]
    orders = read_orders(layout)
    return max(orders.since, orders.cancelled, *numbers) + 1


@dataclass(frozen=True)
class History:
    """What the jobs of one simulation, or the analysis jobs, have come to."""

    attempts: int = 0
    core_hours: float = 0.0
    #: Why it has been given up, if it has.
    failure: str | None = None
    open: bool = False


def history(
    entries: Sequence[tuple[JobRecord, int]], orders: Orders, *, subject: str | None, allowed: int
) -> History:
    """A simulation's own failures count until it is retried; anything else, until the next request.

    Neither a kill nor a missing program says anything against the simulation.
    """
    attempts, core_hours, failures, failure, is_open = 0, 0.0, 0, None, False
    for job, item in entries:
        if (outcome := job.outcomes.get(item)) is None:
            is_open |= not job.cancelled
            continue
        attempts += not job.measures and outcome.result != "skipped"
        core_hours += outcome.core_hours
        lasting = outcome.result == "failed" and job.per_simulation
        first = orders.forgiven.get(str(item), 0) if lasting else orders.since
        if outcome.result in ("done", "paused"):
            failures = 0
        elif job.number >= first and not job.cancelled and outcome.result != "skipped":
            relevant = outcome.subject in (None, subject)
            failures += relevant * (allowed if outcome.result == "refused" else 1)
            failure = outcome.message if relevant else failure
    return History(attempts, core_hours, failure if failures >= allowed else None, is_open)
