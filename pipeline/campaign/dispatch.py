"""Moving a campaign on: queue what the plan allows, and account for jobs that vanished."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from ..common.claims import Busy
from .campaign import AnyCampaign
from .plan import ANALYSIS, PREPARATION, SIMULATION
from .queueing import Item, Standing, ask_scheduler, by_scheduler, look
from .records import Goal, Outcome, next_number, read_jobs, read_orders
from .submitting import submit
from .tasks import prepare

log = logging.getLogger(__name__)

_CANCEL_WAIT_S = 30


def advance(
    campaign: AnyCampaign, goal: Goal, *, chained: bool, since: int, analysis: bool = True
) -> Standing | None:
    """Queue what can run towards the goal, for the request that began at job number `since`.

    If `chained`, a job that does this again is left waiting on the others. Without `analysis` the
    caller does what is left to one process. Returns None if the request was cancelled or replaced.
    """
    stages = (*SIMULATION, "search", *ANALYSIS * analysis) if goal == "campaign" else SIMULATION
    suspects: Sequence[Item] = ()
    for last_look in (False, True):
        with campaign.dispatching():
            if not read_orders(campaign.layout).allow(campaign.config, since):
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
                return submit(campaign, standing, stages, chained=chained)
        if any(job.scheduler != "local" for job, _ in suspects):
            grace_s = campaign.config.scheduler.grace_s
            log.info("A job has left no record; waiting %g s for its files", grace_s)
            time.sleep(grace_s)
    raise AssertionError


def cancel(campaign: AnyCampaign) -> int:
    """End the chain, then its jobs, even if the disk is full. Returns how many tasks stopped."""
    layout = campaign.layout
    with ExitStack() as held:
        # A claim left on another login node must not keep jobs running.
        with suppress(OSError, Busy):
            held.enter_context(campaign.dispatching(wait_s=_CANCEL_WAIT_S))
        try:
            replace(read_orders(layout), cancelled=next_number(layout)).write(layout)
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


def _is_new_batch(standing: Standing) -> bool:
    return any(0 < task.round == len(standing.survey.rounds) for task in standing.plan.tasks)


def _close_lost(campaign: AnyCampaign, suspects: Sequence[Item]) -> None:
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
            fate = fates.get(item)
            cause = f"ended ({fate.cause})" if fate else "vanished"
            message = f"its job {cause} without a result{record.last_words(item)}"
            record.close(item, Outcome("lost", message, fate.core_hours if fate else 0.0))
