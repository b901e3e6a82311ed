"""The scheduler that the settings name."""

from .interface import Scheduler
from .local import LocalScheduler
from .settings import SchedulerSettings


def make_scheduler(settings: SchedulerSettings) -> Scheduler:
    return LocalScheduler(settings)
