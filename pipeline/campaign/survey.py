"""Where a campaign stands, from its files. It reads only JSON and designs, and imports no NumPy."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..common.errors import InputError
from ..common.files import read_json
from ..common.provenance import require_known_format
from .campaign import AnyCampaign
from .layout import record_of
from .records import History, JobRecord, Orders, history, read_jobs, read_orders
from .simulations import Planned, Simulation, look_at, read_design

if TYPE_CHECKING:
    from .plan import Stage

Record = Mapping[str, Any]


@dataclass(frozen=True)
class Analysis:
    """`summary` is None unless it is up to date."""

    chain_key: str
    key: str
    summary: Record | None


@dataclass(frozen=True)
class Step:
    """`record` is None unless it is up to date."""

    key: str
    record: Record | None


@dataclass(frozen=True)
class Round:
    """A round is complete, and has a `training_key`, once all runs up to it are settled.

    `analyses` holds those whose side runs are done too. `proposal` is None unless up to date.
    A round on voids has `steps` instead, by stage and analysis.
    """

    number: int
    design: Record
    training: Sequence[Simulation] = ()
    left_out: Sequence[Simulation] = ()
    training_key: str = ""
    emulator_key: str = ""
    trained: bool = False
    analyses: Mapping[str, Analysis] = field(default_factory=dict)
    proposal_key: str = ""
    proposal: Record | None = None
    approved: bool = False
    steps: Mapping[tuple["Stage", str | None], Step] = field(default_factory=dict)

    def record(self, stage: "Stage", analysis: str | None) -> Record | None:
        step = self.steps.get((stage, analysis))
        return step.record if step else None

    def records(self, stage: "Stage") -> dict[str, Record]:
        """Of each analysis in which that stage is up to date."""
        steps = ((name, step) for (own, name), step in self.steps.items() if own == stage)
        return {name: step.record for name, step in steps if name and step.record}

    @property
    def core_hours_per_run(self) -> float:
        return sum(each.history.core_hours for each in self.training) / max(len(self.training), 1)


@dataclass(frozen=True)
class Survey:
    """`rounds` stops before a design that is stale and that nothing has been spent on."""

    rounds: Sequence[Round]
    simulations: Sequence[Simulation]
    side_runs: Mapping[str, Simulation]
    side_runs_missing: bool
    imported: Record | None
    jobs: Sequence[JobRecord]
    orders: Orders
    analysis_history: History
    conflict: str | None

    @property
    def core_hours(self) -> float:
        return sum(each.core_hours for job in self.jobs for each in job.outcomes.values())

    @property
    def latest_complete(self) -> Round | None:
        return next((each for each in reversed(self.rounds) if each.training_key), None)

    @property
    def converged(self) -> bool:
        proposal = self.rounds[-1].proposal if self.rounds else None
        return bool(proposal and proposal["converged"])

    def simulation(self, sim_id: int) -> Simulation | None:
        return next((each for each in self.simulations if each.id == sim_id), None)

    def require_no_conflict(self) -> "Survey":
        if self.conflict:
            raise InputError(self.conflict)
        return self


def survey(campaign: AnyCampaign) -> Survey:
    return _Surveyor(campaign).survey()


class _Surveyor:
    def __init__(self, campaign: AnyCampaign) -> None:
        self.layout, self.config = campaign.layout, campaign.config
        self.probe = campaign.probe
        self.keys = self.probe.keys
        self.jobs, self.orders = read_jobs(self.layout), read_orders(self.layout)
        self.entries = defaultdict[int | str, list[tuple[JobRecord, int]]](list)
        for job in self.jobs:
            for item in job.items if job.kind != "wake" else ():
                self.entries["analyse" if job.analyses else item].append((job, item))
        self.imported = stored(record_of(self.layout.imported_table))
        self.wanted = self.probe.side_runs()
        registered = read_json(self.layout.side_runs) or {}
        self.side_runs = {
            key: self._look_at(Planned(**registered[key]))
            for key in self.wanted
            if key in registered
        }
        self.rounds: list[Round] = []
        self.members: list[Simulation] = []

    def survey(self) -> Survey:
        if self.imported:
            self._add_complete(Round(0, self.imported, training_key=self.imported["key"]))
        else:
            while self._add_round():
                pass
        simulations = sorted([*self.members, *self.side_runs.values()], key=lambda each: each.id)
        return Survey(
            self.rounds,
            simulations,
            self.side_runs,
            self.wanted.keys() != self.side_runs.keys(),
            self.imported,
            self.jobs,
            self.orders,
            self._history("analyse", None),
            self._conflict(simulations),
        )

    def _add_round(self) -> bool:
        number = len(self.rounds)
        path = self.layout.round(number).design
        if (design := stored(record_of(path))) is None:
            return False
        rows = read_design(self.config, path, number)
        members = [self._look_at(planned) for planned in rows]
        source = self.rounds[-1].proposal if number else {"key": self.keys.design}
        fresh = source and design["key"] == source["key"]
        if not (fresh or any(each.committed for each in members)):
            return False
        self.members += members
        training = [each for each in self.members if each.planned.role == "training"]
        lost = [each for each in training if each.given_up]
        if len(lost) > self.config.run.max_lost or not all(
            s.measured or s.given_up for s in training
        ):
            self.rounds.append(Round(number, design))
            return True
        training = [each for each in training if each.measured]
        left_out = [s for s in self.members if s.given_up or s.planned.role == "excluded"]
        key = self.keys.training([s.result_key for s in training], [s.id for s in left_out])
        self._add_complete(Round(number, design, training, left_out, key))
        return True

    def _add_complete(self, round_: Round) -> None:
        self.rounds.append(self.probe.with_results(round_, self.rounds, self.side_runs))

    def _look_at(self, planned: Planned) -> Simulation:
        return look_at(planned, self.layout.simulation(planned.id), self.keys, self._history)

    def _history(self, item: int | str, subject: str | None) -> History:
        allowed = self.config.run.attempts
        return history(self.entries[item], self.orders, subject=subject, allowed=allowed)

    def _conflict(self, simulations: Sequence[Simulation]) -> str | None:
        source, cure = self.layout.config, "Change it back, or start a new campaign."
        for each in (each for each in simulations if each.pruned and not each.result.exists()):
            if each.planned.role != "excluded":
                return (
                    f"{each.result} is gone, and its snapshots have been pruned. Restore it, "
                    "delete that folder to run it again, or add its id to training.exclude."
                )
        for each in (each for each in simulations if each.conflict):
            return f"{source} no longer fits simulation {each.id}: {each.conflict}. {cure}"
        if any(each.committed for each in self.members):
            designed = self.rounds[0].design["inputs"]
            for name, now in self.config.inputs.items():
                was = designed[name]
                if was != now and not (isinstance(was, list) and isinstance(now, tuple)):
                    shown = list(now) if isinstance(now, tuple) else now
                    return (
                        f"{source}: inputs.{name} is {shown}, but was {was} in the design. {cure}"
                    )
        for sim_id in set(self.config.training.exclude) - {each.id for each in self.members}:
            return f"{source}: training.exclude names {sim_id}, which is not a training run."
        return None


def stored(path: Path, key: str | None = None) -> Record | None:
    """A stored record, unless it is missing or was made under another key."""
    if (record := read_json(path)) is None:
        return None
    require_known_format(record, path)
    return record if key in (None, record["key"]) else None


def find_simulation(campaign: AnyCampaign, sim_id: int) -> Simulation:
    """One prepared simulation, from its own folder alone: all that a job needs to know."""
    paths = campaign.layout.simulation(sim_id)
    if (record := read_json(paths.record)) is not None:
        fields = (record[name] for name in ("id", "round", "role", "parameters", "overrides"))
        found = look_at(Planned(*fields), paths, campaign.probe.keys, lambda *_: History(open=True))
        if found.conflict:
            raise InputError(f"As its job sees the files, {found.conflict}.")
        if found.prepared:
            return found
    raise InputError(f"{paths.folder} has no inputs for its job's settings and files.")


def finished_direct_test(campaign: AnyCampaign, state: Survey) -> Record | None:
    """If it has been made for the latest round, under the present settings."""
    latest = state.rounds[-1] if state.rounds else None
    test = stored(campaign.layout.direct_test, latest.proposal_key) if latest else None
    return test if test and "result" in test else None
