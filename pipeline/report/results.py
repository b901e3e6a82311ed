"""The latest result of each analysis, or the reason why it has none."""

from dataclasses import dataclass
from functools import cached_property

from ..campaign.analysing import Analyst
from ..campaign.campaign import Campaign
from ..campaign.survey import Record, Round, Survey
from ..common.errors import DarkforestError
from ..inference.chain import Chain, read_chain
from ..inference.posterior import Posterior
from .wording import STALE


@dataclass(frozen=True)
class Result:
    """An analysis in the last round for which its summary is up to date."""

    campaign: Campaign
    survey: Survey
    round: Round
    name: str
    summary: Record

    @cached_property
    def analyst(self) -> Analyst:
        if not self.round.trained:
            raise DarkforestError(
                f"The emulator of round {self.round.number} is gone. Run `darkforest train`."
            )
        return Analyst(self.campaign, self.survey, self.round, self.name)

    @cached_property
    def posterior(self) -> Posterior:
        return self.analyst.posterior()

    @cached_property
    def chain(self) -> Chain:
        paths = self.campaign.layout.round(self.round.number)
        chain = read_chain(paths.chain(self.name), key=self.round.analyses[self.name].chain_key)
        if chain is None:
            raise DarkforestError(
                f"{paths.chain(self.name)} is gone. Delete {paths.summary(self.name).name} "
                "beside it, and run `darkforest sample`."
            )
        return chain

    @property
    def has_samples(self) -> bool:
        """False if the chain has not converged, or if every parameter is fixed."""
        return bool(self.summary["parameters"])


def latest_result(campaign: Campaign, survey: Survey, name: str) -> Result | None:
    for round_ in reversed(survey.rounds):
        if (analysis := round_.analyses.get(name)) and analysis.summary:
            return Result(campaign, survey, round_, name, analysis.summary)
    return None


def why_not_sampled(campaign: Campaign, survey: Survey, name: str) -> str:
    """Why the latest round has no result of this analysis."""
    if not survey.rounds:
        return "There is no design yet."
    latest = survey.rounds[-1]
    if campaign.layout.round(latest.number).summary(name).exists():
        return STALE
    if not latest.training_key:
        return f"The simulations of round {latest.number} have not all finished."
    if name not in latest.analyses:
        return "The mock or calibration runs have not all finished."
    stages = "`darkforest train` and " * (not latest.trained) + "`darkforest sample`"
    return f"Round {latest.number} has not been sampled. Run {stages}."
