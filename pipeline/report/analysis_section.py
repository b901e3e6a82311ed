"""The part of a forest report that belongs to one analysis."""

from functools import partial

from .labels import exponent_of, rounded
from .page import Block, Note, Plate, Section, Table
from .posterior_figures import corner_columns, corner_figure, fit_figure, marginal_figure
from .results import Result


def folder_of(result: Result) -> str:
    return f"analyses/{result.name}"


def analysis_section(result: Result) -> Section:
    """Of a result whose posterior can be built."""
    summary, folder = result.summary, folder_of(result)
    blocks: list[Block] = []
    model = result.posterior.model
    if model.limit and model.limit.parameter in summary["parameters"]:
        caption = (
            "Marginalized over all else, across the whole prior. The prior has the same area, and "
            "is drawn without the constraints that tie it to other parameters."
        )
        draw = partial(marginal_figure, result, model.limit.parameter)
        blocks.append(Plate(f"{folder}/bound", "The bounded parameter", caption, draw))
    caption = (
        "The prediction is that of the best sample. Residuals are data less prediction, in units "
        "of each point's own error, which may be correlated with its neighbours'."
    )
    draw = partial(fit_figure, result)
    blocks.append(Plate(f"{folder}/fit", "The data and the best fit", caption, draw))
    if summary["parameters"].keys() - {model.limit and model.limit.parameter}:
        draw = partial(corner_figure, result)
        blocks.append(Plate(f"{folder}/corner", "The posterior", _corner_caption(result), draw))
    if result.has_samples:
        blocks.append(_parameter_table(result))
    else:
        blocks.append(Note("Every parameter is fixed, so there is no posterior to draw."))
    return Section(f"Analysis {result.name}", blocks)


def _corner_caption(result: Result) -> str:
    columns, redshifts = corner_columns(result)
    caption = "GetDist's densities" + ", with contours of 68% and 95%" * (len(columns) > 1) + "."
    if len(redshifts) > 1:
        caption += " Each colour shows one redshift's parameters; dark grey, those that all share."
    if hidden := len(result.summary["parameters"]) - sum(map(len, columns)):
        caption += f" The table and the chain have the {hidden} for which there is no room."
    return caption


def _parameter_table(result: Result) -> Table:
    summary, rows = result.summary, []
    for quantity in result.posterior.prior.sampled:
        marginal, truth = summary["parameters"][quantity.name], summary["truth"].get(quantity.name)
        numbers = [marginal["median"], *marginal["interval_68"], *marginal["interval_95"]]
        scale = 10.0 ** (exponent := exponent_of(*numbers))
        shown = rounded([each / scale for each in (*numbers, truth or 0)], marginal["std"] / scale)
        shown = [f"{each}e{exponent}" if exponent else each for each in shown]
        prior = f"{quantity.low:.5g} to {quantity.high:.5g}"
        if quantity.sigma < float("inf"):
            prior += f", Gaussian {quantity.mean:.5g} ± {quantity.sigma:.3g}"
        intervals = " to ".join(shown[1:3]), " to ".join(shown[3:5])
        true = [shown[5] if truth is not None else ""] * bool(summary["truth"])
        rows.append([quantity.name, shown[0], *intervals, *true, prior])
    header = ["Parameter", "Median", "68%", "95%", *["Truth"] * bool(summary["truth"]), "Prior"]
    caption = (
        f"{summary['effective_samples']:,.0f} effective samples, from {summary['walkers']} walkers "
        f"over {summary['steps'] / summary['autocorrelation_steps']:.0f} autocorrelation times. "
        f"GetDist opens them as `{folder_of(result)}/chain`."
    )
    return Table(header, rows, caption)
