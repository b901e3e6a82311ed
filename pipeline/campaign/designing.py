"""The design stage: the initial hypercube, each proposed batch, and the side runs."""

import itertools
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict

from ..common.files import read_json, write_json, write_text
from ..common.provenance import stamp
from .campaign import AnyCampaign, storing
from .keys import plain
from .layout import record_of
from .settings import BaseConfig
from .simulations import Planned, read_design
from .survey import Record, Survey

Inputs = Mapping[str, float]


def design(campaign: AnyCampaign, survey: Survey, number: int) -> None:
    """Make the design of a round if it has none, and give new side runs their ids."""
    probe, layout = campaign.probe, campaign.layout
    registered = read_json(layout.side_runs) or {}
    new = {k: run for k, run in probe.side_runs().items() if k not in registered}
    inputs = {key: probe.side_run_inputs(run) for key, run in new.items()}
    discard_stale_design(campaign, len(survey.rounds))
    ids = free_ids(campaign, survey)
    if number == len(survey.rounds) == 0:
        write_design(campaign, 0, ids, initial_design(campaign.config), probe.keys.design)
    elif number == len(survey.rounds) and (proposal := survey.rounds[-1].proposal):
        batch = {next(ids): member for member in probe.next_batch(survey)}
        rows = [member["inputs"] for member in batch.values()]
        write_design(campaign, number, batch, rows, proposal["key"], targets=_targets(batch))
    for key, run in new.items():
        registered[key] = asdict(Planned(next(ids), number, run.role, inputs[key], run.overrides))
    if new:
        write_json(layout.side_runs, registered)


def extend_design(campaign: AnyCampaign, survey: Survey, batch: Sequence[Record]) -> None:
    """Add proposed runs to the latest round."""
    latest = survey.rounds[-1]
    path, targets = campaign.layout.round(latest.number).design, latest.design.get("targets", {})
    members: dict[int, Record] = {
        each.id: {"inputs": each.parameters, "target": targets.get(str(each.id), {})}
        for each in read_design(campaign.config, path, latest.number)
    }
    members.update(zip(free_ids(campaign, survey), batch, strict=False))
    # Its record stays in place throughout, since a design without one would be made afresh.
    rows = {sim_id: member["inputs"] for sim_id, member in members.items()}
    write_text(path, _design_text(campaign.config, rows.items()))
    write_json(record_of(path), {**latest.design, "targets": _targets(members)})


def free_ids(campaign: AnyCampaign, survey: Survey) -> Iterator[int]:
    """Side runs keep their ids, and their folders, even while no analysis wants them."""
    registered = (read_json(campaign.layout.side_runs) or {}).values()
    taken = {each.id for each in survey.simulations} | {each["id"] for each in registered}
    return (sim_id for sim_id in itertools.count() if sim_id not in taken)


def write_design(
    campaign: AnyCampaign,
    number: int,
    ids: Iterable[int],
    rows: Sequence[Inputs],
    key: str,
    **more: Record,
) -> None:
    config = campaign.config
    record = stamp(key, inputs=plain(config.inputs), seed=config.design.seed, **more)
    with storing(campaign.layout.round(number).design, record) as temporary:
        numbered = zip(itertools.islice(ids, len(rows)), rows, strict=True)
        temporary.write_text(_design_text(config, numbered))


def _design_text(config: BaseConfig, rows: Iterable[tuple[int, Inputs]]) -> str:
    lines = [",".join(["id", *config.parameters])] + [
        ",".join([str(sim_id), *(f"{row[name]:.12g}" for name in config.parameters)])
        for sim_id, row in rows
    ]
    return "\n".join(lines) + "\n"


def _targets(members: Mapping[int, Record]) -> Record:
    return {str(sim_id): member["target"] for sim_id, member in members.items()}


def discard_stale_design(campaign: AnyCampaign, number: int) -> None:
    """Remove a design that nothing was spent on, and those of its folders that hold only inputs."""
    path = campaign.layout.round(number).design
    if record_of(path).exists():
        for planned in read_design(campaign.config, path, number):
            paths = campaign.layout.simulation(planned.id)
            if paths.record.exists() and not paths.output.exists():
                shutil.rmtree(paths.folder)
        record_of(path).unlink()
        path.unlink()


def initial_design(config: BaseConfig) -> list[Inputs]:
    import numpy as np

    from .hypercube import maximin_hypercube

    varied = {name: ends for name, ends in config.ranges.items() if ends[0] < ends[1]}
    low, high = np.array(list(varied.values())).T
    rng = np.random.default_rng(config.design.seed)
    points = low + (high - low) * maximin_hypercube(config.design.runs, len(varied), rng)
    rows = [dict(zip(varied, point, strict=True)) for point in points.tolist()]
    return [config.completed(row) for row in (*rows, *config.design.extra_runs)]
