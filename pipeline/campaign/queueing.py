"""The campaign's jobs as the scheduler sees them."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..common.claims import holder
from ..scheduler.choose import make_scheduler
from ..scheduler.interface import Entry, Job, Scheduler
from ..scheduler.settings import Resources
from .campaign import AnyCampaign
from .plan import Plan, plan
from .records import JobRecord, read_jobs
from .survey import Survey, survey

Item = tuple[JobRecord, int]

_WAKE_MINUTES = 20


@dataclass(frozen=True)
class Queue:
    """`live` items wait or run. `missing` ones have left the queue with no record of their end.

    `claimed` holds simulations that some process is working on, through a job or by hand.
    """

    live: Sequence[tuple[JobRecord, Entry]]
    missing: Sequence[Item]
    claimed: frozenset[int]

    @property
    def work(self) -> list[tuple[JobRecord, Entry]]:
        return [(job, entry) for job, entry in self.live if job.kind != "wake"]

    def plan(self, campaign: AnyCampaign, state: Survey) -> Plan:
        """A missing item still counts as under way: its files may only be late."""
        items = [*((job, entry.item) for job, entry in self.live), *self.missing]
        busy = {item for job, item in items if job.per_simulation}
        analysing = any(job.analyses for job, _ in items)
        return plan(campaign, state, busy=busy | self.claimed, analysing=analysing)


@dataclass(frozen=True)
class Standing:
    """A campaign at one moment, and the jobs that have just been `submitted` from there."""

    survey: Survey
    queue: Queue
    plan: Plan
    submitted: Sequence[JobRecord] = ()


def look(campaign: AnyCampaign) -> Standing:
    entries = ask_scheduler(campaign, read_jobs(campaign.layout))
    state = survey(campaign)
    queue = queue_of(campaign, state, entries)
    return Standing(state, queue, queue.plan(campaign, state))


def ask_scheduler(campaign: AnyCampaign, jobs: Sequence[JobRecord]) -> dict[tuple[str, int], Entry]:
    """One query for all open jobs. Make it before the survey, or a job that ends seems lost."""
    entries: dict[tuple[str, int], Entry] = {}
    for scheduler, own in by_scheduler(campaign, [job for job in jobs if job.open_items]):
        entries |= {(each.job, each.item): each for each in scheduler.queue(own)}
    return entries


def queue_of(
    campaign: AnyCampaign, state: Survey, entries: Mapping[tuple[str, int], Entry]
) -> Queue:
    items = [(job, item) for job in state.jobs for item in job.open_items]
    live = [(job, entries[job.name, item]) for job, item in items if (job.name, item) in entries]
    missing = [
        (job, item)
        for job, item in items
        if (job.name, item) not in entries and not job.cancelled and job.kind != "wake"
    ]
    queued = {entry.item for job, entry in live if job.per_simulation}
    claimed = frozenset(
        each.id
        for each in state.simulations
        if each.claimed
        and each.id not in queued
        and holder(each.paths.claim, job_alive=campaign.job_alive)
    )
    return Queue(live, missing, claimed)


def by_scheduler(
    campaign: AnyCampaign, jobs: Sequence[JobRecord]
) -> list[tuple[Scheduler, list[Job]]]:
    """Jobs stay with the scheduler that took them, even if the settings now name another."""
    site, groups = campaign.config.scheduler, []
    for kind in sorted({job.scheduler for job in jobs}):
        own = [job for job in jobs if job.scheduler == kind]
        settings = site if kind == site.kind else own[-1].frozen_config().scheduler
        groups.append((make_scheduler(settings), [as_job(campaign, job) for job in own]))
    return groups


def as_job(campaign: AnyCampaign, record: JobRecord, after: Sequence[JobRecord] = ()) -> Job:
    site, root = campaign.config.scheduler, str(campaign.layout.root)
    resources: Resources = getattr(site, record.kind, None) or _wake_resources(site.analyse)
    command = (sys.executable, "-m", "darkforest.cli", "-C", root, "job", record.folder.name)
    job = Job(record.name, command, record.items, record.folder, resources)
    earlier = tuple(as_job(campaign, each) for each in after)
    return replace(job, after=earlier, paired=bool(earlier and record.follows))


def _wake_resources(analyse: Resources) -> Resources:
    minutes = min(_WAKE_MINUTES, analyse.time_min or _WAKE_MINUTES)
    return analyse.model_copy(update={"nodes": 1, "ranks": 1, "threads": 1, "time_min": minutes})
