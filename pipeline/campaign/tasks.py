"""Doing one task of the plan in this process. Each stage is imported only when it is needed."""

import logging
from collections.abc import Callable, Iterable

from .campaign import Campaign
from .plan import PREPARATION, Stage, Task, plan
from .survey import Survey, survey

log = logging.getLogger(__name__)

#: How long to wait for another process that is at the same task.
_WAIT_S = 3600


def prepare(campaign: Campaign, stages: tuple[Stage, ...] = PREPARATION) -> Survey:
    """Write whatever designs and inputs are due. The caller holds the right to dispatch."""
    while True:
        state = survey(campaign).require_no_conflict()
        if not (tasks := plan(campaign.config, state).of(*stages)):
            return state
        if tasks[0].stage == "design":
            from .designing import design

            design(campaign, state, tasks[0].round)
        else:
            from .preparing import write_all_inputs

            due = {task.simulation for task in tasks}
            log.info("Writing the inputs of %d simulations", len(due))
            write_all_inputs(campaign, [each for each in state.simulations if each.id in due])


def analyse(campaign: Campaign, due: Callable[[Survey], Iterable[Task]]) -> Survey:
    """Train, sample and propose until nothing more is `due`, looking afresh after each task."""
    while True:
        state = survey(campaign).require_no_conflict()
        if (task := next(iter(due(state)), None)) is None:
            return state
        claim = campaign.layout.round(task.round).claim(task.stage, task.analysis)
        with campaign.claim(claim, wait_s=_WAIT_S):
            # Whoever held the claim a moment ago may have done it.
            if task in due(state := survey(campaign)):
                _perform(campaign, state, task)


def _perform(campaign: Campaign, state: Survey, task: Task) -> None:
    from threadpoolctl import threadpool_limits

    from .analysing import Analyst
    from .training import train_round

    round_, name = state.rounds[task.round], task.analysis or campaign.config.steering_name
    # The matrices are small, and one thread makes the result the same on any number of cores.
    with threadpool_limits(1):
        if task.stage == "train":
            log.info("Round %d: training the emulator", task.round)
            train_round(campaign, state, round_)
        elif task.stage == "sample":
            log.info("Round %d: sampling %s", task.round, name)
            Analyst(campaign, state, round_, name).sample()
        else:
            log.info("Round %d: choosing the next simulations", task.round)
            Analyst(campaign, state, round_, name).propose()
