"""The one place that decides what can run next."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

from .campaign import AnyCampaign
from .simulations import Simulation
from .survey import Survey

Stage = Literal[
    "design", "ics", "simulate", "measure",
    "train", "sample", "propose", "test",  # Of the forest.
    "gather", "search", "learn", "evaluate", "infer",  # Of voids.
]  # fmt: skip
PREPARATION: tuple[Stage, ...] = ("design", "ics")
SIMULATION: tuple[Stage, ...] = ("simulate", "measure")
#: What one process does in turn. A search is shared between several.
ANALYSIS: tuple[Stage, ...] = (
    "train",
    "sample",
    "propose",
    "test",
    "gather",
    "learn",
    "evaluate",
    "infer",
)


@dataclass(frozen=True)
class Task:
    """Of a search, it does one `share`: (the worker's number, the number of workers)."""

    stage: Stage
    round: int
    simulation: int | None = None
    analysis: str | None = None
    share: tuple[int, int] = (0, 1)


@dataclass(frozen=True)
class Plan:
    """With no tasks and nothing under way, the campaign has `ended` or needs the user.

    `held` asks for approval and `blocked` for a cure. Each of the three holds its reason.
    """

    tasks: tuple[Task, ...] = ()
    under_way: bool = False
    ended: str | None = None
    held: str | None = None
    blocked: str | None = None
    by_budget: bool = False

    @property
    def finished(self) -> bool:
        return self.ended is not None

    def of(self, *stages: Stage) -> list[Task]:
        return [task for task in self.tasks if task.stage in stages]


def plan(
    campaign: AnyCampaign, survey: Survey, *, busy: Collection[int] = (), analysing: bool = False
) -> Plan:
    """`busy` holds the simulations that are queued or running; `analysing` is so for the rest."""
    config = campaign.config
    if survey.conflict:
        return Plan(blocked=survey.conflict, under_way=bool(busy) or analysing)
    if not survey.rounds or survey.side_runs_missing:
        return Plan((Task("design", max(len(survey.rounds) - 1, 0)),), bool(busy) or analysing)
    wanted = [each for each in survey.simulations if each.planned.role != "excluded"]
    unfinished = [each for each in wanted if not each.measured and not each.given_up]
    spent = survey.core_hours >= (config.run.max_core_hours or float("inf"))
    tasks = [_next_stage(each) for each in unfinished if each.id not in busy]
    tasks = [task for task in tasks if not (spent and task.stage in ("ics", "simulate"))]
    under_way = analysing or any(each.id in busy for each in unfinished)
    latest = survey.rounds[-1]
    ending = campaign.probe.outlook(survey) if latest.training_key and not analysing else None
    if ending is None:
        if tasks or under_way:
            return Plan(tuple(tasks), under_way)
        if unfinished:
            reason = f"it has spent run.max_core_hours = {config.run.max_core_hours:g}"
            return Plan(ended=reason, by_budget=True)
        return Plan(blocked=failures([each for each in wanted if each.given_up]))

    if ending.of("search", *ANALYSIS) and (failure := survey.analysis_history.failure):
        ending = Plan(blocked=f"The analysis of round {latest.number} failed: {failure}")
    if tasks or under_way:
        return Plan((*tasks, *ending.tasks), under_way)
    lost = [each for each in survey.side_runs.values() if each.given_up]
    return Plan(blocked=failures(lost)) if lost and ending.finished else ending


def _next_stage(simulation: Simulation) -> Task:
    stage: Stage = (
        "measure" if simulation.simulated else "simulate" if simulation.prepared else "ics"
    )
    return Task(stage, simulation.planned.round, simulation.id)


def failures(lost: list[Simulation]) -> str:
    ids, first = [each.id for each in lost], lost[0]
    cure = "Run again with --retry"
    if first.planned.role == "training":
        training = [each.id for each in lost if each.planned.role == "training"]
        cure += f", or go on without by setting training.exclude: {training}"
    elif first.planned.role == "test":
        cure += ", or go without it by setting run.direct_test: false"
    others = f" So did {len(ids) - 1} more." if len(ids) > 1 else ""
    return f"Simulation {first.id} failed: {first.history.failure}{others}\n{cure}."
