"""What every report says of its campaign: where it stands, what it cost and how it was made."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ..campaign.campaign import AnyCampaign
from ..campaign.plan import plan
from ..campaign.simulations import Simulation
from ..campaign.status import next_step
from ..campaign.survey import Record, Survey
from ..common.files import read_json, read_text
from .page import Block, Listing, Note, Section, Table
from .wording import amount, id_ranges


def standing(campaign: AnyCampaign, survey: Survey) -> list[Note]:
    """From the files alone, so that a scheduler that is down delays nothing."""
    busy = {each.id for each in survey.simulations if each.history.open}
    found = plan(campaign, survey, busy=busy)
    if found.ended:
        return [Note(f"The campaign has ended: {found.ended}.", found.by_budget)]
    runs = [each for each in survey.simulations if each.planned.role != "excluded"]
    done = f" {sum(each.measured for each in runs)} of {len(runs)} simulations are done."
    step = f" Next: `{next_step(campaign, survey, found, idle=not busy)}`." * (not found.blocked)
    notes = [Note(f"The campaign is unfinished.{done * bool(runs)}{step}", warning=True)]
    return notes + [Note(reason, warning=True) for reason in (found.held, found.blocked) if reason]


def cost_section(survey: Survey) -> Section:
    if not survey.simulations:
        return Section("Cost", [Note("This campaign has run no simulations of its own.")])
    groups = defaultdict[str, list[Simulation]](list)
    for each in sorted(survey.simulations, key=lambda each: each.planned.round):
        role = each.planned.role
        groups[f"Round {each.planned.round}" if role == "training" else role.title()].append(each)
    ordered = sorted(groups.items(), key=lambda group: not group[0].startswith("Round"))
    rows = [_cost_row(name, runs) for name, runs in ordered]
    if hours := survey.analysis_history.core_hours:
        rows.append(["Analysis jobs", "", "", "", amount(hours)])
    rows.append([*_cost_row("Total", survey.simulations)[:-1], amount(survey.core_hours)])
    caption = (
        "Jobs that have ended, with their failed attempts. Work done outside a job is not counted."
    )
    blocks: list[Block] = [Table(["", "Runs", "Done", "Attempts", "Core-hours"], rows, caption)]
    lost = defaultdict[str, list[int]](list)
    for each in (s for s in survey.simulations if s.given_up or s.planned.role == "excluded"):
        lost[each.history.failure or "excluded"].append(each.id)
    if reasons := [[id_ranges(ids), reason] for reason, ids in lost.items()]:
        blocks.append(Table(["Simulations", "Why they are not used"], reasons))
    return Section("Cost", blocks)


def provenance_section(
    campaign: AnyCampaign, facts: Mapping[str, object], results: Mapping[str, Sequence[Path]]
) -> Section:
    """`results` holds the records that each stage wrote."""
    rows = []
    for stage, paths in results.items():
        if records := [record for path in paths if (record := read_json(path))]:
            key = records[0].get("key", "") if len(records) == 1 else f"{len(records)} results"
            rows.append([stage, key, _software(records)])
    blocks: list[Block] = []
    if facts:
        blocks.append(Table(["Of", "Value"], [[name, _text(v)] for name, v in facts.items()]))
    if rows:
        caption = "A key is the hash of a result's settings and of all that it was made from."
        blocks.append(Table(["Stage", "Key", "Software"], rows, caption))
    blocks.append(Listing("campaign.yaml, as it is now", read_text(campaign.layout.config)))
    return Section("Provenance", blocks)


def _cost_row(name: str, runs: Sequence[Simulation]) -> list[str]:
    counts = len(runs), sum(s.measured for s in runs), sum(s.history.attempts for s in runs)
    return [name, *map(str, counts), amount(sum(each.history.core_hours for each in runs))]


def _software(records: Iterable[Record]) -> str:
    versions = defaultdict[str, dict[str, None]](dict)
    for record in records:
        for name, version in record.get("software", {}).items():
            versions[name][version] = None
    return ", ".join(f"{name} {' and '.join(found)}" for name, found in versions.items())


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.12g}"
    return value if isinstance(value, str) else json.dumps(value)
