"""Where things stand, as plain data for the `status` command."""

from typing import Any

from ..common.claims import holder
from ..common.files import read_json
from ..scheduler.interface import Entry, SchedulerDown
from .campaign import AnyCampaign
from .plan import SIMULATION, Plan
from .queueing import Queue, look
from .records import JobRecord
from .simulations import Simulation
from .survey import Survey, survey

#: Of the stages that have no command of their own name.
_COMMANDS = {
    **dict.fromkeys(["simulate", "voids"], "submit"),
    **dict.fromkeys(["gather", "search"], "run"),
    "learn": "voids train",
    "evaluate": "voids evaluate",
    "infer": "voids infer",
}


def status(campaign: AnyCampaign) -> dict[str, Any]:
    """With the scheduler down, every open job is reported as unknown."""
    try:
        standing, down = look(campaign), None
        state, queue = standing.survey, standing.queue
    except SchedulerDown as error:
        state, down = survey(campaign), str(error)
        items = [(job, item) for job in state.jobs if not job.cancelled for item in job.open_items]
        queue = Queue([], [(job, item) for job, item in items if job.kind != "wake"], frozenset())
    plan = queue.plan(campaign, state)
    live: dict[int, tuple[JobRecord, Entry]] = {}
    for job, entry in queue.work:
        if job.per_simulation and (entry.item not in live or entry.running):
            live[entry.item] = job, entry
    missing = {item: job for job, item in reversed(queue.missing) if job.per_simulation}
    simulations = [
        _simulation(
            campaign, each, live.get(each.id), missing.get(each.id), each.id in queue.claimed
        )
        for each in state.simulations
    ]
    analysis = next((entry for job, entry in queue.work if job.analyses), None)
    claims = (campaign.layout.driver_claim, campaign.layout.dispatch_claim)
    idle = not (down or queue.live or queue.claimed or any(map(holder, claims)))
    stalled = idle and _has_stalled(state, plan)
    return {
        "round": max(len(state.rounds) - 1, 0),
        "converged": state.converged,
        "finished": plan.finished,
        "stalled": stalled,
        "reason": plan.ended
        or plan.held
        or plan.blocked
        or (_cause_of_stall(state) if stalled else None),
        "scheduler_down": down,
        "analysis": analysis and ("running" if analysis.running else f"queued: {analysis.reason}"),
        "core_hours": sum(each["core_hours"] for each in simulations)
        + state.analysis_history.core_hours,
        "next": next_step(campaign, state, plan, idle=idle),
        "limits": _limits(state),
        "inferences": state.rounds[-1].records("infer") if state.rounds else {},
        "simulations": simulations,
    }


def next_step(campaign: AnyCampaign, state: Survey, plan: Plan, *, idle: bool = True) -> str:
    """The command to name at the end of any other."""
    if not idle and (plan.under_way or plan.tasks):
        return "darkforest status"
    if plan.held:
        return "darkforest run --approve"
    if plan.finished:
        if not plan.by_budget:
            return "darkforest report"
        return "darkforest report, or raise that budget in campaign.yaml and run again"
    if not plan.tasks:
        return "darkforest run" + " --retry" * any(each.given_up for each in state.simulations)
    task = plan.tasks[0]
    if task.stage == "design" and task.round == len(state.rounds) > 0:
        return "darkforest propose"
    stage = campaign.config.measurement if task.stage == "measure" else task.stage
    return f"darkforest {_COMMANDS.get(stage, stage)}"


def _has_stalled(state: Survey, plan: Plan) -> bool:
    """Work that was asked for remains, and nothing is queued to do it."""
    wanted = plan.of(*SIMULATION) if state.orders.goal == "simulations" else plan.tasks
    return state.orders.in_force and (bool(wanted) or plan.under_way)


def _cause_of_stall(state: Survey) -> str | None:
    """What the last job that should have moved the campaign on had to say."""
    wakes = [job for job in state.jobs if job.kind == "wake" and job.number > state.orders.since]
    words = wakes[-1].last_words(0) if wakes else ""
    return f"The last job said{words}" if words else None


def _simulation(
    campaign: AnyCampaign,
    simulation: Simulation,
    live: tuple[JobRecord, Entry] | None,
    missing: JobRecord | None,
    claimed: bool,
) -> dict[str, Any]:
    planned, history = simulation.planned, simulation.history
    note: str | None = None
    progress = None
    if planned.role == "excluded" or simulation.measured:
        state = "done" if planned.role != "excluded" else "excluded"
    elif claimed or (live and live[1].running):
        state, note = "running", campaign.config.measurement if simulation.simulated else None
    elif live:
        state, note = "queued", f"{live[0].kind}: {live[1].reason}"
    elif missing:
        state, note = "unknown", f"its job has left no record{missing.last_words(planned.id)}"
    elif simulation.given_up:
        state, note = "failed", history.failure
    elif simulation.simulated:
        state = "simulated"
    else:
        state = "ready" if simulation.prepared else "planned"
    if simulation.committed and not simulation.simulated:
        progress = read_json(simulation.paths.progress)
    running = state == "running" and progress
    return {
        "id": planned.id,
        "round": planned.round,
        "role": planned.role,
        "state": state,
        "z": progress and progress["z"],
        "attempts": history.attempts + (state == "running" and not simulation.simulated),
        "core_hours": history.core_hours + (running["core_hours"] if running else 0.0),
        "note": note,
        "parameters": planned.parameters,
    }


def _limits(state: Survey) -> dict[str, Any]:
    """The latest result of each analysis that is up to date."""
    return {
        name: {key: analysis.summary[key] for key in ("round", "limit", "no_limit")}
        for round_ in state.rounds
        for name, analysis in round_.analyses.items()
        if analysis.summary
    }
