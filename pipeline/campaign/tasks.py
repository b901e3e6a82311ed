"""Doing one task of the plan in this process. Each stage is imported only when it is needed."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from .campaign import AnyCampaign
from .plan import PREPARATION, Stage, Task, plan
from .survey import Survey, survey

#: How long to wait for another process that is at the same task.
_WAIT_S = 3600


def prepare(campaign: AnyCampaign, stages: tuple[Stage, ...] = PREPARATION) -> Survey:
    """Write whatever designs and inputs are due. The caller holds the right to dispatch."""
    while True:
        state = survey(campaign).require_no_conflict()
        if not (tasks := plan(campaign, state).of(*stages)):
            return state
        if tasks[0].stage == "design":
            from .designing import design

            design(campaign, state, tasks[0].round)
        else:
            from .preparing import write_all_inputs

            due = {task.simulation for task in tasks}
            write_all_inputs(campaign, [each for each in state.simulations if each.id in due])


def analyse(campaign: AnyCampaign, due: Callable[[Survey], Iterable[Task]]) -> Survey:
    """Do the probe's tasks until nothing more is `due`, looking afresh after each."""
    while True:
        state = survey(campaign).require_no_conflict()
        if (task := next(iter(due(state)), None)) is None:
            return state
        claim = campaign.layout.round(task.round).claim(task.stage, task.analysis)
        with campaign.claim(claim, wait_s=_WAIT_S):
            # Whoever held the claim a moment ago may have done it.
            if task in due(state := survey(campaign)):
                campaign.probe.perform(state, task)


def share_searches(campaign: AnyCampaign, worker: int, workers: int) -> None:
    """Do one job's part of every search that is due. Their journals need no claim."""
    state = survey(campaign).require_no_conflict()
    for task in plan(campaign, state).of("search"):
        campaign.probe.perform(state, replace(task, share=(worker, workers)))
