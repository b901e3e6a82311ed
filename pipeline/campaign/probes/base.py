"""The seam between a probe and the design, jobs and records that all campaigns share.

A probe's module imports no NumPy, so that `status` stays quick. It imports a stage to run it.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Generic

from ..campaign import Campaign
from ..keys import RunKeys
from ..plan import Plan, Task
from ..settings import AnyConfig
from ..side_runs import SideRun
from ..simulations import Planned, Simulation
from ..survey import Record, Round, Survey


class Probe(ABC, Generic[AnyConfig]):
    def __init__(self, campaign: Campaign[AnyConfig]) -> None:
        self.campaign, self.config, self.layout = campaign, campaign.config, campaign.layout

    @property
    @abstractmethod
    def keys(self) -> RunKeys[AnyConfig]: ...

    @abstractmethod
    def side_runs(self) -> dict[str, SideRun]:
        """The simulations wanted outside the training set, by their keys."""

    def side_run_inputs(self, run: SideRun) -> dict[str, float]:
        return self.config.completed(run.given)

    def next_batch(self, survey: Survey) -> list[Record]:
        """The members, with `inputs` and `target`, that the latest proposal adds to the design."""
        return []

    @abstractmethod
    def write_inputs(self, planned: Planned) -> None:
        """Write the files from which either engine runs one simulation."""

    @abstractmethod
    def measure(self, simulation: Simulation, *, threads: int) -> None:
        """Store the result of a finished simulation. The caller holds its claim."""

    @abstractmethod
    def verifies(self, simulation: Simulation) -> bool:
        """Whether the stored result is sound, so that the snapshots can go."""

    @abstractmethod
    def with_results(
        self, round_: Round, earlier: Sequence[Round], side_runs: Mapping[str, Simulation]
    ) -> Round:
        """A complete round, with the keys and records of what is made from its simulations."""

    @abstractmethod
    def outlook(self, survey: Survey) -> Plan | None:
        """What follows the latest round, which is complete. None while side runs hold that up."""

    @abstractmethod
    def perform(self, survey: Survey, task: Task) -> None:
        """Do one of the outlook's tasks in this process."""

    @abstractmethod
    def run_size(self) -> tuple[float, int]:
        """The bytes and the files that one simulation leaves."""

    @abstractmethod
    def check_simulations(self) -> None:
        """Raise InputError for settings under which a run could not be made or measured."""

    @abstractmethod
    def analysis_problems(self, survey: Survey) -> Iterator[str]:
        """What would stop the stages after the simulations, each with its cure."""
