"""The stages of a campaign on voids, as the user asks for them."""

from collections.abc import Sequence
from pathlib import Path

from ..common.errors import InputError
from .campaign import Campaign
from .plan import Stage, Task
from .probes.voids import learning_tasks
from .requests import complete_round, require_analysis
from .settings import VoidConfig
from .survey import Round, Survey
from .tasks import analyse


def learn_as_far_as(campaign: Campaign[VoidConfig], last: Stage, names: Sequence[str]) -> Round:
    """Bring these analyses of voids up to date. Only `learn` starts without a model."""
    round_ = complete_round(campaign)
    for given in names or [""]:
        name = _void_analysis(campaign, round_, given, trained=last != "learn")
        if (last, name) not in round_.steps:
            raise InputError(
                "No mock is ready. Name a CATALOGUE, or list `mocks` in campaign.yaml and run "
                "`darkforest submit`."
            )

    def due(now: Survey) -> list[Task]:
        tasks = learning_tasks(now.rounds[0], names, last=last)
        return [task for task in tasks if (task.stage, last) != ("evaluate", "infer")]

    return analyse(campaign, due).rounds[0]


def trained_model(campaign: Campaign[VoidConfig], name: str | None) -> Path:
    """By default, of the first analysis."""
    name = _void_analysis(campaign, complete_round(campaign), name, trained=True)
    return campaign.layout.round(0).step("learn", name)


def _void_analysis(
    campaign: Campaign[VoidConfig], round_: Round, name: str | None, *, trained: bool
) -> str:
    if not (known := campaign.config.analyses):
        raise InputError(f"{campaign.layout.config} has no analyses. Add one, as `mine: {{}}`.")
    require_analysis(name := name or next(iter(known)), known)
    if trained and not round_.record("learn", name):
        raise InputError(f"{name} has no up-to-date model. Run `darkforest voids train`.")
    return name
