"""Void models, their scores and their inferences as text."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..pipeline.report.wording import VOID_SCORES, Record, id_ranges, score_cells
from .results import columns

if TYPE_CHECKING:
    from ..pipeline.voids.learning.evaluation import Evaluation
    from ..pipeline.voids.learning.model import Model
    from ..pipeline.voids.learning.training_set import TrainingSet


def print_model(model: "Model", path: Path, as_json: bool) -> None:
    summary = model.summary()
    if as_json:
        click.echo(json.dumps({"model": str(path), **summary}))
        return
    click.echo(
        f"Trained {model.settings.members} x {model.settings.network} on {len(model.seen)} "
        f"simulations for {model.settings.epochs} epochs: {path}"
    )
    for name, found in summary["parameters"].items():
        verdict = "" if found["constrained"] else "  unconstrained"
        click.echo(f"{name:>12}  validation R^2 {found['validation_r2']:5.2f}{verdict}")


def print_posteriors(posteriors: dict[str, dict[str, Any]], as_json: bool) -> None:
    if as_json:
        listed = [{"catalogue": name, **each} for name, each in posteriors.items()]
        click.echo(json.dumps({"catalogues": listed}))
        return
    for name, each in posteriors.items():
        click.echo(name + ": NOT CALIBRATED, far outside the training set" * bool(each["outside"]))
        for parameter, found in each["parameters"].items():
            value = "{mean:.4g} +- {sigma:.2g}".format(**found)
            if not found["constrained"]:
                value = f"unconstrained (the prior is {value})"
            click.echo(f"{parameter:>12}  {value}")


def print_evaluation(evaluation: "Evaluation", as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(evaluation.summary()))
        return
    pooled = f", pooled over {evaluation.folds} folds" if evaluation.folds > 1 else ""
    click.echo(f"{evaluation.network} on {len(evaluation.sim_id)} held-out simulations{pooled}")
    click.echo(" " * 12 + "".join(f"{title:>12}" for title, _ in VOID_SCORES.values()))
    for name, scores in evaluation.scores().items():
        cells = score_cells(scores, VOID_SCORES)
        verdict = "" if scores["constrained"] else "  unconstrained"
        click.echo("".join(f"{cell:>12}" for cell in (name, *cells)) + verdict)


def print_figures(training: "TrainingSet", evaluation: "Evaluation", folder: Path) -> None:
    from ..pipeline.report.void_figures import save_figures

    paths = save_figures(training, evaluation, folder)
    click.echo(f"Figures: {', '.join(map(str, paths))}", err=True)


def inferences_text(inferences: Mapping[str, Record]) -> str:
    """For each analysis and each of its mocks, the posterior beside the truth."""
    return "\n\n".join(
        _mock_text(name, mock, record["left_out"])
        for name, record in inferences.items()
        for mock in record["mocks"]
    )


def _mock_text(analysis: str, mock: Record, left_out: list[int]) -> str:
    rows = [("parameter", "mean", "sigma", "truth", "")] + [
        (
            name,
            f"{found['mean']:.4g}",
            f"{found['sigma']:.2g}",
            f"{mock['truth'][name]:.4g}",
            "" if found["constrained"] else "unconstrained: this is the prior",
        )
        for name, found in mock["parameters"].items()
    ]
    without = f", trained without simulations {id_ranges(left_out)}" if left_out else ""
    lines = [f"{analysis}, on mock simulation {mock['id']}{without}:", columns(rows)]
    if mock["outside"]:
        lines.append(f"NOT CALIBRATED: it lies far outside the training set ({mock['outside']})")
    return "\n".join(lines)
