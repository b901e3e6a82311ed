"""`train`, `validate` and `predict` on plain files."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..pipeline.common.errors import InputError
from ..pipeline.report.wording import EMULATOR_SCORES, score_cells
from .context import latest_emulator

if TYPE_CHECKING:
    from ..pipeline.emulator.settings import EmulatorSettings
    from ..pipeline.emulator.validation import DataErrors, Validation


def train_table(table: Path, recipe: str, output: Path, as_json: bool) -> None:
    """Train on a table and save the emulator."""
    from ..pipeline.common.files import replacing
    from ..pipeline.common.provenance import digest, file_digest, stamp
    from ..pipeline.emulator.settings import ALGORITHM_VERSION, EmulatorSettings
    from ..pipeline.emulator.table import read_training_table
    from ..pipeline.emulator.train import train

    training = read_training_table(table)
    if output.is_dir() or (output.exists() and output.samefile(table)):
        raise InputError(f"-o {output} is a folder or the table itself. Name a new file.")
    settings = EmulatorSettings.model_validate({"recipe": recipe})
    key = digest(file_digest(table), settings.model_dump(), ALGORITHM_VERSION)
    emulator = train(training, settings)
    with replacing(output) as temporary:
        emulator.save(temporary, stamp(key, settings=settings.model_dump()))
    if as_json:
        result = {
            "emulator": str(output),
            "recipe": recipe,
            "simulations": training.n_simulations,
            "param_names": emulator.param_names,
            "z": emulator.z.tolist(),
        }
        click.echo(json.dumps(result))
    else:
        click.echo(f"Trained the {recipe} recipe on {training.n_simulations} simulations: {output}")
    click.echo(
        f"Next: darkforest predict --emulator {output} --redshift {emulator.z[0]:g} POINTS.csv",
        err=True,
    )


def validate_table(
    table: Path,
    settings: "EmulatorSettings",
    folds: int | None,
    as_json: bool,
    *,
    data_errors: "DataErrors | float | None" = None,
) -> "Validation":
    """Cross-validate on a table. `data_errors` are fractional: a number or a function of z, k."""
    import numpy as np

    from ..pipeline.emulator.table import read_training_table
    from ..pipeline.emulator.validation import cross_validate

    if isinstance(data_errors, int | float):
        fraction = data_errors
        if not 0 < fraction < np.inf:
            raise InputError(f"The data's error is {fraction}. Give a fraction such as 0.1.")
        data_errors = lambda z, k: np.full(len(k), fraction)  # noqa: E731
    validation = cross_validate(read_training_table(table), settings, folds)
    summary = validation.summary(data_errors)
    if as_json:
        click.echo(json.dumps(summary))
    else:
        _print_validation(summary)
    return validation


@click.command()
@click.argument("points", metavar="POINTS.csv", type=click.Path(path_type=Path))
@click.option(
    "--emulator", "path", type=click.Path(path_type=Path), help="[default: the campaign's latest]"
)
@click.option("--redshift", type=float, required=True, help="One of the trained redshifts.")
@click.option("--extrapolate", is_flag=True, help="Predict outside what the training set covers.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON instead of CSV.")
def predict(
    points: Path, path: Path | None, redshift: float, extrapolate: bool, as_json: bool
) -> None:
    """Predict the flux power and its error.

    POINTS.csv has one row per point, and a header that names the emulator's parameters.
    """
    import numpy as np

    from ..pipeline.common.tables import read_table
    from ..pipeline.emulator.model import load_emulator

    emulator = load_emulator(path or latest_emulator())
    model = emulator.at(redshift)
    table = read_table(points)
    values = np.column_stack([table.column(name) for name in emulator.param_names])
    covered = model.coverage.covers(values)
    if not covered.all():
        first = int(covered.argmin())
        problem = (
            f"{points}, line {table.line_numbers[first]}: {model.coverage.reason(values[first])} "
            f"at z = {model.z:g}. Points not covered: {(~covered).sum()} of {len(covered)}."
        )
        if not extrapolate:
            raise InputError(f"{problem}\nMove them, or pass --extrapolate.")
        click.echo(f"Extrapolating. {problem}", err=True)
    with np.errstate(all="ignore"):
        p1d, sigma = model.predict(values, extrapolate=True)
    for row in np.flatnonzero(~np.isfinite(p1d + sigma).all(axis=1))[:1]:
        raise InputError(
            f"{points}, line {table.line_numbers[row]} has no finite prediction. "
            "Check the signs and units of its values."
        )
    if as_json:
        result = {
            "z": model.z,
            "k": emulator.k.tolist(),
            "k_units": emulator.k_units,
            "p1d": p1d.tolist(),
            "sigma": sigma.tolist(),
            "p1d_units": emulator.p1d_units,
            "covered": covered.tolist(),
        }
        click.echo(json.dumps(result))
        return
    click.echo(f"# z = {model.z:g}; k in {emulator.k_units}; p1d and sigma in {emulator.p1d_units}")
    click.echo("point,k,p1d,sigma")
    wavenumbers = [f"{k:.8g}" for k in emulator.k]
    for number, (powers, errors) in enumerate(zip(p1d, sigma, strict=True), 1):
        cells = zip(wavenumbers, powers.tolist(), errors.tolist(), strict=True)
        click.echo("\n".join(f"{number},{k},{power:.8g},{error:.4g}" for k, power, error in cells))


def _print_validation(summary: dict[str, Any]) -> None:
    redshifts = summary["redshifts"]
    click.echo(
        f"The {summary['recipe']} recipe on {summary['simulations']} simulations, "
        f"held out in {summary['folds']} folds"
    )
    _print_scores("z", [*((f"{each['z']:g}", each) for each in redshifts), ("all", summary)])
    click.echo(f"\nRms error by k in {summary['k_units']}")
    _print_by_k(summary, "rms_error", ".2%")
    if "error_over_data" in redshifts[0]:
        click.echo("\nRms error over the data's error")
        _print_by_k(summary, "error_over_data", ".3f")
    click.echo("\nThe worst runs")
    _print_scores("simulation", [(str(run["sim_id"]), run) for run in summary["worst_runs"]])


def _print_scores(heading: str, rows: list[tuple[str, dict[str, Any]]]) -> None:
    _print_row(heading, (title for title, _ in EMULATOR_SCORES.values()))
    for label, scores in rows:
        _print_row(label, score_cells(scores, EMULATOR_SCORES))


def _print_by_k(summary: dict[str, Any], key: str, style: str) -> None:
    redshifts = summary["redshifts"]
    _print_row("k", (f"z = {each['z']:g}" for each in redshifts))
    labels = [*(f"{k:.4g}" for k in summary["k"]), "all"]
    columns = [[*each[f"{key}_by_k"], each[key]] for each in redshifts]
    for label, *values in zip(labels, *columns, strict=True):
        _print_row(label, ("-" if value is None else format(value, style) for value in values))


def _print_row(label: str, cells: Iterable[str]) -> None:
    click.echo(f"{label:>10}" + "".join(f"{cell:>12}" for cell in cells))
