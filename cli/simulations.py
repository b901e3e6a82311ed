"""The commands that work on simulation folders."""

import shlex
from pathlib import Path
from typing import Any

import click

from ..pipeline.common.errors import DarkforestError, InputError
from ..pipeline.report.wording import amount
from .context import any_campaign, current_campaign, suggest, suggest_next
from .spectra_file import FILE_OPTIONS, measure_file


@click.command()
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option(
    "--engine",
    type=click.Choice(["builtin", "mp-gadget"]),
    help="By default the campaign's, or mp-gadget for a folder outside one.",
)
@click.option("--ranks", type=click.IntRange(1), help="MPI ranks, for MP-Gadget.")
@click.option(
    "--threads", type=click.IntRange(1), help="For each rank; by default all cores given."
)
@click.option("--genic-binary", help="MP-GenIC, if not the campaign's or the one on PATH.")
@click.option("--gadget-binary", help="MP-Gadget, likewise.")
@click.option("--launcher", help="What starts them, such as 'srun --mpi=pmix -n {ranks}'.")
def simulate(folder: Path, **options: Any) -> None:
    """Run one simulation folder, or continue it."""
    from ..pipeline.campaign.simulating import simulate_folder

    folder = click.get_current_context().obj / folder
    campaign, finished = simulate_folder(folder, **options)
    if not finished:
        raise DarkforestError(f"{folder} stopped at a checkpoint. The same command continues it.")
    click.echo(f"{folder} has finished.")
    if campaign:
        command = "spectra" if campaign.config.measurement == "spectra" else "submit"
        suggest(f"darkforest {command}", root=campaign.layout.root)
    else:
        snapshot = shlex.quote(str(max(folder.glob("*/PART_*"), default=folder)))
        click.echo(f"Next: darkforest spectra --snapshot {snapshot}", err=True)


@click.command()
@FILE_OPTIONS
def spectra(**options: Any) -> None:
    """Measure the flux power and thermal state of finished simulations."""
    if options["snapshot"] is not None:
        measure_file(**options)
        return
    from ..pipeline.campaign.requests import measure_finished

    threads = options.pop("threads")
    for name in (name for name, value in options.items() if value or type(value) is int):
        option = "--json" if name == "as_json" else f"--{name.replace('_', '-')}"
        raise InputError(f"{option} goes with --snapshot. A campaign uses campaign.yaml.")
    campaign = current_campaign()
    click.echo(f"{measure_finished(campaign, threads=threads)} simulations have their spectra.")
    suggest_next(campaign)


@click.command()
@click.option("--yes", is_flag=True, help="Delete without asking.")
@click.option("--dry-run", is_flag=True, help="Only show what would be deleted.")
def prune(yes: bool, dry_run: bool) -> None:
    """Delete the particle data of runs whose stored results verify."""
    from ..pipeline.campaign import pruning
    from ..pipeline.campaign.survey import survey
    from ..pipeline.common.progress import tracked

    campaign = any_campaign()
    found = list(pruning.candidates(campaign, survey(campaign).require_no_conflict()))
    for each in found:
        names = ", ".join(folder.name for folder in each.folders)
        action = f"keep, as {each.kept}" if each.kept else f"delete {names}"
        click.echo(f"{each.simulation.paths.output}: {action} ({amount(each.size_bytes / 1e9)} GB)")
    doomed = [each for each in found if not each.kept]
    size = f"{amount(sum(each.size_bytes for each in doomed) / 1e9)} GB"
    if not doomed:
        click.echo("There is nothing to delete.")
    elif dry_run:
        suggest("darkforest prune --yes")
        return
    else:
        section = campaign.config.measurement
        question = f"Delete {size}? The settings under {section} can then no longer change"
        if not yes:
            click.confirm(question, abort=True, err=True)
        for each in tracked(doomed, "Runs pruned"):
            pruning.prune(campaign, each)
        click.echo(f"Freed {size}.")
    suggest_next(campaign)
