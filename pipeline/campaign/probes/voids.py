"""Cosmic voids: one round of gravity-only runs, their voids, and networks that learn from those."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from ...common.errors import InputError
from ...common.provenance import digest
from ..keys import VoidKeys
from ..plan import Plan, Task
from ..settings import VoidConfig
from ..side_runs import SideRun
from ..simulations import Planned, Simulation
from ..survey import Round, Survey
from .base import Probe

# Measured on MP-Gadget's files: one particle in the initial conditions and in the snapshot.
_PARTICLE_BYTES = 100
# Blocks and their headers, and a power spectrum for each step.
_FILES_PER_RUN = 300


class VoidProbe(Probe[VoidConfig]):
    @cached_property
    def keys(self) -> VoidKeys:
        return VoidKeys(self.config)

    def side_runs(self) -> dict[str, SideRun]:
        """Two mocks of one cosmology differ in their phases."""
        truths = map(self.config.completed, self.config.mocks)
        return {digest(place, truth): SideRun("mock", truth) for place, truth in enumerate(truths)}

    def write_inputs(self, planned: Planned) -> None:
        from ...simulation.inputs import write_gravity_inputs

        settings = self.config.simulation
        # Not their sum: suites with neighbouring seeds would then share nearly all their phases.
        seed = int(digest(settings.seed, planned.id), 16) % 2**31
        folder = self.layout.simulation(planned.id).folder
        write_gravity_inputs(folder, planned.parameters, settings.model_copy(update={"seed": seed}))

    def measure(self, simulation: Simulation, *, threads: int) -> None:
        raise InputError("The finder is not there yet.")

    def verifies(self, simulation: Simulation) -> bool:
        return False

    def with_results(
        self, round_: Round, earlier: Sequence[Round], side_runs: Mapping[str, Simulation]
    ) -> Round:
        return round_

    def outlook(self, survey: Survey) -> Plan | None:
        return Plan(ended="the voids of every run are stored")

    def perform(self, survey: Survey, task: Task) -> None:
        raise NotImplementedError

    def run_size(self) -> tuple[float, int]:
        return self.config.simulation.particles**3 * _PARTICLE_BYTES, _FILES_PER_RUN

    def check_simulations(self) -> None:
        return

    def analysis_problems(self, survey: Survey) -> Iterator[str]:
        yield from ()
