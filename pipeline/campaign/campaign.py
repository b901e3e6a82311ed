"""A campaign: its folder and the settings under which it is being worked on."""

from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from ..common.claims import claimed
from ..common.errors import InputError
from ..common.files import replacing, write_json
from ..scheduler.choose import make_scheduler
from ..scheduler.interface import Scheduler, current_job_id
from .config import load_config
from .layout import Layout, record_of
from .settings import AnyConfig, BaseConfig, Config, VoidConfig

if TYPE_CHECKING:
    from .probes.base import Probe

Wanted = TypeVar("Wanted", bound=BaseConfig)


@dataclass(frozen=True)
class Campaign(Generic[AnyConfig]):
    """`Campaign` alone is one on the forest, and `AnyCampaign` one with either probe."""

    layout: Layout
    config: AnyConfig

    @property
    def probe(self) -> "Probe[BaseConfig]":
        """A new one each time, since it keeps what it has read of the user's files."""
        from .probes.forest import ForestProbe
        from .probes.voids import VoidProbe

        if isinstance(self.config, VoidConfig):
            return VoidProbe(self.of(VoidConfig))
        return ForestProbe(self.of(Config))

    def of(self, kind: type[Wanted]) -> "Campaign[Wanted]":
        """This campaign, for a command that works with only one probe."""
        if not isinstance(self.config, kind):
            raise InputError(
                f"{self.layout.config} has `probe: {self.config.probe}`, and this command needs "
                f"`probe: {kind.model_fields['probe'].default}`. `darkforest status` names the "
                "next step."
            )
        return cast(Campaign[Wanted], self)

    @cached_property
    def scheduler(self) -> Scheduler:
        return make_scheduler(self.config.scheduler)

    def job_alive(self, job_id: str) -> bool:
        """A requeued job meets its own id on the claim that it left behind."""
        return job_id != current_job_id() and self.scheduler.job_alive(job_id)

    def claim(self, path: Path, *, wait_s: float = 0) -> AbstractContextManager[None]:
        return claimed(path, job_id=current_job_id(), job_alive=self.job_alive, wait_s=wait_s)

    def dispatching(self, *, wait_s: float = 180) -> AbstractContextManager[None]:
        """The right to change designs and inputs, and to submit and cancel jobs."""
        return self.claim(self.layout.dispatch_claim, wait_s=wait_s)


AnyCampaign = Campaign[BaseConfig]


def open_campaign(root: Path) -> AnyCampaign:
    layout = Layout(root.absolute())
    if not layout.config.exists():
        raise InputError(
            f"{layout.root} has no campaign.yaml. Name the campaign with -C, or make one with "
            "`darkforest init DIR --preset smoke`."
        )
    return Campaign(layout, load_config(layout.config))


@contextmanager
def storing(result: Path, record: Mapping[str, Any]) -> Iterator[Path]:
    """Write a result and then its record, so that a kill never leaves one with the other's past."""
    with replacing(result) as temporary:
        yield temporary
        record_of(result).unlink(missing_ok=True)
    write_json(record_of(result), record)
