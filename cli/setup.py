"""The commands that prepare a campaign."""

from pathlib import Path

import click

from ..pipeline.common.errors import InputError
from ..pipeline.report.wording import amount
from .context import any_campaign, current_campaign, suggest, suggest_next


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--preset",
    type=click.Choice(["smoke", "rehearsal", "production", "paper", "voids"]),
    required=True,
)
@click.option(
    "--scheduler", type=click.Choice(["local", "slurm"]), default="local", show_default=True
)
def init(folder: Path, preset: str, scheduler: str) -> None:
    """Write a commented campaign.yaml."""
    from ..pipeline.campaign.presets import create_campaign

    folder = click.get_current_context().obj / folder
    created = create_campaign(folder, preset, scheduler=scheduler)
    click.echo(f"{'Wrote' if created else 'Kept'} {folder / 'campaign.yaml'}")
    ready = preset in ("smoke", "rehearsal", "voids") and scheduler == "local"
    suggest("darkforest run" if ready else "edit it, then darkforest doctor", root=folder)


@click.command()
def doctor() -> None:
    """Check programs, scheduler, data and disk, and estimate the cost."""
    from ..pipeline.campaign.checks import estimate, problems
    from ..pipeline.campaign.survey import survey

    campaign = any_campaign()
    state = survey(campaign)
    if not state.imported and (needed := estimate(campaign, state)).runs:
        hours = needed.core_hours
        cost = "unknown until one has run" if hours is None else f"about {amount(hours)}"
        runs = "1 run" if needed.runs == 1 else f"{needed.runs} runs"
        click.echo(
            f"{runs} to do, needing about {amount(needed.disk_bytes / 1e9)} GB in "
            f"{needed.files:,} files. Core-hours: {cost}."
        )
    found = list(problems(campaign, state))
    for problem in found:
        click.echo(f"Problem: {problem}")
    if found:
        suggest("mend those, then darkforest doctor")
        raise SystemExit(1)
    click.echo("No problems found.")
    suggest("darkforest run")


@click.command()
def design() -> None:
    """Make the maximin Latin hypercube."""
    from ..pipeline.campaign.requests import make_design

    campaign = any_campaign()
    state = make_design(campaign)
    runs = [s for s in state.simulations if s.planned.role == "training" and s.planned.round == 0]
    click.echo(f"{len(runs)} runs in {campaign.layout.round(0).design}")
    if state.rounds[0].design["key"] != campaign.probe.keys.design:
        click.echo(
            "That design has been started on, so later changes to it do not apply.", err=True
        )
    suggest_next(campaign)


@click.command()
def ics() -> None:
    """Write every input file of each simulation."""
    from ..pipeline.campaign.requests import make_inputs

    campaign = any_campaign()
    ready = sum(each.prepared for each in make_inputs(campaign).simulations)
    click.echo(f"{ready} simulations have their inputs in {campaign.layout.root / 'sims'}")
    suggest_next(campaign)


@click.command("import")
@click.argument("source", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--cosmology",
    type=(click.FloatRange(0, 1, min_open=True),) * 2 + (click.FloatRange(0.2, 2),),
    metavar="OMEGA_M OMEGA_B H",
    help="The background of a training table that does not state it.",
)
def import_(source: Path, cosmology: tuple[float, float, float] | None) -> None:
    """Adopt a training table, or finished MP-Gadget runs.

    FILE is a training table (.h5), or a text table with the columns `path` and the varied inputs.
    """
    from ..pipeline.campaign.importing import import_runs, import_table
    from ..pipeline.physics.background import Cosmology

    campaign = current_campaign()
    if cosmology and cosmology[1] >= cosmology[0]:
        raise InputError("--cosmology has OMEGA_B above OMEGA_M. Give all matter first.")
    if source.suffix.lower() in (".h5", ".hdf5"):
        count = import_table(campaign, source, Cosmology(*cosmology) if cosmology else None)
    elif cosmology:
        raise InputError("--cosmology goes with a training table; runs state their own.")
    else:
        count = import_runs(campaign, source)
    click.echo(f"Imported {count} simulations.")
    suggest_next(campaign)
