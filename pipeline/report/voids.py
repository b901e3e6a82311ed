"""The report of a void campaign, put together from whatever is stored and up to date."""

from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path

from ..campaign.campaign import Campaign
from ..campaign.layout import record_of
from ..campaign.plan import Stage
from ..campaign.settings import VoidConfig
from ..campaign.survey import Round, Survey, survey
from ..voids.learning.evaluation import read_evaluation
from ..voids.learning.training_set import read_training_set
from .accounts import cost_section, provenance_section, standing
from .citations import void_citations
from .latex import TABLE, inference_table
from .page import Block, Headline, Listing, Note, Page, Plate, Section, Table, typeset
from .runs import planned_runs
from .simulation_section import design_plate
from .void_figures import coverage_figure, predictions_figure, properties_figure, slice_figure
from .void_headline import void_headlines
from .wording import STALE, VOID_SCORES, Record, score_cells


def void_page(campaign: Campaign[VoidConfig]) -> Page:
    config, state = campaign.config, survey(campaign)
    round_ = state.rounds[0] if state.rounds else Round(0, {})
    headlines, sections, files = [], [], {}
    for name in config.analyses:
        if tested := round_.record("evaluate", name):
            headlines += void_headlines(config, round_, name, tested)
            sections.append(Section(f"Analysis {name}", _analysis(campaign, round_, name, tested)))
        else:
            headlines.append(Headline(name, "No result", _why_untested(campaign, state, name)))
    if inferences := round_.records("infer"):
        files[TABLE] = inference_table(inferences)
        sections.append(Section("LaTeX table", [Listing(TABLE, files[TABLE])]))
    gathered = round_.record("gather", None) or {}
    facts = {**gathered.get("run", {}), **config.fixed_inputs} if gathered else {}
    sections += [
        Section("Simulations", list(_simulations(campaign, state, gathered=bool(gathered)))),
        cost_section(state),
        provenance_section(campaign, facts, _records(campaign, state, round_)),
        void_citations(config),
    ]
    title, subtitle = campaign.layout.root.resolve().name, "Cosmology from cosmic voids"
    return Page(title, subtitle, standing(campaign, state), headlines, sections, files)


def _analysis(
    campaign: Campaign[VoidConfig], round_: Round, name: str, tested: Record
) -> list[Block]:
    evaluation = cache(partial(read_evaluation, campaign.layout.round(0).step("evaluate", name)))
    rows = [
        [
            parameter,
            *score_cells(found, VOID_SCORES),
            "" if found["constrained"] else "unconstrained",
        ]
        for parameter, found in tested["parameters"].items()
    ]
    scores = Table(
        ["Parameter", *(typeset(title) for title, _ in VOID_SCORES.values()), ""],
        rows,
        f"On {tested['simulations']} held-out simulations. Calibrated errors have χ² near 1, "
        "with 68% of truths in 1 sigma and 95% in 2.",
    )
    blocks: list[Block] = [
        scores,
        Plate(
            f"analyses/{name}/predictions",
            "Inferred against true",
            "For simulations that the networks never saw. Grey points only restate the prior.",
            lambda: predictions_figure(evaluation()),
        ),
        Plate(
            f"analyses/{name}/coverage",
            "Coverage",
            "How often the truth lies in each interval. Lines below the band claim too much.",
            lambda: coverage_figure(evaluation()),
        ),
    ]
    if model := round_.record("learn", name):
        settings = (f"{key}: {v}" for key, v in model["settings"].items() if v not in (None, {}))
        blocks.append(Listing("The networks' settings, as trained", "\n".join(settings)))
    return blocks


def _simulations(
    campaign: Campaign[VoidConfig], state: Survey, *, gathered: bool
) -> Iterator[Block]:
    if (runs := planned_runs(state)) is None:
        yield Note("There is no design to show.", warning=True)
        return
    yield from design_plate(runs)
    if not gathered:
        yield Note("There is no up-to-date training set, so no voids to show.", warning=True)
        return
    training = cache(partial(read_training_set, campaign.layout.round(0).training))
    caption = "Means over the voids of all training runs, with their errors."
    yield Plate("properties", "Void properties", caption, lambda: properties_figure(training()))
    caption = "Each void is drawn as the sphere of its volume, where the plane cuts that."
    yield Plate("slice", "The voids in one plane", caption, lambda: slice_figure(training()))


def _why_untested(campaign: Campaign[VoidConfig], state: Survey, name: str) -> str:
    if not state.rounds:
        return "There is no design yet."
    if campaign.layout.round(0).step("evaluate", name).exists():
        return STALE
    if not state.rounds[0].training_key:
        return "The simulations have not all finished."
    if state.rounds[0].record("learn", name):
        return "The networks have not been tested. Run `darkforest voids evaluate`."
    return "The networks have not been trained. Run `darkforest voids train`."


def _records(campaign: Campaign[VoidConfig], state: Survey, round_: Round) -> dict[str, list[Path]]:
    records = {"Voids": [record_of(each.result) for each in state.simulations if each.measured]}
    stages: dict[Stage, str] = {"learn": "Networks", "infer": "Inference"}
    for stage, title in stages.items():
        for name in round_.records(stage):
            records[f"{title} of {name}"] = [record_of(campaign.layout.round(0).step(stage, name))]
    return records
