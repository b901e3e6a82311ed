"""The commands that start, watch and stop work."""

import json
from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from ..pipeline.common.errors import DarkforestError
from ..pipeline.report.wording import direct_test_text
from .context import any_campaign, current_campaign, json_option, suggest, suggest_next
from .proposals import proposal_text
from .results import columns, limit_text, results_text
from .void_results import inferences_text

if TYPE_CHECKING:
    from ..pipeline.campaign.campaign import AnyCampaign
    from ..pipeline.campaign.queueing import Standing
    from ..pipeline.campaign.records import Goal
    from ..pipeline.common.progress import Advance

_retry_option = click.option("--retry", is_flag=True, help="Try simulations that failed again.")


@click.command()
@click.option("--dry-run", is_flag=True, help="Show the exact scripts, and submit nothing.")
@click.option("--wait", is_flag=True, help="Stay until the simulations are measured.")
@_retry_option
def submit(dry_run: bool, wait: bool, retry: bool) -> None:
    """Start or continue the simulations, each followed by its spectra or voids."""
    from ..pipeline.campaign import checks, driving, requests, submitting

    campaign = any_campaign()
    state = requests.make_inputs(campaign)
    if dry_run:
        click.echo("\n".join(submitting.scripts(campaign)) or "There is nothing to submit.")
        suggest("darkforest submit")
        return
    checks.require_sound(campaign, state, analyses=False)
    if wait:
        standing = _drive(campaign, "simulations", retry=retry)
    else:
        standing = driving.start(campaign, "simulations", retry=retry)
    _report(campaign, standing)


@click.command()
@click.option("--wait", is_flag=True, help="On Slurm, stay and submit every job from here.")
@click.option("--approve", is_flag=True, help="Release the batch that is held for approval.")
@_retry_option
def run(wait: bool, approve: bool, retry: bool) -> None:
    """Do whatever is not yet done, round after round.

    Locally this stays until the campaign ends. On Slurm it returns once the first jobs are queued.
    """
    from ..pipeline.campaign import checks, driving
    from ..pipeline.campaign.survey import finished_direct_test, survey

    campaign = any_campaign()
    state = survey(campaign).require_no_conflict()
    checks.require_sound(campaign, state, analyses=True)
    if approve:
        driving.approve(campaign, state)
    if wait or campaign.config.scheduler.kind == "local":
        standing = _drive(campaign, "campaign", retry=retry)
    else:
        standing = driving.start(campaign, "campaign", retry=retry)
    if standing.plan.ended or standing.plan.held:
        if latest := standing.survey.latest_complete:
            summaries = {name: a.summary for name, a in latest.analyses.items() if a.summary}
            if results := results_text(summaries) or inferences_text(latest.records("infer")):
                click.echo(results)
            if latest.proposal:
                click.echo("\n" + proposal_text(latest.proposal, current_campaign().config))
        if test := finished_direct_test(campaign, standing.survey):
            click.echo(f"{direct_test_text(test)}.")
        click.echo(standing.plan.held or f"The campaign has ended: {standing.plan.ended}.")
        suggest_next(campaign)
    else:
        _report(campaign, standing)


@click.command()
@json_option
def status(as_json: bool) -> None:
    """Show where the campaign and each simulation stand."""
    from ..pipeline.campaign.status import status

    report = status(any_campaign())
    click.echo(json.dumps(report) if as_json else _status_text(report))
    suggest(report["next"])


@click.command()
def cancel() -> None:
    """Stop this campaign's jobs, and those that they would queue."""
    from ..pipeline.campaign.dispatch import cancel
    from ..pipeline.campaign.requests import campaign_of_jobs

    stopped = cancel(campaign_of_jobs(click.get_current_context().obj))
    click.echo(f"Cancelled {stopped} tasks. Finished work and checkpoints are kept.")
    suggest("darkforest run")


@click.command(hidden=True)
@click.argument("name")
@click.argument("item", type=int)
@click.option("--as-rank", is_flag=True)
@click.pass_context
def job(context: click.Context, name: str, item: int, as_rank: bool) -> None:
    """One item of a job, as the scheduler starts it."""
    from ..pipeline.campaign.working import measure_as_rank, work

    if as_rank:
        measure_as_rank(context.obj, name, item)
    elif not work(context.obj, name, item):
        context.exit(1)


def _drive(campaign: "AnyCampaign", goal: "Goal", *, retry: bool) -> "Standing":
    from ..pipeline.campaign.driving import drive
    from ..pipeline.common.progress import progress

    with progress("Simulations done") as advance:
        return drive(campaign, goal, retry=retry, observe=_Progress(advance))


class _Progress:
    """Counts the simulations that are done, and logs each round's bound as it arrives."""

    def __init__(self, advance: "Advance") -> None:
        self._advance = advance
        self._said: set[str] = set()

    def __call__(self, standing: "Standing") -> None:
        import logging

        state, lines = standing.survey, []
        runs = [each for each in state.simulations if each.planned.role != "excluded"]
        for round_ in state.rounds:
            for name, analysis in round_.analyses.items():
                if analysis.summary:
                    lines.append(f"Round {round_.number}, {name}: {limit_text(analysis.summary)}")
        lines += [f"Simulation {s.id} failed: {s.history.failure}" for s in runs if s.given_up]
        if runs:
            self._advance(sum(each.measured for each in runs), len(runs))
        for line in (line for line in lines if line not in self._said):
            logging.getLogger("darkforest").info("%s", line)
        self._said.update(lines)


def _report(campaign: "AnyCampaign", standing: "Standing") -> None:
    from ..pipeline.campaign.plan import failures

    for record in standing.submitted:
        click.echo(f"Queued {record.name} with {len(record.items)} tasks.")
    lost = [s for s in standing.survey.simulations if s.given_up and s.planned.role != "excluded"]
    if not standing.submitted:
        if standing.plan.blocked and standing.survey.orders.goal != "simulations":
            raise DarkforestError(standing.plan.blocked)
        if standing.plan.blocked and lost:
            raise DarkforestError(failures(lost))
        if standing.plan.under_way:
            click.echo(
                "The work is already under way. To resubmit it with new settings, cancel first."
            )
        elif standing.plan.ended:
            click.echo(f"No simulation is left to run: {standing.plan.ended}.")
        else:
            click.echo("No simulation is left to run.")
    suggest_next(campaign)


def _status_text(report: dict[str, Any]) -> str:
    rows = [("id", "round", "role", "state", "z", "attempts", "core-hours", "")] + [
        (
            *(str(each[key]) for key in ("id", "round", "role", "state")),
            "" if each["z"] is None else f"{each['z']:.2f}",
            str(each["attempts"]),
            f"{each['core_hours']:.4g}",
            " ".join((each["note"] or "").split()),
        )
        for each in report["simulations"]
    ]
    counts = Counter(each["state"] for each in report["simulations"])
    tally = ", ".join(f"{count} {state}" for state, count in counts.items()) or "no simulations"
    lines = [columns(rows)] if counts else []
    lines.append(f"Round {report['round']}: {tally}; {report['core_hours']:.4g} core-hours")
    lines += [
        f"{name}, round {r['round']}: {limit_text(r)}" for name, r in report["limits"].items()
    ]
    if report["inferences"]:
        lines.append(inferences_text(report["inferences"]))
    if report["analysis"]:
        lines.append(f"The analysis is {report['analysis']}")
    if report["scheduler_down"]:
        lines.append(f"The scheduler does not answer: {report['scheduler_down']}")
    if report["stalled"]:
        lines.append("The campaign has stalled: work remains, and nothing is queued.")
    if reason := report["reason"]:
        lines.append(f"The campaign has ended: {reason}." if report["finished"] else reason)
    return "\n".join(lines)
