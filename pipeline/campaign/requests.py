"""One stage at a time, as the user asks for it. A stage asked for too early says what it needs."""

import logging
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..common.claims import Busy
from ..common.cores import available_cores
from ..common.errors import DarkforestError, InputError
from ..common.progress import tracked
from .campaign import AnyCampaign, Campaign, open_campaign
from .layout import Layout
from .plan import ANALYSIS, Task, failures, plan
from .probes.forest import analysis_tasks, room_for_runs, spent_budget
from .records import History, read_jobs
from .survey import Record, Round, Survey, survey
from .tasks import analyse, prepare

if TYPE_CHECKING:
    from ..common.arrays import Floats

log = logging.getLogger(__name__)


def make_design(campaign: AnyCampaign) -> Survey:
    with campaign.dispatching():
        _require_own_simulations(survey(campaign))
        return prepare(campaign, ("design",))


def make_inputs(campaign: AnyCampaign) -> Survey:
    with campaign.dispatching():
        if not _require_own_simulations(survey(campaign)).rounds:
            raise InputError("There is no design for these settings. Run `darkforest design`.")
        return prepare(campaign)


def measure_finished(campaign: AnyCampaign, *, threads: int | None) -> int:
    """Measure every finished run, also one that was run by hand. Returns how many are measured."""
    from ..simulation.engines import has_all_snapshots
    from .simulating import mark_simulated

    state = _require_own_simulations(survey(campaign))
    wanted = [each for each in state.simulations if each.planned.role != "excluded"]
    faults, measured = [], sum(each.measured for each in wanted)
    for each in tracked(wanted, "Simulations measured"):
        if (
            each.measured
            or not each.prepared
            or not (each.simulated or has_all_snapshots(each.paths.folder))
        ):
            continue
        try:
            with campaign.claim(each.paths.claim):
                log.info("Measuring simulation %d", each.id)
                cores = min(threads or available_cores(), available_cores())
                campaign.probe.measure(each, threads=cores)
                mark_simulated(each.paths)
                measured += 1
        except Busy:
            log.info("Simulation %d is being worked on elsewhere", each.id)
        except DarkforestError as error:
            faults.append(type(error)(f"Simulation {each.id}: {error}"))
    if faults:
        raise combined(faults)
    if not measured:
        raise InputError("No simulation has finished. Run `darkforest submit`, and see `status`.")
    return measured


def train_latest(campaign: Campaign) -> Round:
    number = complete_round(campaign).number
    state = analyse(campaign, lambda s: [] if s.rounds[number].trained else [Task("train", number)])
    return state.rounds[number]


def trained_round(campaign: Campaign) -> Round:
    if not (round_ := complete_round(campaign)).trained:
        raise InputError(
            f"Round {round_.number} has no up-to-date emulator. Run `darkforest train`."
        )
    return round_


def sample_latest(
    campaign: Campaign, names: Sequence[str]
) -> tuple[dict[str, Record], list[DarkforestError]]:
    """The summaries, and the errors of the analyses that have none. One does not stop the rest."""
    round_, summaries, faults = trained_round(campaign), {}, []
    for name in names:
        try:
            summaries[name] = _sampled(campaign, round_, name)
        except DarkforestError as error:
            faults.append(error)
    return summaries, faults


def combined(faults: Sequence[DarkforestError]) -> DarkforestError:
    return type(faults[0])("\n".join(map(str, faults)))


def propose_next(campaign: Campaign) -> tuple[Record, str | None]:
    """The latest proposal, and what keeps its batch from joining the design, if anything."""
    config, (state, round_) = campaign.config, _steering_round(campaign)
    if round_.proposal is None and round_.number < len(state.rounds) - 1:
        raise InputError(f"Round {round_.number + 1} is under way. See `darkforest status`.")

    def due(now: Survey) -> Iterable[Task]:
        asked = replace(now, analysis_history=History())
        return [] if now.rounds[round_.number].proposal else plan(campaign, asked).of(*ANALYSIS)

    if state.side_runs_missing:
        make_design(campaign)
    analyse(campaign, due)
    with campaign.dispatching():
        state = prepare(campaign, ("design",))
    proposal = state.rounds[round_.number].proposal
    assert proposal is not None
    if proposal["converged"] or len(state.rounds) > round_.number + 1:
        return proposal, None
    return proposal, spent_budget(config, state) or "it waits for your approval"


def propose_more(campaign: Campaign, count: int) -> tuple[Sequence[Record], float]:
    """Add runs to the round under way. Returns them, and the core-hours that each should take."""
    from threadpoolctl import threadpool_limits

    from .designing import extend_design
    from .proposing import Proposer

    state, round_ = _steering_round(campaign)
    if round_.number == len(state.rounds) - 1:
        raise InputError("No round is under way, so none can grow. Run `darkforest propose`.")
    if count > (room := room_for_runs(campaign.config, state, count)):
        raise InputError(f"run.max_simulations leaves room for {room} more runs. Raise it.")
    with threadpool_limits(1):
        batch = Proposer(campaign, state, round_).further(count)
    with campaign.dispatching():
        now = survey(campaign)
        if now.rounds[-1].training_key or len(now.simulations) != len(state.simulations):
            raise DarkforestError("The campaign moved on meanwhile, so nothing was added. Repeat.")
        extend_design(campaign, now, batch)
    return batch, round_.core_hours_per_run


def data_errors(campaign: Campaign, round_: Round) -> "Callable[[float, Floats], Floats] | None":
    """The steering analysis's fractional errors, at a redshift and the emulator's wavenumbers."""
    from .analysing import Analyst

    if (name := campaign.config.steering_name) not in round_.analyses:
        return None
    return Analyst(campaign, survey(campaign), round_, name).fractional_errors()


def campaign_of_jobs(root: Path) -> AnyCampaign:
    """Under the last job's settings, so that a broken campaign.yaml cannot keep jobs running."""
    jobs = read_jobs(layout := Layout(root.absolute()))
    return Campaign(layout, jobs[-1].frozen_config()) if jobs else open_campaign(root)


def require_analysis(name: str, analyses: Collection[str]) -> None:
    if name not in analyses:
        raise InputError(f"There is no analysis {name!r}. Try {', '.join(analyses)}.")


def _steering_round(campaign: Campaign) -> tuple[Survey, Round]:
    round_ = trained_round(campaign)
    state = _require_own_simulations(survey(campaign))
    analysis = round_.analyses.get(campaign.config.steering_name)
    if analysis is None or analysis.summary is None:
        raise InputError(
            f"Round {round_.number} has no up-to-date posterior. Run `darkforest sample`."
        )
    if not analysis.summary["converged"]:
        raise InputError(f"Nothing can be proposed: {analysis.summary['no_limit']}.")
    return state, round_


def _sampled(campaign: Campaign, round_: Round, name: str) -> Record:
    require_analysis(name, campaign.config.analyses)
    if name not in round_.analyses:
        raise InputError(f"{name} waits for its mock or calibration runs. Run `darkforest submit`.")
    state = analyse(campaign, lambda now: analysis_tasks(now.rounds[round_.number], [name]))
    summary = state.rounds[round_.number].analyses[name].summary
    assert summary is not None
    return summary


def complete_round(campaign: AnyCampaign) -> Round:
    state = survey(campaign).require_no_conflict()
    waiting = [s for s in state.simulations if s.planned.role == "training" and not s.measured]
    ids = ", ".join(str(each.id) for each in waiting[:10]) + ", ..." * (len(waiting) > 10)
    if (round_ := state.latest_complete) is not None:
        if round_ is not state.rounds[-1]:
            log.warning(
                "Using round %d: simulations %s of the next are not done", round_.number, ids
            )
        return round_
    if not state.rounds:
        raise InputError("There is no design yet. Run `darkforest design`, or `darkforest run`.")
    if lost := [each for each in waiting if each.given_up]:
        raise InputError(failures(lost))
    lacking = campaign.config.measurement
    by_hand = lacking == "spectra" and all(each.simulated for each in waiting)
    cure = "spectra" if by_hand else "submit"
    raise InputError(f"Simulations {ids} have no {lacking} yet. Run `darkforest {cure}`.")


def _require_own_simulations(state: Survey) -> Survey:
    if state.imported:
        raise InputError(
            "This campaign holds an imported table, and has no simulations to work on."
        )
    return state.require_no_conflict()
