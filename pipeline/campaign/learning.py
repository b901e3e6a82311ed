"""The stages that lead from a campaign's void catalogues to its inferences."""

import logging
from functools import cached_property
from pathlib import Path

from ..common.files import write_json
from ..common.provenance import stamp
from ..voids.learning import evaluation, search
from ..voids.learning.inference import infer
from ..voids.learning.model import Model, read_model, write_model
from ..voids.learning.settings import LearningSettings
from ..voids.learning.train import train
from ..voids.learning.training_set import (
    TrainingSet,
    read_training_set,
    training_set,
    write_training_set,
)
from ..voids.store import read_catalogue
from .campaign import Campaign, storing
from .plan import Task
from .settings import VoidConfig
from .simulations import common_provenance
from .survey import Survey

log = logging.getLogger(__name__)


class Learner:
    """One task, whose stage names the method that does it."""

    def __init__(self, campaign: Campaign[VoidConfig], survey: Survey, task: Task) -> None:
        self.config, self.survey, self.task = campaign.config, survey, task
        self.round, self.paths = survey.rounds[task.round], campaign.layout.round(task.round)
        self.name = task.analysis or ""
        self.key = self.round.steps[task.stage, task.analysis].key
        self.result = self.paths.step(task.stage, task.analysis)

    def gather(self) -> None:
        log.info("Gathering the voids of %d simulations", len(runs := self.round.training))
        record = stamp(
            self.key,
            simulations=[each.id for each in runs],
            left_out={str(s.id): s.history.failure or "excluded" for s in self.round.left_out},
            run=common_provenance(runs),
        )
        names = [name for name in self.config.inputs if name not in self.config.fixed_inputs]
        training = training_set(
            {each.id: read_catalogue(each.result) for each in runs},
            {each.id: [each.planned.parameters[name] for name in names] for each in runs},
            names,
        )
        with storing(self.result, record) as temporary:
            write_training_set(temporary, training, record)

    def search(self) -> None:
        """This task's share of the trials. Whoever finds them all finished stores the winner."""
        (worker, workers), before = self.task.share, self._trials_finished()
        log.info("%s: searching for hyperparameters", self.name)
        try:
            search.search(
                self._training, self._settings, self._journal, worker=worker, workers=workers
            )
        finally:
            # This tells a job that its time limit stopped whether it got anywhere.
            if (finished := self._trials_finished()) > before:
                write_json(self.paths.trials(self.name), {"finished": finished})
        if finished == self._settings.trials:
            best = search.tuned(self._training, self._settings, self._journal)
            write_json(self.result, stamp(self.key, settings=best.model_dump(mode="json")))

    def learn(self) -> None:
        log.info("%s: training the networks", self.name)
        found = self.round.record("search", self.name)
        settings = LearningSettings.model_validate(found["settings"]) if found else self._settings
        model = train(self._training, settings)
        record = stamp(self.key, **model.summary())
        with storing(self.result, record) as temporary:
            write_model(temporary, model, record)

    def evaluate(self) -> None:
        log.info("%s: testing on held-out simulations", self.name)
        pooled = self.config.training.cross_validate
        test = evaluation.cross_validate if pooled else evaluation.evaluate
        found = test(self._model, self._training)
        with storing(self.result, stamp(self.key, **found.summary())) as temporary:
            evaluation.write_evaluation(temporary, found)

    def infer(self) -> None:
        """A mock is made as the training runs are, so an unusual one is flagged and not refused."""
        mocks, model = list(self.survey.side_runs.values()), self._model
        common_provenance([*self.round.training, *mocks])
        named = {f"Mock {each.id}": read_catalogue(each.result) for each in mocks}
        posteriors = infer(model, named, extrapolate=True).values()
        found = [
            {"id": mock.id, "truth": mock.planned.parameters, **posterior}
            for mock, posterior in zip(mocks, posteriors, strict=True)
        ]
        left_out = [each.id for each in self.round.left_out]
        write_json(self.result, stamp(self.key, analysis=self.name, mocks=found, left_out=left_out))

    @property
    def _settings(self) -> LearningSettings:
        return self.config.analyses[self.name]

    @property
    def _journal(self) -> Path:
        return self.paths.journal(self.name)

    @cached_property
    def _training(self) -> TrainingSet:
        return read_training_set(self.paths.training)

    @property
    def _model(self) -> Model:
        return read_model(self.paths.step("learn", self.name))

    def _trials_finished(self) -> int:
        slots = search.finished_trials(self._training, self._settings, self._journal)
        return sum(slot < self._settings.trials for slot in slots)
