"""The Lyman-alpha forest: spectra, then an emulator, posteriors and a proposal in each round."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from ...common.errors import DarkforestError
from ..keys import Keys
from ..layout import record_of
from ..plan import Plan, Task
from ..settings import Config
from ..side_runs import SideRun, side_runs_of, wanted_side_runs
from ..simulations import Planned, Simulation
from ..survey import Analysis, Record, Round, Survey, stored
from .base import Probe

log = logging.getLogger(__name__)

# Measured on MP-Gadget's files: bytes for one gas and one dark matter particle together.
_SNAPSHOT_BYTES = 136
_INITIAL_BYTES = 100
# Blocks and their headers in three snapshots and the initial conditions, and a spectrum per step.
_FILES_PER_RUN = 1500


class ForestProbe(Probe[Config]):
    @cached_property
    def keys(self) -> Keys:
        return Keys(self.config)

    @cached_property
    def _imported(self) -> bool:
        return record_of(self.layout.imported_table).exists()

    def side_runs(self) -> dict[str, SideRun]:
        wanted = {} if self._imported else wanted_side_runs(self.config)
        test = stored(self.layout.direct_test) if self.config.run.direct_test else None
        if test and "inputs" in test:
            run = SideRun("test", test["inputs"])
            wanted[run.key] = run
        return wanted

    def side_run_inputs(self, run: SideRun) -> dict[str, float]:
        from ..forest_inputs import side_run_inputs

        return side_run_inputs(self.config, run)

    def next_batch(self, survey: Survey) -> list[Record]:
        batch = (survey.rounds[-1].proposal or {}).get("batch", [])
        return list(batch[: batch_size(self.config, survey)])

    def write_inputs(self, planned: Planned) -> None:
        from ..forest_inputs import write_forest_inputs

        write_forest_inputs(self.campaign, planned)

    def measure(self, simulation: Simulation, *, threads: int) -> None:
        from ..measuring import measure

        measure(self.campaign, simulation, threads=threads)

    def verifies(self, simulation: Simulation) -> bool:
        from ..measuring import verifies

        return verifies(self.config, simulation)

    def with_results(
        self, round_: Round, earlier: Sequence[Round], side_runs: Mapping[str, Simulation]
    ) -> Round:
        config, keys, paths = self.config, self.keys, self.layout.round(round_.number)
        emulator_key = keys.emulator(round_.training_key)
        analyses = {}
        for name in config.analyses:
            needed = [] if self._imported else side_runs_of(config, name)
            runs = [side_runs.get(run.key) for run in needed]
            if all(run and run.measured for run in runs):
                chain = keys.chain(emulator_key, name, [run.result_key for run in runs if run])
                key = keys.summary(chain)
                analyses[name] = Analysis(chain, key, stored(paths.summary(name), key))
        steering = config.steering_name
        judged = [each.analyses for each in earlier[-config.propose.convergence.rounds :]]
        summaries = [each[steering].key for each in [*judged, analyses] if steering in each]
        proposal_key = keys.proposal(summaries)
        return replace(
            round_,
            emulator_key=emulator_key,
            trained=paths.emulator.exists()
            and paths.training.exists()
            and stored(record_of(paths.emulator), emulator_key) is not None,
            analyses=analyses,
            proposal_key=proposal_key,
            proposal=stored(paths.proposal, proposal_key),
            approved=stored(paths.approval, proposal_key) is not None,
        )

    def outlook(self, survey: Survey) -> Plan | None:
        """The steering analysis comes first. The others wait until no more runs will be added."""
        config, latest, steering = self.config, survey.rounds[-1], self.config.steering_name
        if steering not in latest.analyses:
            return None
        if tasks := tuple(analysis_tasks(latest, [steering])):
            return Plan(tasks)
        if not latest.trained:
            return Plan((Task("train", latest.number),))
        summary = latest.analyses[steering].summary
        if summary and not summary["converged"]:
            return Plan(blocked=f"Round {latest.number}, {steering}: {summary['no_limit']}.")
        if survey.imported:
            ending = Plan(ended="an imported table takes no further simulations")
        elif latest.proposal is None:
            rounds = judged_rounds(config, survey)
            earlier = (task for each in rounds for task in analysis_tasks(each, [steering]))
            return Plan((*earlier, Task("propose", latest.number)))
        elif survey.converged:
            ending = Plan(ended="it has converged")
        else:
            ending = Plan(ended=spent_budget(config, survey), by_budget=True)
        if ending.finished:
            tasks = tuple(analysis_tasks(latest, config.analyses))
            return Plan(tasks) if tasks else self._after_direct_test(survey, ending)
        if config.run.hold_for_approval and not latest.approved:
            return Plan(
                held=f"The batch proposed in round {latest.number} waits for your approval."
            )
        return Plan((Task("design", latest.number + 1),))

    def _after_direct_test(self, survey: Survey, ending: Plan) -> Plan | None:
        if survey.imported or not self.config.run.direct_test:
            return ending
        latest = survey.rounds[-1]
        if (test := stored(self.layout.direct_test, latest.proposal_key)) is not None:
            if "result" in test:
                return ending
            # Another process may have chosen it since the survey.
            if (run := survey.side_runs.get(SideRun("test", test["inputs"]).key)) is None:
                return Plan((Task("design", latest.number),))
            if not run.measured:
                return ending if run.given_up else None
        return Plan((Task("test", latest.number),))

    def perform(self, survey: Survey, task: Task) -> None:
        from threadpoolctl import threadpool_limits

        from ..analysing import Analyst
        from ..training import train_round

        round_, name = survey.rounds[task.round], task.analysis or self.config.steering_name
        # The matrices are small, and one thread makes the result the same on any number of cores.
        with threadpool_limits(1):
            if task.stage == "train":
                log.info("Round %d: training the emulator", task.round)
                train_round(self.campaign, survey, round_)
            elif task.stage == "sample":
                log.info("Round %d: sampling %s", task.round, name)
                Analyst(self.campaign, survey, round_, name).sample()
            else:
                from ..proposing import Proposer

                proposer = Proposer(self.campaign, survey, round_)
                if task.stage == "propose":
                    log.info("Round %d: choosing the next simulations", task.round)
                    proposer.propose()
                else:
                    log.info("Round %d: the direct test at the limit", task.round)
                    proposer.test()

    def run_size(self) -> tuple[float, int]:
        settings = self.config.simulation
        each = _INITIAL_BYTES + len(settings.redshifts) * _SNAPSHOT_BYTES
        return settings.particles**3 * each, _FILES_PER_RUN

    def check_simulations(self) -> None:
        from ..forest_inputs import check_simulations

        check_simulations(self.config)

    def analysis_problems(self, survey: Survey) -> Iterator[str]:
        from ..analysis_checks import check_analysis

        for name in self.config.analyses:
            try:
                check_analysis(self.campaign, name, survey.imported)
            except DarkforestError as error:
                prefix = f"analyses.{name}: "
                yield prefix + str(error).removeprefix(prefix)


def analysis_tasks(round_: Round, names: Collection[str]) -> Iterator[Task]:
    """What it takes for these analyses of a complete round to be up to date, in order."""
    stale = [
        name for name in names if name in round_.analyses and not round_.analyses[name].summary
    ]
    if stale and not round_.trained:
        yield Task("train", round_.number)
    yield from (Task("sample", round_.number, analysis=name) for name in stale)


def judged_rounds(config: Config, survey: Survey) -> list[Round]:
    """The rounds whose posteriors decide convergence, oldest first."""
    return list(survey.rounds[-config.propose.convergence.rounds - 1 :])


def batch_size(config: Config, survey: Survey) -> int:
    """Of the latest round's proposal, as far as the budget in simulations allows."""
    proposal = survey.rounds[-1].proposal
    return room_for_runs(config, survey, len(proposal["batch"]) if proposal else 0)


def room_for_runs(config: Config, survey: Survey, size: int) -> int:
    used = sum(each.planned.role in ("training", "excluded") for each in survey.simulations)
    return min(size, (config.run.max_simulations or used + size) - used)


def spent_budget(config: Config, survey: Survey) -> str | None:
    run, size = config.run, batch_size(config, survey)
    if run.max_rounds is not None and len(survey.rounds) > run.max_rounds:
        return f"it has reached run.max_rounds = {run.max_rounds} without converging"
    if size < 1:
        return f"it has reached run.max_simulations = {run.max_simulations} without converging"
    cost = size * survey.rounds[-1].core_hours_per_run
    if run.max_core_hours and survey.core_hours + cost > run.max_core_hours:
        return f"another batch would pass run.max_core_hours = {run.max_core_hours:g}"
    return None
