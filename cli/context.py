"""The campaign that a command works on, and the step that it names at its end."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..pipeline.common.errors import DarkforestError

if TYPE_CHECKING:
    from ..pipeline.campaign.campaign import AnyCampaign, Campaign

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def any_campaign() -> "AnyCampaign":
    from ..pipeline.campaign.campaign import open_campaign

    return open_campaign(click.get_current_context().obj)


def current_campaign() -> "Campaign":
    """For the commands that need a campaign on the forest."""
    from ..pipeline.campaign.settings import Config

    return any_campaign().of(Config)


def complete_analysis(context: click.Context, option: click.Parameter, typed: str) -> list[str]:
    """For the shell, which must never be shown an error."""
    from ..pipeline.campaign.campaign import open_campaign

    try:
        config = open_campaign(Path(context.find_root().params["root"] or ".")).config
    except DarkforestError:
        return []
    return [name for name in getattr(config, "analyses", ()) if name.startswith(typed)]


def latest_emulator() -> Path:
    from ..pipeline.campaign.requests import trained_round

    campaign = current_campaign()
    return campaign.layout.round(trained_round(campaign).number).emulator


def suggest(command: str, *, root: Path | None = None) -> None:
    root = root or click.get_current_context().obj
    if root != Path():
        command = command.replace("darkforest", f"darkforest -C {shlex.quote(str(root))}", 1)
    click.echo(f"Next: {command}", err=True)


def suggest_next(campaign: "AnyCampaign") -> None:
    """From the files alone, so that a scheduler that is down delays nothing."""
    from ..pipeline.campaign.plan import plan
    from ..pipeline.campaign.status import next_step
    from ..pipeline.campaign.survey import survey

    state = survey(campaign)
    busy = {each.id for each in state.simulations if each.history.open}
    suggest(next_step(campaign, state, plan(campaign, state, busy=busy), idle=not busy))
