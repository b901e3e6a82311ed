"""The parts of a forest report on the emulator's errors and on convergence."""

from collections.abc import Iterator
from functools import partial

from ..campaign.campaign import Campaign
from ..campaign.survey import Survey, finished_direct_test
from ..common.errors import DarkforestError
from ..common.files import read_json
from ..emulator.model import load_emulator
from ..emulator.table import read_training_table
from ..emulator.validation import leave_out, read_validation
from .labels import quantity_label
from .page import Note, Plate, Section, Table, typeset
from .results import Result
from .round_figures import Point, convergence_figure, validation_figure
from .wording import EMULATOR_SCORES, Record, direct_test_text, score_cells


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
            "seen it, so these errors are too small, perhaps by a third. For a paper, run "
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
    # A trained emulator covers every one of its own runs.
    shown = {key: each for key, each in EMULATOR_SCORES.items() if stored or key != "covered"}
    rows = [
        [name, *score_cells(each, shown)]
        for name, each in [*((f"{e['z']:g}", e) for e in scores["redshifts"]), ("All", scores)]
    ]
    header = ["z", *(typeset(name) for name, _ in shown.values())]
    return Section(title, [plate, Table(header, rows)])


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
            "The exploration term measures the emulator's error against the data's, and must "
            "fall below the dashed line."
        )
    if not all(point.current for point in (*limits, *exploration)):
        parts.append("Open points were found under earlier settings.")
    draw = partial(convergence_figure, limits, exploration, label=label, tolerances=tolerances)
    plate = Plate("convergence", "Round by round", " ".join(parts), draw)
    latest = next((each.proposal for each in reversed(survey.rounds) if each.proposal), None)
    notes = [_verdict(latest)] if latest else []
    if test := finished_direct_test(campaign, survey):
        notes.append(Note(f"{direct_test_text(test)}."))
    return Section(title, [*notes, plate])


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
