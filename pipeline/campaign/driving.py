"""What `submit` and `run` do: give the orders, and either leave them to the jobs or stay."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress

from ..common.claims import Busy
from ..common.errors import DarkforestError, InputError
from ..common.files import write_json
from ..common.provenance import stamp
from ..scheduler.interface import SchedulerDown
from .campaign import AnyCampaign
from .dispatch import advance, cancel
from .plan import ANALYSIS, Task, plan
from .queueing import Standing
from .records import Goal, Orders, next_number
from .survey import Survey, survey
from .tasks import analyse

log = logging.getLogger(__name__)

_PAUSES_S = {"local": (0.25, 5.0), "slurm": (1.0, 60.0)}
_PATIENCE_S = 1800


def start(campaign: AnyCampaign, goal: Goal, *, retry: bool = False) -> Standing:
    """Queue the first jobs and return. Each then queues what follows it."""
    orders = _give_orders(campaign, goal, chained=True, retry=retry)
    return _advance(campaign, orders.goal or goal, chained=True, since=orders.since)


def drive(
    campaign: AnyCampaign,
    goal: Goal,
    *,
    retry: bool = False,
    observe: Callable[[Standing], None] = lambda standing: None,
) -> Standing:
    """Work towards the goal from this process, until nothing more can be done.

    On the local scheduler the analysis runs here too, and an interrupt stops the jobs.
    """
    since = _give_orders(campaign, goal, chained=False, retry=retry).since
    with ExitStack() as held:
        # This tells `status` that an empty queue is no stall. One driver's claim is enough.
        with suppress(Busy):
            held.enter_context(campaign.claim(campaign.layout.driver_claim))
        try:
            return _until_idle(campaign, goal, since, observe)
        except KeyboardInterrupt:
            if campaign.config.scheduler.kind == "local":
                cancel(campaign)
            raise


def _until_idle(
    campaign: AnyCampaign, goal: Goal, since: int, observe: Callable[[Standing], None]
) -> Standing:
    kind = campaign.config.scheduler.kind
    here = goal == "campaign" and kind == "local"
    least_s, most_s = _PAUSES_S[kind]
    warned: set[str] = set()

    def due(state: Survey) -> list[Task]:
        allowed = state.orders.allow(campaign.config, since)
        return plan(campaign, state).of(*ANALYSIS) if allowed else []

    changed = answered = time.monotonic()
    while True:
        try:
            standing = _advance(campaign, goal, chained=False, since=since, analysis=not here)
        except SchedulerDown as error:
            if kind == "local" or time.monotonic() - answered > _PATIENCE_S:
                raise
            log.warning("%s", error)
            time.sleep(10 * least_s)
            continue
        answered = time.monotonic()
        observe(standing)
        if here and standing.plan.of(*ANALYSIS):
            analyse(campaign, due)
            continue
        if standing.submitted:
            changed = answered
        elif not standing.plan.under_way:
            return standing
        stuck = {entry.reason for _, entry in standing.queue.live if entry.stuck}
        for reason in stuck - warned:
            log.warning("A job cannot start as things are: %s", reason)
        warned |= stuck
        # Look often at first, and less often the longer the work lasts.
        time.sleep(min(least_s + (answered - changed) / 100, most_s))


def approve(campaign: AnyCampaign, state: Survey) -> None:
    """Release the batch that is held, and only that one."""
    if not plan(campaign, state).held:
        raise InputError("No batch waits for approval. Run without --approve.")
    latest = state.rounds[-1]
    write_json(campaign.layout.round(latest.number).approval, stamp(latest.proposal_key))


def _advance(
    campaign: AnyCampaign, goal: Goal, *, chained: bool, since: int, analysis: bool = True
) -> Standing:
    if standing := advance(campaign, goal, chained=chained, since=since, analysis=analysis):
        return standing
    raise DarkforestError(
        "This run has been cancelled, or a later one with other settings has taken over. "
        "See `darkforest status`."
    )


def _give_orders(campaign: AnyCampaign, goal: Goal, *, chained: bool, retry: bool) -> Orders:
    with campaign.dispatching():
        state = survey(campaign).require_no_conflict()
        earlier, number = state.orders, next_number(campaign.layout)
        forgiven = dict(earlier.forgiven)
        for each in (each for each in state.simulations if retry and not each.measured):
            forgiven[str(each.id)] = number
            # The engine then verifies the snapshots, and makes again only what is damaged.
            if not (each.pruned or each.history.open or each.paths.output.is_symlink()):
                each.paths.simulated.unlink(missing_ok=True)
        queued = any(job.open_items and not job.cancelled for job in state.jobs)
        if goal == "simulations" and earlier.goal == "campaign" and earlier.chained and queued:
            chained, goal = True, "campaign"  # `submit` does not cut short an unattended `run`
        settings = campaign.config.model_dump(mode="json")
        orders = Orders(goal, chained, settings, number, earlier.cancelled, forgiven)
        orders.write(campaign.layout)
    return orders
