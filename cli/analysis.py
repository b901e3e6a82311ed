"""The commands that turn flux power into a bound."""

import json
from pathlib import Path

import click

from ..pipeline.common.errors import DarkforestError, InputError
from .context import complete_analysis, current_campaign, json_option, suggest_next
from .emulator_files import train_table, validate_table
from .proposals import batch_text, proposal_text
from .results import results_text

_table_option = click.option(
    "--table", type=click.Path(path_type=Path), help="A training table, in place of a campaign."
)
_recipe_option = click.option(
    "--recipe",
    type=click.Choice(["default", "paper"]),
    help="By default the campaign's, or default.",
)


@click.command()
@_table_option
@_recipe_option
@click.option(
    "-o", "--output", type=click.Path(path_type=Path), help="Where --table's emulator goes."
)
@json_option
def train(table: Path | None, recipe: str | None, output: Path | None, as_json: bool) -> None:
    """Fit the emulator to the finished simulations."""
    if table is not None:
        if output is None:
            raise InputError("--table needs -o EMULATOR, the file to write.")
        train_table(table, recipe or "default", output, as_json)
        return
    if recipe or output:
        raise InputError("--recipe and -o go with --table. A campaign uses emulator.recipe.")
    from ..pipeline.campaign.requests import train_latest

    campaign = current_campaign()
    round_ = train_latest(campaign)
    path, left_out = campaign.layout.round(round_.number).emulator, [s.id for s in round_.left_out]
    if as_json:
        click.echo(
            json.dumps({"emulator": str(path), "round": round_.number, "left_out": left_out})
        )
    else:
        without = f", without simulations {left_out}" if left_out else ""
        click.echo(f"The emulator of round {round_.number} is {path}{without}")
    suggest_next(campaign)


@click.command()
@_table_option
@_recipe_option
@click.option("--folds", type=click.IntRange(2), help="[default: one per run; 10 above 100 runs]")
@click.option("--data-error", type=float, help="A fractional error to compare with, such as 0.1.")
@json_option
def validate(
    table: Path | None,
    recipe: str | None,
    folds: int | None,
    data_error: float | None,
    as_json: bool,
) -> None:
    """Cross-validate the emulator, leaving out whole simulations."""
    from ..pipeline.emulator.settings import EmulatorSettings

    if table is not None:
        settings = EmulatorSettings.model_validate({"recipe": recipe or "default"})
        validate_table(table, settings, folds, as_json, data_errors=data_error)
        return
    from ..pipeline.campaign.requests import data_errors, trained_round
    from ..pipeline.common.provenance import stamp

    campaign = current_campaign()
    round_, settings = trained_round(campaign), campaign.config.emulator
    paths = campaign.layout.round(round_.number)
    validation = validate_table(
        paths.training,
        settings.model_copy(update={"recipe": recipe or settings.recipe}),
        folds,
        as_json,
        data_errors=data_errors(campaign, round_) if data_error is None else data_error,
    )
    if validation.recipe == settings.recipe:
        validation.save(paths.validation, stamp(round_.emulator_key))
    suggest_next(campaign)


@click.command()
@click.option(
    "--analysis",
    "names",
    multiple=True,
    shell_complete=complete_analysis,
    help="Only this one; may be repeated.",
)
@json_option
def sample(names: tuple[str, ...], as_json: bool) -> None:
    """Sample each analysis's posterior, and print its bound."""
    from ..pipeline.campaign.requests import combined, sample_latest

    campaign = current_campaign()
    summaries, faults = sample_latest(campaign, names or tuple(campaign.config.analyses))
    if summaries:
        click.echo(json.dumps(summaries) if as_json else results_text(summaries))
    for name in (name for name, summary in summaries.items() if not summary["converged"]):
        faults.append(DarkforestError(f"{name} gives no bound: {summaries[name]['no_limit']}."))
    if faults:
        raise combined(faults)
    suggest_next(campaign)


@click.command()
@click.option(
    "--more",
    type=click.IntRange(min=1, max=1000),
    metavar="N",
    help="Add N runs to the round under way, counting those that it has as pending.",
)
@json_option
def propose(more: int | None, as_json: bool) -> None:
    """Choose the next batch, or find that the campaign has converged."""
    from ..pipeline.campaign.requests import propose_more, propose_next

    campaign = current_campaign()
    if more:
        batch, cost = propose_more(campaign, more)
        content = {"batch": batch, "core_hours_per_run": cost}
        click.echo(json.dumps(content) if as_json else batch_text(batch, cost, campaign.config))
        suggest_next(campaign)
        return
    proposal, obstacle = propose_next(campaign)
    click.echo(json.dumps(proposal) if as_json else proposal_text(proposal, campaign.config))
    if obstacle:
        click.echo(f"The batch has not joined the design: {obstacle}", err=True)
    suggest_next(campaign)
