"""The scheduler that the settings name."""

from .interface import Scheduler
from .local import LocalScheduler
from .settings import SchedulerSettings
from .slurm.backend import SlurmScheduler


def make_scheduler(settings: SchedulerSettings) -> Scheduler:
    return SlurmScheduler(settings) if settings.kind == "slurm" else LocalScheduler(settings)
