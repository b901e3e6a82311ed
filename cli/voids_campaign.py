"""What `voids train`, `evaluate` and `infer` do in a campaign, when no files are named."""

import json
from pathlib import Path

import click
from click.core import ParameterSource

from ..pipeline.campaign.campaign import Campaign
from ..pipeline.campaign.plan import Stage
from ..pipeline.campaign.settings import VoidConfig
from ..pipeline.campaign.survey import Record
from ..pipeline.campaign.void_requests import learn_as_far_as, trained_model
from ..pipeline.common.errors import InputError
from ..pipeline.voids.learning.evaluation import read_evaluation
from ..pipeline.voids.learning.model import read_model
from ..pipeline.voids.learning.training_set import read_training_set
from .context import any_campaign, suggest_next
from .void_results import inferences_text, print_evaluation, print_figures, print_model


def train(analysis: str | None, as_json: bool) -> None:
    campaign, records = _up_to_date("learn", analysis, files="--training-set")
    for name in () if as_json else records:
        path = campaign.layout.round(0).step("learn", name)
        print_model(read_model(path), path, as_json)
    _finish(campaign, records, as_json)


def evaluate(analysis: str | None, figures: Path | None, as_json: bool) -> None:
    campaign, records = _up_to_date("evaluate", analysis, files="--model")
    paths = campaign.layout.round(0)
    for name in records:
        found = read_evaluation(paths.step("evaluate", name))
        if not as_json:
            click.echo(f"{name}: " * (name != found.network), nl=False)
            print_evaluation(found, as_json)
        if figures:
            print_figures(read_training_set(paths.training), found, figures / name)
    _finish(campaign, records, as_json)


def infer(analysis: str | None, as_json: bool) -> None:
    campaign, records = _up_to_date("infer", analysis, files="a CATALOGUE")
    if not as_json:
        click.echo(inferences_text(records))
    _finish(campaign, records, as_json)


def model_of(analysis: str | None) -> Path:
    return trained_model(_campaign("--model"), analysis)


def _campaign(files: str) -> Campaign[VoidConfig]:
    try:
        return any_campaign().of(VoidConfig)
    except InputError as error:
        raise InputError(f"{error}\nTo work on files instead, give {files}.") from None


def _up_to_date(
    stage: Stage, analysis: str | None, *, files: str
) -> tuple[Campaign[VoidConfig], dict[str, Record]]:
    context = click.get_current_context()
    for option in context.command.params:
        given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if given and option.name not in ("analysis", "figures", "as_json"):
            raise InputError(f"{option.opts[-1]} goes with {files}. A campaign uses campaign.yaml.")
    campaign = _campaign(files)
    names = [analysis] if analysis else list(campaign.config.analyses)
    records = learn_as_far_as(campaign, stage, names).records(stage)
    return campaign, {name: records[name] for name in names}


def _finish(campaign: Campaign[VoidConfig], records: dict[str, Record], as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps(records))
    suggest_next(campaign)
