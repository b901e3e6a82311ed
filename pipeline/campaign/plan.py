"""The one place that decides what can run next."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Literal

from .settings import Config
from .simulations import Simulation
from .survey import Round, Survey

Stage = Literal["design", "ics", "simulate", "spectra", "train", "sample", "propose"]
PREPARATION: tuple[Stage, ...] = ("design", "ics")
ANALYSIS: tuple[Stage, ...] = ("train", "sample", "propose")


@dataclass(frozen=True)
class Task:
    stage: Stage
    round: int
    simulation: int | None = None
    analysis: str | None = None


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

    @property
    def finished(self) -> bool:
        return self.ended is not None

    def of(self, *stages: Stage) -> list[Task]:
        return [task for task in self.tasks if task.stage in stages]


def plan(
    config: Config, survey: Survey, *, busy: Collection[int] = (), analysing: bool = False
) -> Plan:
    """`busy` holds the simulations that are queued or running; `analysing` is so for the rest."""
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
    if analysing or not latest.training_key or config.steering_name not in latest.analyses:
        if tasks or under_way:
            return Plan(tuple(tasks), under_way)
        if unfinished:
            return Plan(ended=f"it has spent run.max_core_hours = {config.run.max_core_hours:g}")
        return Plan(blocked=failures([each for each in wanted if each.given_up]))

    ending = _after_analysis(config, survey, latest)
    if ending.of(*ANALYSIS) and (failure := survey.analysis_history.failure):
        ending = Plan(blocked=f"The analysis of round {latest.number} failed: {failure}")
    if tasks or under_way:
        return Plan((*tasks, *ending.tasks), under_way)
    lost = [each for each in survey.side_runs.values() if each.given_up]
    return Plan(blocked=failures(lost)) if lost and ending.finished else ending


def analysis_tasks(round_: Round, names: Collection[str]) -> Iterator[Task]:
    """What it takes for these analyses of a complete round to be up to date, in order."""
    stale = [
        name for name in names if name in round_.analyses and not round_.analyses[name].summary
    ]
    if stale and not round_.trained:
        yield Task("train", round_.number)
    yield from (Task("sample", round_.number, analysis=name) for name in stale)


def judged_rounds(config: Config, survey: Survey) -> list[Round]:
    """The rounds whose posteriors decide convergence, oldest first."""
    return list(survey.rounds[-config.propose.convergence.rounds - 1 :])


def batch_size(config: Config, survey: Survey) -> int:
    """Of the latest round's proposal, as far as the budget in simulations allows."""
    proposal = survey.rounds[-1].proposal
    size = len(proposal["batch"]) if proposal else 0
    used = sum(each.planned.role in ("training", "excluded") for each in survey.simulations)
    return min(size, (config.run.max_simulations or used + size) - used)


def _next_stage(simulation: Simulation) -> Task:
    stage: Stage = (
        "spectra" if simulation.simulated else "simulate" if simulation.prepared else "ics"
    )
    return Task(stage, simulation.planned.round, simulation.id)


def _after_analysis(config: Config, survey: Survey, latest: Round) -> Plan:
    """The steering analysis comes first. The others wait until no more runs will be added."""
    steering = config.steering_name
    if tasks := tuple(analysis_tasks(latest, [steering])):
        return Plan(tasks)
    if not latest.trained:
        return Plan((Task("train", latest.number),))
    summary = latest.analyses[steering].summary
    if summary and not summary["converged"]:
        return Plan(blocked=f"Round {latest.number}, {steering}: {summary['no_limit']}.")
    if survey.imported:
        ended: str | None = "an imported table takes no further simulations"
    elif latest.proposal is None:
        earlier = (
            t for each in judged_rounds(config, survey) for t in analysis_tasks(each, [steering])
        )
        return Plan((*earlier, Task("propose", latest.number)))
    else:
        ended = "it has converged" if survey.converged else spent_budget(config, survey)
    if ended:
        tasks = tuple(analysis_tasks(latest, config.analyses))
        return Plan(tasks) if tasks else Plan(ended=ended)
    if config.run.hold_for_approval and not latest.approved:
        return Plan(held=f"The batch proposed in round {latest.number} waits for your approval.")
    return Plan((Task("design", latest.number + 1),))


def spent_budget(config: Config, survey: Survey) -> str | None:
    run, size = config.run, batch_size(config, survey)
    if run.max_rounds is not None and len(survey.rounds) > run.max_rounds:
        return f"it has reached run.max_rounds = {run.max_rounds} without converging"
    if size < 1:
        return f"it has reached run.max_simulations = {run.max_simulations} without converging"
    costs = [each.history.core_hours for each in survey.rounds[-1].training]
    if (
        run.max_core_hours
        and survey.core_hours + size * sum(costs) / len(costs) > run.max_core_hours
    ):
        return f"another batch would pass run.max_core_hours = {run.max_core_hours:g}"
    return None


def failures(lost: list[Simulation]) -> str:
    ids, first = [each.id for each in lost], lost[0]
    cure = "Run again with --retry"
    if first.planned.role == "training":
        cure += f", or go on without by setting training.exclude: {ids}"
    others = f" So did {len(ids) - 1} more." if len(ids) > 1 else ""
    return f"Simulation {first.id} failed: {first.history.failure}{others}\n{cure}."
