"""The parts of a forest report on its simulations, its emulator and their convergence."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from ..campaign.campaign import Campaign
from ..campaign.side_runs import mock_run
from ..campaign.survey import Survey
from ..common.arrays import Floats
from ..common.errors import DarkforestError
from ..common.files import read_json
from ..emulator.model import load_emulator
from ..emulator.table import read_training_table
from ..emulator.validation import leave_out, read_validation
from ..inference.theory import has_transfer
from ..physics.parameters import TRANSFER
from .labels import quantity_label
from .page import Block, Note, Plate, Section, Table
from .results import Result
from .round_figures import Point, convergence_figure, validation_figure
from .run_figures import MOCK, design_figure, history_figure, hull_figure, transfer_figure
from .runs import Runs, training_runs
from .wording import Record

_MOST_INPUTS = 11
_SCORES = {
    "rms_error": ("Rms error", ".2%"),
    "max_error": ("Largest", ".1%"),
    "pull_rms": ("Rms pull", ".2f"),
    "within_1_sigma": ("Within 1 sigma", ".0%"),
    "within_2_sigma": ("Within 2 sigma", ".0%"),
}


def simulation_section(campaign: Campaign, survey: Survey, result: Result | None) -> Section:
    """`result` is the steering analysis's, to lay over the runs."""
    if (runs := training_runs(campaign, survey)) is None:
        return Section("Simulations", [Note("There is no design to show.", warning=True)])
    return Section("Simulations", [*_inputs(runs, survey, result), *_thermal(runs, result)])


def validation_section(campaign: Campaign, survey: Survey, result: Result | None) -> Section:
    title = "Cross-validation"
    if (round_ := next((each for each in reversed(survey.rounds) if each.trained), None)) is None:
        return Section(title, [Note("There is no up-to-date emulator to test.", warning=True)])
    paths = campaign.layout.round(round_.number)
    try:
        table = read_training_table(paths.training)
        stored = read_validation(paths.validation, table, key=round_.emulator_key)
        validation = stored or leave_out(table, load_emulator(paths.emulator))
    except DarkforestError as error:
        return Section(title, [Note(str(error), warning=True)])
    method = "The emulator was trained afresh without each."
    if not stored:
        method = (
            "Each was taken out of the trained emulator, whose hyperparameters and error bars had "
            "seen it, so these errors are somewhat too small. For a paper, run "
            "`darkforest validate`, which trains afresh, and then this report again."
        )
    caption = (
        f"The {table.n_simulations} runs of round {round_.number}, held out in {validation.folds} "
        f"folds. {method} Left: the error within which most runs lie, over the whole design and "
        "not only the posterior. Right: errors over the emulator's own, against a unit Gaussian; "
        "the outermost bins hold all that lies beyond them."
    )
    errors = result.analyst.fractional_errors() if result else None
    plate = Plate("validation", title, caption, partial(validation_figure, validation, errors))
    scores = validation.summary()
    rows = [
        [name, *(format(each[key], style) for key, (_, style) in _SCORES.items())]
        for name, each in [*((f"{e['z']:g}", e) for e in scores["redshifts"]), ("All", scores)]
    ]
    return Section(title, [plate, Table(["z", *(name for name, _ in _SCORES.values())], rows)])


def convergence_section(campaign: Campaign, survey: Survey, result: Result | None) -> Section:
    title, tolerances = "Convergence", campaign.config.propose.convergence
    if survey.imported:
        return Section(title, [Note("An imported table has one round, and proposes no runs.")])
    limits = list(_limits(result)) if result and result.summary["limit"] else []
    exploration = [
        Point(each.number, proposal["exploration"], 0, each.proposal is not None)
        for each in survey.rounds
        if (proposal := read_json(campaign.layout.round(each.number).proposal))
    ]
    if not (limits or exploration):
        return Section(title, [Note("No round has a limit or a proposal yet.", warning=True)])
    label, parts = "", []
    if result and limits:
        prior = result.posterior.prior
        bounded = prior.quantities[prior.index[result.summary["limit"]["parameter"]]]
        label = quantity_label(bounded, result.posterior).on_axis()
        parts.append(
            f"The 95% limit of `{result.name}`, with its Monte Carlo error; the band is as wide "
            f"as the {tolerances.limit_dex:g} dex by which it may still move."
        )
    if exploration:
        parts.append(
            "The exploration term is the largest among the runs that each round proposed, and must "
            "fall below the dashed line."
        )
    if not all(point.current for point in (*limits, *exploration)):
        parts.append("Open points were found under earlier settings.")
    draw = partial(convergence_figure, limits, exploration, label=label, tolerances=tolerances)
    plate = Plate("convergence", "Round by round", " ".join(parts), draw)
    latest = next((each.proposal for each in reversed(survey.rounds) if each.proposal), None)
    return Section(title, [*([_verdict(latest)] if latest else []), plate])


def _verdict(proposal: Record) -> Note:
    if proposal["converged"]:
        return Note(f"Converged in round {proposal['round']}: no more simulations are needed.")
    reasons = "; ".join(proposal["unmet"])
    return Note(f"Not converged in round {proposal['round']}: {reasons}.", warning=True)


def _limits(result: Result) -> Iterator[Point]:
    """Those of every round that bound the same quantity as the latest does."""
    latest = result.summary["limit"]
    for round_ in result.survey.rounds:
        summary = read_json(result.campaign.layout.round(round_.number).summary(result.name))
        limit, analysis = summary and summary["limit"], round_.analyses.get(result.name)
        if limit and all(limit[key] == latest[key] for key in ("parameter", "symbol", "unit")):
            current = bool(analysis and analysis.summary)
            yield Point(round_.number, limit["value"], limit["monte_carlo_error"], current)


def _inputs(runs: Runs, survey: Survey, result: Result | None) -> Iterator[Block]:
    count, waiting = len(runs.round), not runs.done.all()
    if has_transfer(list(runs.inputs)):
        caption = f"Of the {count} training runs." + " Dotted ones have not finished." * waiting
        draw = partial(transfer_figure, runs, _marked_shapes(result) if result else {})
        yield Plate("transfer", "Transfer functions", caption, draw)
    else:
        yield Note("The table has no alpha, beta and gamma, so no transfer functions.")
    if names := runs.varied[:_MOST_INPUTS]:
        caption = f"The {count} training runs." + " Open points have not finished." * waiting
        if survey.imported:
            caption += f" The table's parameters are those at z = {runs.z[0]:g}."
        if hidden := runs.varied[_MOST_INPUTS:]:
            caption += f" There is no room for {', '.join(hidden)}."
        yield Plate("design", "The design", caption, partial(design_figure, runs, names))


def _thermal(runs: Runs, result: Result | None) -> Iterator[Block]:
    if not runs.thermal:
        yield Note("The table has no T0, gamma_igm or u0, so no thermal histories.")
        return
    if not runs.done.any():
        yield Note("No run has been measured, so there are no thermal histories.", warning=True)
        return
    sampled = result and any(name.startswith("T0_z") for name in result.summary["parameters"])
    overlay = ""
    if result and sampled:
        overlay = f" In orange, 68% and 95% of the posterior of `{result.name}`."
        overlay += " Stars mark the truth." * bool(result.summary["truth"])
    caption = f"Of each finished run, at its snapshots.{overlay}"
    yield Plate("thermal", "Thermal histories", caption, partial(history_figure, runs, result))
    if runs.thermal.keys() >= {"T0", "u0"}:
        caption = "The dotted line is the hull of all finished runs."
        caption += " The sampler keeps to the shaded one, of those within the priors." * bool(
            sampled
        )
        draw = partial(hull_figure, runs, result)
        yield Plate("hull", "The (T0, u0) hull", caption + overlay, draw)


def _marked_shapes(result: Result) -> dict[str, Floats]:
    """The model at its limit, with all else at the best sample; and the mock."""
    marked, prior = {}, result.posterior.prior
    if limit := result.summary["limit"]:
        point = result.summary["fit"]["best_sample"] | {limit["parameter"]: limit["value"]}
        values = prior.expand(np.array([[point[each.name] for each in prior.sampled]]))
        marked["At the 95% limit"] = result.posterior.likelihood.theory.shape(values)[0]
    for mock in [each.mock for each in result.analyst.settings.data if each.mock][:1]:
        run = result.survey.side_runs[mock_run(result.campaign.config, result.name, mock).key]
        marked[MOCK] = np.array([run.planned.parameters[name] for name in TRANSFER])
    return marked
