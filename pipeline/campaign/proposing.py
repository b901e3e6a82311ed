"""The propose and test stages: from a round's posterior to its next batch, or its closing test."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np

from ..common.arrays import Floats
from ..common.errors import InputError
from ..common.files import write_json
from ..common.provenance import stamp
from ..inference.chain import read_chain
from ..inference.posterior import Posterior
from ..inference.prior import name_at
from ..inference.proposal.decision import decide
from ..inference.proposal.design import Design
from ..inference.proposal.direct_test import discrepancy, run_at_limit
from ..inference.proposal.planner import Planner
from ..physics.parameters import INPUTS
from .analysing import Analyst
from .campaign import Campaign
from .forest_inputs import uv_background
from .keys import plain
from .probes.forest import judged_rounds
from .side_runs import SideRun
from .simulations import Simulation
from .survey import Round, Survey, stored
from .training import measured_run, thermal_state


class Proposer:
    """For the steering analysis of one round, which has been sampled."""

    def __init__(self, campaign: Campaign, survey: Survey, round_: Round) -> None:
        self._layout, self._config = campaign.layout, campaign.config
        self._survey, self._round, self._name = survey, round_, campaign.config.steering_name
        self._analyst = Analyst(campaign, survey, round_, self._name)
        self._settings = campaign.config.propose
        self._rng = np.random.default_rng([self._settings.seed, round_.number])

    def propose(self) -> None:
        number, batches = self._round.number, self._settings.batches
        judged = judged_rounds(self._config, self._survey)
        summaries = (each.analyses[self._name].summary for each in judged)
        decision = decide(
            *self._knowledge(),
            self._settings,
            summaries=[summary for summary in summaries if summary],
            runs=[len(each.training) for each in judged],
            size=batches[min(number, len(batches) - 1)],
            rng=self._rng,
        )
        if decision["converged"]:
            decision["batch"] = []
        proposal = stamp(
            self._round.proposal_key,
            analysis=self._name,
            round=number,
            **decision,
            landed=self._landed(),
            core_hours_per_run=self._round.core_hours_per_run,
            settings=plain(self._settings),
        )
        write_json(self._analyst.paths.proposal, proposal)

    def further(self, count: int) -> list[dict[str, Any]]:
        """Runs to add to the round under way, whose own runs count as pending."""
        pending = [
            each.planned.parameters
            for each in self._survey.simulations
            if each.planned.role == "training" and not each.given_up
            if each.planned.round > self._round.number
        ]
        posterior, samples, design = self._knowledge()
        design = replace(design, pending=pending)
        planner = Planner(posterior, samples, design, self._settings.convergence, self._rng)
        return [asdict(member) for member in planner.batch(count)]

    def test(self) -> None:
        """Choose the run of the direct test or, once it has been made, judge the emulator by it."""
        path, key = self._layout.direct_test, self._round.proposal_key
        if (record := stored(path, key)) is not None:
            run = self._survey.side_runs[SideRun("test", record["inputs"]).key]
            write_json(path, {**record, "result": self._compared(run, record["point"])})
            return
        summary = self._round.analyses[self._name].summary
        assert summary is not None
        if (limit := summary["limit"]) is None:
            write_json(path, stamp(key, result={"skipped": summary["no_limit"]}))
        else:
            aim = run_at_limit(*self._knowledge(), limit, self._rng)
            write_json(path, stamp(key, limit=limit, **aim))

    def _compared(self, simulation: Simulation, point: dict[str, float]) -> dict[str, Any]:
        posterior, run = self._analyst.posterior(), measured_run(simulation)
        prior = posterior.prior
        values = prior.expand(np.array([[point[each.name] for each in prior.sampled]]))
        for name, value in self._state(simulation).items():
            if name in prior.index:
                values[0, prior.index[name]] = value
        power_at = dict(zip(self._config.simulation.redshifts, run.powers, strict=True))
        redshifts = (each.emulator.z for each in posterior.likelihood.theory.redshifts)
        powers = [power_at[z](values[:, prior.index[name_at("tau0", z)]]) for z in redshifts]
        return {"simulation": simulation.id, **discrepancy(posterior, values, powers)}

    def _knowledge(self) -> tuple[Posterior, Floats, Design]:
        """The posterior, its samples and the runs so far."""
        paths, posterior = self._analyst.paths, self._analyst.posterior()
        if not posterior.prior.sampled:
            raise InputError(f"{self._name} fixes every parameter, so cannot steer. Free one.")
        path = paths.chain(self._name)
        if (chain := read_chain(path, key=self._round.analyses[self._name].chain_key)) is None:
            paths.summary(self._name).unlink()
            raise InputError(f"{path} is gone. Run `darkforest sample`.")
        runs = [s.planned.parameters for s in sorted(self._round.training, key=lambda s: s.id)]
        simulation, windows = self._config.simulation, self._config.training.u0_windows
        design = Design(
            self._config.ranges,
            {name: np.array([run[name] for run in runs]) for name in INPUTS},
            uv_background(simulation),
            {z: windows[z] for z in simulation.redshifts},
            lost=[each.planned.parameters for each in self._round.left_out],
        )
        return posterior, chain.samples(), design

    def _landed(self) -> list[dict[str, Any]]:
        """For each run that this round added, the thermal state intended and that reached."""
        landed, targets = [], self._round.design.get("targets", {})
        for each in self._round.training:
            target = targets.get(str(each.id), {})
            reached = {name: value for name, value in self._state(each).items() if name in target}
            if reached:
                intended = {name: target[name] for name in reached}
                landed.append({"id": each.id, "intended": intended, "reached": reached})
        return landed

    def _state(self, simulation: Simulation) -> dict[str, float]:
        return {
            name_at(name, z): value
            for name, values in thermal_state(simulation).items()
            for z, value in zip(self._config.simulation.redshifts, values, strict=True)
        }
