"""Cosmic voids: one round of gravity-only runs, their voids, and networks that learn from those."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ...common.errors import DarkforestError, InputError
from ...common.provenance import digest
from ...voids.learning.extra import require_extra
from ...voids.learning.settings import FEWEST_SIMULATIONS
from ..keys import VoidKeys
from ..layout import record_of
from ..plan import Plan, Stage, Task
from ..settings import VoidConfig
from ..side_runs import SideRun
from ..simulations import Planned, Simulation
from ..survey import Round, Step, Survey, stored
from .base import Probe

_STAGES: tuple[Stage, ...] = ("gather", "search", "learn", "evaluate", "infer")

# Measured on MP-Gadget's files: one particle in the initial conditions and in the snapshot.
_PARTICLE_BYTES = 100
# Blocks and their headers, and a power spectrum for each step.
_FILES_PER_RUN = 400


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
        from ..finding import store_voids

        store_voids(self.campaign, simulation, threads=threads)

    def verifies(self, simulation: Simulation) -> bool:
        from ..finding import verifies

        return verifies(simulation)

    def with_results(
        self, round_: Round, earlier: Sequence[Round], side_runs: Mapping[str, Simulation]
    ) -> Round:
        paths, keys = self.layout.round(round_.number), self.keys
        mocks = [side_runs.get(key) for key in self.side_runs()]
        wanted: dict[tuple[Stage, str | None], str] = {("gather", None): round_.training_key}
        for name, settings in self.config.analyses.items():
            model = keys.model(round_.training_key, name)
            if settings.trials:
                wanted["search", name] = model
            wanted["learn", name] = model
            wanted["evaluate", name] = keys.evaluation(model)
            if mocks and all(run and run.measured for run in mocks):
                wanted["infer", name] = keys.inference(model, [r.result_key for r in mocks if r])
        steps = {
            step: Step(key, stored(record_of(path), key) if path.exists() else None)
            for step, key in wanted.items()
            for path in [paths.step(*step)]
        }
        return replace(round_, steps=steps)

    def outlook(self, survey: Survey) -> Plan | None:
        """Each stage waits for the one before it, so that searches have their jobs together."""
        if not all(run.measured for run in survey.side_runs.values()):
            return None
        if tasks := learning_tasks(survey.rounds[-1], self.config.analyses):
            return Plan(tuple(task for task in tasks if task.stage == tasks[0].stage))
        if self.config.analyses:
            return Plan(ended="its networks are trained and tested")
        return Plan(ended="its training set is stored")

    def perform(self, survey: Survey, task: Task) -> None:
        from ..learning import Learner

        getattr(Learner(self.campaign, survey, task), task.stage)()

    def run_size(self) -> tuple[float, int]:
        return self.config.simulation.particles**3 * _PARTICLE_BYTES, _FILES_PER_RUN

    def check_simulations(self) -> None:
        tracers = self.config.voids.tracers
        if tracers.kind == "particles" and tracers.min_mass_msun_h is not None:
            raise InputError("voids.tracers.min_mass_msun_h is for halos. Set it to null.")

    def analysis_problems(self, survey: Survey) -> Iterator[str]:
        if not self.config.analyses:
            return
        try:
            require_extra()
        except DarkforestError as error:
            yield f"{error}. `darkforest submit` needs neither."
        design = self.config.design
        runs = sum(each.planned.role == "training" for each in survey.simulations)
        if (runs := runs or design.runs + len(design.extra_runs)) < FEWEST_SIMULATIONS:
            yield (
                f"design.runs: {runs} runs are too few to train, validate and test on. "
                f"Use {FEWEST_SIMULATIONS} at the very least; hundreds are better."
            )


def learning_tasks(
    round_: Round, analyses: Collection[str], *, last: Stage = "infer"
) -> list[Task]:
    """What it takes for these analyses to be up to date as far as the `last` stage, in order."""
    return [
        Task(stage, round_.number, analysis=name)
        for stage in _STAGES[: _STAGES.index(last) + 1]
        for name in (None, *analyses)
        if (step := round_.steps.get((stage, name))) and step.record is None
    ]
