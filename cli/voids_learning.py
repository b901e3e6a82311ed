"""`voids gather`, `train`, `infer` and `evaluate`."""

import json
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ..pipeline.common.errors import InputError
from ..pipeline.report.wording import id_ranges
from .context import complete_analysis, json_option
from .option_settings import settings_from
from .void_results import print_evaluation, print_figures, print_model, print_posteriors

if TYPE_CHECKING:
    pass

Result = TypeVar("Result")

_PATH = click.Path(path_type=Path)
_FAULTS_SHOWN = 10

_device_option = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="[default: a GPU if there is one]",
)
_model_option = click.option(
    "--model", "path", type=_PATH, help="From `voids train`.  [default: the campaign's]"
)
_analysis_option = click.option(
    "--analysis", shell_complete=complete_analysis, help="In a campaign, only this one."
)
_assume_same_option = click.option(
    "--assume-same", is_flag=True, help="Vouch for finder settings or a box that are not recorded."
)


@click.command()
@click.argument("tree", type=_PATH)
@click.option("--parameters", type=_PATH, required=True, help="The table; row i is simulation i.")
@click.option(
    "--pattern", default="centers_all_*.out", show_default=True, help="Names of the catalogues."
)
@click.option("-o", "--output", type=_PATH, required=True, help="The training set to write.")
@json_option
def gather(tree: Path, parameters: Path, pattern: str, output: Path, as_json: bool) -> None:
    """Make a training set of a GIGANTES or VIDE folder."""
    from ..pipeline.voids.learning.training_set import read_training_set, write_training_set
    from ..pipeline.voids.learning.tree import read_tree

    _require_replaceable(output, read_training_set, "a training set")
    training, missing = read_tree(tree, parameters, pattern=pattern)
    write_training_set(output, training)
    if as_json:
        found = {"simulations": len(training), "voids": len(training.voids), "missing": missing}
        click.echo(json.dumps(found | {"param_names": training.param_names}))
    else:
        click.echo(
            f"{len(training)} catalogues of {training.n_voids.mean():,.0f} voids on average, with "
            f"{', '.join(training.param_names)}: {output}"
        )
        if missing:
            click.echo(f"Missing, {len(missing)} in all: {id_ranges(missing)}")
        for fault in [each for each in missing.values() if each][:_FAULTS_SHOWN]:
            click.echo(f"Unreadable: {fault}")
    _suggest("train --training-set", output, "-o model.h5")


@click.command()
@click.option("--training-set", "source", type=_PATH, help="From `voids gather`.")
@click.option("-o", "--output", type=_PATH, help="The model to write.")
@click.option(
    "--network",
    type=click.Choice(["deep_sets", "histograms", "ellipticity", "contrast"]),
    help="Deep sets, or both histograms, or one.  [default: deep_sets]",
)
@click.option("--seed", type=int, help="Of the split, the search and the weights.  [default: 0]")
@click.option("--members", type=int, help="Networks in the ensemble, 1 to 9.  [default: 9]")
@click.option("--epochs", type=int, help="[default: to suit the number of simulations]")
@click.option("--batch-size", type=int, help="Catalogues in each step.")
@click.option("--width", type=int, help="Neurons in each hidden layer.")
@click.option("--layers", type=int, help="Hidden layers (histograms only).")
@click.option("--dropout", type=float, help="Dropout rate (histograms only).")
@click.option("--learning-rate", type=float, help="AdamW's peak rate.")
@click.option("--weight-decay", type=float, help="AdamW's weight decay.")
@click.option("--cell-size", type=float, help="Merge voids this alike; 0 for none.  [default: 0.5]")
@click.option("--trials", type=int, help="Search the hyperparameters first.  [default: 0]")
@click.option(
    "--range",
    "ranges",
    type=(str, float, float),
    multiple=True,
    metavar="NAME LOW HIGH",
    help="A search range in place of the paper's.",
)
@click.option("--journal", type=_PATH, help="Of the search.  [default: OUTPUT.journal]")
@click.option(
    "--worker",
    type=(int, int),
    metavar="I N",
    help="Only run share I, from 0, of a search that N jobs divide.",
)
@_analysis_option
@_device_option
@json_option
def train(
    source: Path | None,
    output: Path | None,
    analysis: str | None,
    ranges: tuple[tuple[str, float, float], ...],
    journal: Path | None,
    worker: tuple[int, int] | None,
    device: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Train networks that infer cosmology from voids: a campaign's, or on a training set."""
    if source is None:
        from . import voids_campaign

        voids_campaign.train(analysis, as_json)
        return
    if output is None:
        raise InputError("--training-set needs -o MODEL, the file to write.")
    _refuse_analysis(analysis)
    from ..pipeline.voids.learning import search
    from ..pipeline.voids.learning import train as learn
    from ..pipeline.voids.learning.model import read_model, write_model
    from ..pipeline.voids.learning.settings import LearningSettings
    from ..pipeline.voids.learning.training_set import read_training_set

    spans = {name.replace("-", "_"): (low, high) for name, low, high in ranges}
    settings = settings_from(LearningSettings, ranges=spans, **options)
    if (worker or ranges or journal) and not settings.trials:
        raise InputError("--worker, --range and --journal are for a search. Add --trials N.")
    index, workers = worker or (0, 1)
    if not 0 <= index < workers:
        raise InputError(f"--worker {index} {workers}: count the workers from 0 to N - 1.")
    training = read_training_set(source)
    earlier = _require_replaceable(output, read_model, "a model")
    journal = journal or output.with_name(f"{output.name}.journal")
    ran = search.search(training, settings, journal, worker=index, workers=workers, device=device)
    if worker:
        click.echo(json.dumps({"trials": ran}) if as_json else f"Ran {ran} trials: {journal}")
        click.echo("Next: the same command without --worker, once all have ended", err=True)
        return
    settings = search.tuned(training, settings, journal).resolved(len(training))
    if earlier and (earlier.training_key, earlier.settings) == (training.key, settings):
        model = earlier
    else:
        write_model(output, model := learn.train(training, settings, device=device))
    print_model(model, output, as_json)
    _suggest("evaluate --model", output, "--training-set", source)


@click.command()
@click.argument("catalogues", metavar="[CATALOGUE]...", type=_PATH, nargs=-1)
@_model_option
@_analysis_option
@_assume_same_option
@click.option("--extrapolate", is_flag=True, help="Accept what lies far outside the training set.")
@_device_option
@json_option
def infer(
    catalogues: tuple[Path, ...],
    path: Path | None,
    analysis: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """The mean and standard deviation of each parameter.

    A CATALOGUE is a file from `voids find`, or the folder of a VIDE sample. With none, this
    takes the campaign's mocks.
    """
    if not catalogues:
        from . import voids_campaign

        voids_campaign.infer(analysis, as_json)
        return
    if path is None:
        from .voids_campaign import model_of

        path = model_of(analysis)
    else:
        _refuse_analysis(analysis)
    from ..pipeline.voids.learning import inference
    from ..pipeline.voids.learning.model import read_model
    from ..pipeline.voids.store import read_catalogue

    model = read_model(path)
    named = {str(each): read_catalogue(each) for each in catalogues}
    print_posteriors(inference.infer(model, named, **options), as_json)


@click.command()
@_model_option
@_analysis_option
@click.option(
    "--training-set",
    "source",
    type=_PATH,
    help="Its own, or another; only catalogues that it never saw are used.",
)
@click.option(
    "--cross-validate", is_flag=True, help="Hold out each tenth in turn; trains nine more models."
)
@click.option("--figures", type=_PATH, help="A folder for the figures, as PDF.")
@_assume_same_option
@_device_option
@json_option
def evaluate(
    path: Path | None,
    analysis: str | None,
    source: Path | None,
    cross_validate: bool,
    figures: Path | None,
    assume_same: bool,
    device: str,
    as_json: bool,
) -> None:
    """Score a model on simulations that it never saw."""
    if path is None:
        from . import voids_campaign

        voids_campaign.evaluate(analysis, figures, as_json)
        return
    if source is None:
        raise InputError("--model needs --training-set, the catalogues to score it on.")
    _refuse_analysis(analysis)
    from ..pipeline.voids.learning import evaluation
    from ..pipeline.voids.learning.model import read_model
    from ..pipeline.voids.learning.training_set import read_training_set

    model, training = read_model(path), read_training_set(source)
    if cross_validate:
        found = evaluation.cross_validate(model, training, device=device)
    else:
        found = evaluation.evaluate(model, training, assume_same=assume_same, device=device)
    print_evaluation(found, as_json)
    if figures:
        print_figures(training, found, figures)
    _suggest("infer --model", path, "CATALOGUE")


def _refuse_analysis(analysis: str | None) -> None:
    if analysis:
        raise InputError("--analysis names a part of a campaign. Leave it out, or name no files.")


def _require_replaceable(output: Path, read: Callable[[Path], Result], kind: str) -> Result | None:
    """What is at `output` already. Only a file of the same kind is ever overwritten."""
    try:
        return read(output) if output.exists() else None
    except InputError:
        raise InputError(
            f"-o {output} exists, and is not {kind} that can be read. Delete it or name another."
        ) from None


def _suggest(*words: str | Path) -> None:
    quoted = (shlex.quote(str(each)) if isinstance(each, Path) else each for each in words)
    click.echo(f"Next: darkforest voids {' '.join(quoted)}", err=True)
