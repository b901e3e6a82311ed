"""The report of a forest campaign, put together from whatever is stored and up to date."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from ..campaign.campaign import Campaign
from ..campaign.layout import record_of
from ..campaign.survey import Survey, survey
from ..common.errors import DarkforestError
from ..common.files import read_json
from .accounts import cost_section, provenance_section, standing
from .analysis_section import analysis_section, folder_of
from .chains import getdist_files
from .citations import forest_citations
from .headline import bound_html, headline
from .latex import TABLE, constraints_table
from .page import Headline, Listing, Note, Page, Section, Table
from .results import Result, latest_result, why_not_sampled
from .round_sections import convergence_section, validation_section
from .simulation_section import simulation_section
from .wording import flags, prior_text


def forest_page(campaign: Campaign) -> Page:
    config, state = campaign.config, survey(campaign)
    names = dict.fromkeys([config.steering_name, *config.analyses])
    results = {name: latest_result(campaign, state, name) for name in names}
    headlines = [
        headline(result)
        if result
        else Headline(name, "No result", why_not_sampled(campaign, state, name))
        for name, result in results.items()
    ]
    files: dict[str, str] = {}
    sections, usable = [], {}
    for result in (each for each in results.values() if each and each.summary["converged"]):
        try:
            if result.has_samples:
                files |= getdist_files(result, f"{folder_of(result)}/chain")
            sections.append(analysis_section(result))
            usable[result.name] = result
        except DarkforestError as error:
            sections.append(Section(f"Analysis {result.name}", [Note(str(error), warning=True)]))
    if usable:
        files[TABLE] = constraints_table(list(usable.values()))
        sections.append(Section("LaTeX table", [Listing(TABLE, files[TABLE])]))
    steering = usable.get(config.steering_name)
    imported = state.imported["source"] if state.imported else None
    sections += [
        convergence_section(campaign, state, steering),
        simulation_section(campaign, state, steering),
        validation_section(campaign, state, steering),
        cost_section(state),
        provenance_section(campaign, _facts(campaign, state), _records(campaign, state, results)),
        forest_citations(config, imported=imported),
    ]
    subtitle = "Dark matter from the Lyman-alpha forest"
    title = campaign.layout.root.resolve().name
    lead: list[Note | Table] = [*standing(campaign, state)]
    lead += [_comparison(usable.values())] * (len(usable) > 1)
    return Page(title, subtitle, lead, headlines, sections, files)


def _comparison(results: Iterable[Result]) -> Table:
    rows = [
        [
            result.name,
            summary["model"],
            " + ".join(summary["data"]),
            bound_html(summary) if summary["limit"] else "none",
            prior_text(summary["limit"]) if summary["limit"] else "",
            f"{summary['fit']['chi_squared']:.1f} / {summary['fit']['points']}",
            ", ".join(flags(summary)),
        ]
        for result in results
        for summary in [result.summary]
    ]
    return Table(["Analysis", "Model", "Data", "95% bound", "Prior", "χ² / points", ""], rows)


def _facts(campaign: Campaign, state: Survey) -> dict[str, object]:
    """As the runs themselves state them."""
    record = state.imported or {}
    for round_ in (each for each in state.rounds if each.trained):
        record = read_json(record_of(campaign.layout.round(round_.number).training)) or {}
    facts = {"imported table": record.get("source"), **(record.get("cosmology") or {})}
    facts |= record.get("run", {}) | record.get("fixed_inputs", {})
    return {name: value for name, value in facts.items() if value is not None}


def _records(
    campaign: Campaign, state: Survey, results: Mapping[str, Result | None]
) -> dict[str, list[Path]]:
    layout = campaign.layout
    records = {"Spectra": [record_of(s.paths.flux) for s in state.simulations if s.measured]}
    for round_ in [each for each in state.rounds if each.trained][-1:]:
        emulator = layout.round(round_.number).emulator
        records[f"Emulator of round {round_.number}"] = [record_of(emulator)]
    for result in filter(None, results.values()):
        records[f"Analysis {result.name}"] = [
            layout.round(result.round.number).summary(result.name)
        ]
    return records
