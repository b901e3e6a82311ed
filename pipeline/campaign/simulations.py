"""Where each simulation stands, from its records alone."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ..common.errors import InputError
from ..common.files import listing, read_json
from ..common.provenance import require_known_format
from ..common.tables import read_table
from .keys import RunKeys
from .layout import SimulationPaths, record_of
from .records import History
from .settings import BaseConfig

Role = Literal["training", "mock", "calibration", "test", "excluded"]


@dataclass(frozen=True)
class Planned:
    """A row of a design, or a side run with its changes to the simulation settings."""

    id: int
    round: int
    role: Role
    parameters: Mapping[str, float]
    overrides: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Simulation:
    """It is `committed` once it has cost something or is queued: then its inputs cannot change.

    `conflict` says how the settings would change them all the same.
    """

    planned: Planned
    paths: SimulationPaths
    key: str
    result: Path
    measurement_key: str
    result_key: str
    prepared: bool
    committed: bool
    simulated: bool
    measured: bool
    pruned: bool
    claimed: bool
    history: History
    conflict: str | None

    @property
    def id(self) -> int:
        return self.planned.id

    @property
    def given_up(self) -> bool:
        return not self.measured and self.history.failure is not None


def read_design(config: BaseConfig, path: Path, number: int) -> list[Planned]:
    table, excluded = read_table(path), set(config.training.exclude)
    columns = {name: table.column(name) for name in config.parameters}
    ids = [int(each) for each in table.column("id")]
    try:
        for name, values in columns.items():
            config.require_valid_input(name, *values)
    except ValueError as error:
        raise InputError(f"{path}: {error}. Restore that value.") from None
    return [
        Planned(
            sim_id,
            number,
            "excluded" if sim_id in excluded else "training",
            {name: values[row] for name, values in columns.items()},
        )
        for row, sim_id in enumerate(ids)
    ]


def look_at(
    planned: Planned,
    paths: SimulationPaths,
    keys: RunKeys[BaseConfig],
    history_of: Callable[[int, str], History],
) -> Simulation:
    names, section = listing(paths.folder), keys.config.measurement
    record = read_json(paths.record) if paths.record.name in names else None
    file = paths.result(section)
    result = read_json(record_of(file)) if file.name in names else None
    for each in filter(None, (record, result)):
        require_known_format(each, paths.folder)
    key = keys.simulation(planned)
    simulated, pruned = paths.simulated.name in names, paths.pruned.name in names
    history = history_of(planned.id, record["key"] if record else key)
    committed = bool(record) and (
        history.open
        or simulated
        or result is not None
        or paths.claim.name in names
        or any(name.startswith(("PART_", "checkpoint")) for name in listing(paths.output))
    )
    conflict = None
    if record and committed and record["key"] != key:
        # With no setting changed, it is darkforest that has: a finished run stays what it is.
        wanted = {**keys.simulation_settings, **planned.overrides}
        conflict = _difference("simulation.", record["settings"], wanted) or _difference(
            "its design's ", record["parameters"], planned.parameters
        )
        key = record["key"]
    elif record and record["key"] != key:
        history = history_of(planned.id, key)
    measurement_key = keys.measurement(key)
    if pruned and not (result and result["measurement_key"] == measurement_key):
        if result:
            measurement_key = result["measurement_key"]
            changed = _difference(f"{section}.", result["settings"], keys.measurement_settings)
            conflict = conflict or (changed and f"{changed}, and its snapshots have been pruned")
        else:
            conflict = f"its {record_of(file).name} is gone, and its snapshots have been pruned"
    result_key = keys.result(measurement_key)
    return Simulation(
        planned,
        paths,
        key,
        file,
        measurement_key,
        result_key,
        prepared=bool(record and record["key"] == key),
        committed=committed,
        simulated=simulated,
        measured=bool(result and result["key"] == result_key),
        pruned=pruned,
        claimed=paths.claim.name in names,
        history=history,
        conflict=conflict if planned.role != "excluded" else None,
    )


def _difference(prefix: str, was: Mapping[str, Any], now: Mapping[str, Any]) -> str | None:
    for name in (name for name in was if name in now and was[name] != now[name]):
        if name == "uv_table":
            return f"{prefix}{name} is not the table that it was made with"
        within = isinstance(was[name], dict) and _difference(
            f"{prefix}{name}.", was[name], now[name]
        )
        return within or f"{prefix}{name} is {now[name]}, but it was made with {was[name]}"
    return None


def common_provenance(simulations: Sequence[Simulation]) -> dict[str, Any]:
    """What every run's result states of how it was made, which must be the same for all."""
    if not simulations:
        raise InputError("No run is left to train on. Exclude fewer.")
    runs = {each.id: (read_json(record_of(each.result)) or {})["run"] for each in simulations}
    first: dict[str, Any] = runs[simulations[0].id]
    for name in first:
        values = [run[name] for run in runs.values()]
        usual = max(values, key=values.count)
        if odd := {sim_id: run[name] for sim_id, run in runs.items() if run[name] != usual}:
            raise InputError(
                f"A training set cannot mix runs: the {name} of simulation {min(odd)} is "
                f"{odd[min(odd)]}, and of most others {usual}. Set training.exclude: {list(odd)}, "
                "or delete those folders and run them again."
            )
    return first
