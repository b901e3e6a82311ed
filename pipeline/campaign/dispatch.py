"""Moving a campaign on: queue what the plan allows, and account for jobs that vanished."""

import logging
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from typing import Literal

from ..scheduler.interface import Job, SubmitRefused
from ..simulation.logs import decisive_line, tail
from .campaign import Campaign
from .plan import ANALYSIS, PREPARATION, Plan
from .queueing import Item, Queue, as_job, ask_scheduler, by_scheduler, queue_of
from .records import (
    Goal,
    JobKind,
    JobRecord,
    Orders,
    Outcome,
    new_job_folder,
    read_jobs,
    read_orders,
)
from .survey import Survey, survey
from .tasks import prepare

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Standing:
    """A campaign at one moment, and the jobs that have just been `submitted` from there."""

    survey: Survey
    queue: Queue
    plan: Plan
    submitted: Sequence[JobRecord] = ()


def look(campaign: Campaign) -> Standing:
    entries = ask_scheduler(campaign, read_jobs(campaign.layout))
    state = survey(campaign)
    queue = queue_of(campaign, state, entries)
    return Standing(state, queue, queue.plan(campaign, state))


def advance(
    campaign: Campaign, goal: Goal, *, chained: bool, since: int, analysis: bool = True
) -> Standing | None:
    """Queue what can run towards the goal, for the request that began at job number `since`.

    If `chained`, a job that does this again is left waiting on the others. Without `analysis` the
    caller trains, samples and proposes. Returns None if the request has been cancelled.
    """
    suspects: Sequence[Item] = ()
    for last_look in (False, True):
        with campaign.dispatching():
            if since < read_orders(campaign.layout).cancelled:
                return None
            _close_lost(campaign, suspects)
            standing = look(campaign)
            if standing.plan.of(*PREPARATION) and (
                goal == "campaign" or not _is_new_batch(standing)
            ):
                prepare(campaign)
                standing = look(campaign)
            suspects = standing.queue.missing
            if last_look or not suspects:
                return _submit(
                    campaign, standing, goal if analysis else "simulations", chained=chained
                )
        if any(job.scheduler != "local" for job, _ in suspects):
            grace_s = campaign.config.scheduler.grace_s
            log.info("A job has left no record; waiting %g s for its files", grace_s)
            time.sleep(grace_s)
    raise AssertionError


def scripts(campaign: Campaign) -> list[str]:
    """What `advance` would submit for the simulations, in order."""
    standing = look(campaign)
    jobs = _with_dependencies(campaign, list(_due(campaign, standing, "simulations", None)))
    records = [record for record, _ in jobs]
    if wake := _wake(campaign, standing, records):
        jobs.append(wake)
    return [campaign.scheduler.script(job) for _, job in jobs]


def cancel(campaign: Campaign) -> int:
    """End the chain, then its jobs, even if the disk is full. Returns how many tasks stopped."""
    layout = campaign.layout
    with ExitStack() as held:
        try:
            held.enter_context(campaign.dispatching())
            number = next_number(campaign)
            Orders(since=number, cancelled=number, forgiven=read_orders(layout).forgiven).write(
                layout
            )
        except OSError:
            layout.orders.unlink(missing_ok=True)
        jobs = [job for job in read_jobs(layout) if job.open_items]
        entries = ask_scheduler(campaign, jobs)
        for job in jobs:
            with suppress(OSError):
                job.mark_cancelled()
        for scheduler, own in by_scheduler(campaign, jobs):
            scheduler.cancel(own)
    return sum(
        (job.name, item) in entries for job in jobs if job.kind != "wake" for item in job.items
    )


def next_number(campaign: Campaign) -> int:
    """Above that of every job and of every request so far."""
    numbers = [job.number for job in read_jobs(campaign.layout)]
    return max([read_orders(campaign.layout).since, *numbers]) + 1


def _is_new_batch(standing: Standing) -> bool:
    return any(0 < task.round == len(standing.survey.rounds) for task in standing.plan.tasks)


def _close_lost(campaign: Campaign, suspects: Sequence[Item]) -> None:
    """Record the end of those items that are still missing after the grace period."""
    if not suspects:
        return
    known = {(job.name, item) for job, item in suspects}
    lost = defaultdict[str, list[int]](list)
    standing = look(campaign)
    for record, item in standing.queue.missing:
        if (record.name, item) in known:
            lost[record.name].append(item)
    for record in (job for job in standing.survey.jobs if job.name in lost):
        ((scheduler, (job,)),) = by_scheduler(campaign, [record])
        fates = scheduler.fates(job, lost[record.name])
        # An item whose partner was lost never started.
        current = {each.name: each for each in read_jobs(campaign.layout)}[record.name]
        for item in set(lost[record.name]).intersection(current.open_items):
            fate, lines = fates.get(item), tail(job.log(item))
            cause = f"ended ({fate.cause})" if fate else "vanished"
            detail = f": {decisive_line(lines)}" if lines else ""
            message = f"its job {cause} without a result{detail} (see {job.log(item)})"
            record.close(item, Outcome("lost", message, fate.core_hours if fate else 0.0))


def _submit(campaign: Campaign, standing: Standing, goal: Goal, *, chained: bool) -> Standing:
    submitted: list[JobRecord] = []
    due = standing.plan.of("simulate", "spectra", *ANALYSIS * (goal == "campaign"))
    room = campaign.scheduler.room() if due else None
    if room is not None:
        # One place stays free for the job that tops the queue up.
        room = max(room - chained, 0 if standing.queue.work else 1)
    try:
        while room != 0 and not submitted:
            records = list(_due(campaign, standing, goal, room))
            try:
                for record, job in _with_dependencies(campaign, records):
                    _send(campaign, record, job)
                    submitted.append(record)
                break
            except SubmitRefused as error:
                room = sum(len(record.items) for record in records) // 2
                if not error.full or not (room or submitted or standing.queue.work):
                    raise
    finally:
        if chained and (wake := _wake(campaign, standing, submitted)):
            try:
                _send(campaign, *wake)
            except SubmitRefused as error:
                if not error.full:
                    raise
    return replace(standing, submitted=submitted)


def _due(
    campaign: Campaign, standing: Standing, goal: Goal, room: int | None
) -> Iterator[JobRecord]:
    """The jobs for the plan's tasks, as far as `room` items go. Nothing is written."""
    kind, number = campaign.config.scheduler.kind, next_number(campaign)
    left = len(standing.plan.tasks) * 2 if room is None else room

    def record(job: JobKind, items: Sequence[int], follows: str | None = None) -> JobRecord:
        nonlocal number, left
        number, left = number + 1, left - len(items)
        folder = new_job_folder(campaign.layout, job, number - 1)
        return JobRecord(folder, job, tuple(items), kind, follows)

    if goal == "campaign" and standing.plan.of(*ANALYSIS) and left:
        yield record("analyse", [0])
    stages: tuple[Literal["spectra", "simulate"], ...] = ("spectra", "simulate")
    for stage in stages:
        ids = [task.simulation for task in standing.plan.of(stage) if task.simulation is not None]
        most = campaign.scheduler.max_items() if ids else None
        while ids and left:
            # A local job measures its own spectra, which saves starting Python again.
            paired = stage == "simulate" and kind != "local" and left > 1
            count = min(len(ids), left // (1 + paired), most or len(ids))
            items, ids = ids[:count], ids[count:]
            yield (first := record(stage, items))
            if paired:
                yield record("spectra", items, first.name)


def _with_dependencies(
    campaign: Campaign, records: Sequence[JobRecord]
) -> list[tuple[JobRecord, Job]]:
    return [
        (record, as_job(campaign, record, [r for r in records if r.name == record.follows]))
        for record in records
    ]


def _wake(
    campaign: Campaign, standing: Standing, submitted: Sequence[JobRecord]
) -> tuple[JobRecord, Job] | None:
    """A job that runs once the others have ended, even if one of them dies before its last step.

    One that waits is enough: when it runs, it queues another for whatever is still under way.
    """
    waiting = [
        job for job, entry in standing.queue.live if job.kind == "wake" and not entry.running
    ]
    others = {job.name: job for job in [*(job for job, _ in standing.queue.work), *submitted]}
    kind = campaign.config.scheduler.kind
    if not (others or standing.queue.missing) or any(not job.cancelled for job in waiting):
        return None
    number = max([next_number(campaign), *(job.number + 1 for job in submitted)])
    record = JobRecord(new_job_folder(campaign.layout, "wake", number), "wake", (0,), kind)
    return record, as_job(campaign, record, [j for j in others.values() if j.scheduler == kind])


def _send(campaign: Campaign, record: JobRecord, job: Job) -> None:
    """The intent is recorded first, so that a kill at any point leaves no job unknown."""
    record.write(campaign.config)
    try:
        campaign.scheduler.submit(job)
    except SubmitRefused:
        shutil.rmtree(record.folder)
        raise
