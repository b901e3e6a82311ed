"""Turning the plan's tasks into jobs, and sending as many as the queue takes."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..scheduler.interface import Job, SubmitRefused
from .campaign import AnyCampaign
from .plan import ANALYSIS, SIMULATION, Stage
from .queueing import Standing, as_job, look
from .records import JobKind, JobRecord, new_job_folder, next_number


def scripts(campaign: AnyCampaign) -> list[str]:
    """What `submit` would send for the simulations, in order."""
    standing = look(campaign)
    jobs = _with_dependencies(campaign, list(_due(campaign, standing, SIMULATION, None)))
    records = [record for record, _ in jobs]
    if wake := _wake(campaign, standing, records):
        jobs.append(wake)
    return [campaign.scheduler.script(job) for _, job in jobs]


def submit(
    campaign: AnyCampaign, standing: Standing, stages: Sequence[Stage], *, chained: bool
) -> Standing:
    submitted: list[JobRecord] = []
    due = standing.plan.of(*stages)
    room = campaign.scheduler.room() if due else None
    if room is not None:
        # One place stays free for the job that tops the queue up.
        room = max(room - chained, 0 if standing.queue.work else 1)
    try:
        while room != 0 and not submitted:
            records = list(_due(campaign, standing, stages, room))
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
    campaign: AnyCampaign, standing: Standing, stages: Sequence[Stage], room: int | None
) -> Iterator[JobRecord]:
    """The jobs for the plan's tasks, as far as `room` items go. Nothing is written."""
    site, measuring = campaign.config.scheduler, campaign.config.measurement
    kind, number, tasks = site.kind, next_number(campaign.layout), standing.plan.of(*stages)
    left = len(tasks) * 2 + site.search_jobs if room is None else room

    def record(job: JobKind, items: Sequence[int], follows: str | None = None) -> JobRecord:
        nonlocal number, left
        number, left = number + 1, left - len(items)
        folder = new_job_folder(campaign.layout, job, number - 1)
        return JobRecord(folder, job, tuple(items), kind, follows)

    if left and any(task.stage == "search" for task in tasks):
        yield record(
            "search", range(min(site.search_jobs, campaign.scheduler.max_items() or left, left))
        )
    if left and any(task.stage in ANALYSIS for task in tasks):
        yield record("analyse", [0])
    for stage in ("measure", "simulate"):
        ids = [t.simulation for t in tasks if t.stage == stage and t.simulation is not None]
        most = campaign.scheduler.max_items() if ids else None
        while ids and left:
            # A local job measures its own run, which saves starting Python again.
            paired = stage == "simulate" and kind != "local" and left > 1
            count = min(len(ids), left // (1 + paired), most or len(ids))
            items, ids = ids[:count], ids[count:]
            yield (first := record("simulate" if stage == "simulate" else measuring, items))
            if paired:
                yield record(measuring, items, first.name)


def _with_dependencies(
    campaign: AnyCampaign, records: Sequence[JobRecord]
) -> list[tuple[JobRecord, Job]]:
    return [
        (record, as_job(campaign, record, [r for r in records if r.name == record.follows]))
        for record in records
    ]


def _wake(
    campaign: AnyCampaign, standing: Standing, submitted: Sequence[JobRecord]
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
    number = max([next_number(campaign.layout), *(job.number + 1 for job in submitted)])
    record = JobRecord(new_job_folder(campaign.layout, "wake", number), "wake", (0,), kind)
    return record, as_job(campaign, record, [j for j in others.values() if j.scheduler == kind])


def _send(campaign: AnyCampaign, record: JobRecord, job: Job) -> None:
    """The intent is recorded first, so that a kill at any point leaves no job unknown."""
    record.write(campaign.config)
    try:
        campaign.scheduler.submit(job)
    except SubmitRefused:
        shutil.rmtree(record.folder)
        raise
