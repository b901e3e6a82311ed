"""What runs inside a job: one item's work, the record of how it ended, and the next step."""

import errno
import logging
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

from ..common.claims import Busy
from ..common.errors import DarkforestError, InputError
from ..common.processes import die_with_parent
from ..scheduler.interface import SchedulerDown, seconds_left
from ..simulation.control import Control
from .campaign import AnyCampaign, Campaign
from .config import config_of
from .dispatch import advance
from .layout import Layout
from .plan import ANALYSIS, plan
from .records import JobRecord, Outcome, Result, read_job, read_orders
from .simulating import run_simulation
from .survey import find_simulation, survey
from .tasks import analyse, share_searches

log = logging.getLogger(__name__)

_PATIENCE_S = 600
_RETRY_S = 10
_FULL = (errno.ENOSPC, errno.EDQUOT)


def work(root: Path, name: str, item: int) -> bool:
    """Do one item under the settings frozen with its job. Return whether it is done."""
    campaign, job = _open(root, name)
    if job.cancelled or item in job.outcomes:
        return False
    time_is_short = threading.Event()
    signal.signal(signal.SIGUSR1, lambda *_: time_is_short.set())
    outcome = _attempt(campaign, job, item, time_is_short)
    job.close(item, outcome)
    if outcome.message:
        log.error("%s", outcome.message)
    if outcome.result != "interrupted":
        _follow_orders(campaign.layout, patience_s=_PATIENCE_S if job.kind == "wake" else 0)
    return outcome.result == "done"


def measure_as_rank(root: Path, name: str, item: int) -> None:
    """One rank's part of a spectra job, whose first process holds the claim."""
    campaign, _ = _open(root, name)
    threads = campaign.config.scheduler.spectra.threads
    campaign.probe.measure(find_simulation(campaign, item), threads=threads)


def _open(root: Path, name: str) -> tuple[AnyCampaign, JobRecord]:
    layout = Layout(root.absolute())
    if (job := read_job(layout.jobs / name)) is None:
        raise InputError(f"{layout.jobs} has no job {name}. Start jobs with `darkforest submit`.")
    return Campaign(layout, job.frozen_config()), job


def _attempt(campaign: AnyCampaign, job: JobRecord, item: int, stop: threading.Event) -> Outcome:
    started, subject, message = time.monotonic(), None, ""
    result: Result = "done"
    try:
        if job.analyses:
            result = _analyse(campaign, job, item)
        elif job.per_simulation:
            subject = find_simulation(campaign, item).key
            result = _simulate_and_measure(campaign, job, item, stop)
    except Busy as error:
        result, message = "interrupted" if job.analyses else "skipped", str(error)
    except KeyboardInterrupt:
        result, message = "interrupted", "its job was stopped, by its time limit or by hand"
    except DarkforestError as error:
        result, message = "refused" if isinstance(error, InputError) else "failed", str(error)
    except Exception as error:
        log.exception("The task failed")
        result = "refused" if isinstance(error, OSError) and error.errno in _FULL else "failed"
        message = f"{type(error).__name__}: {error} (see {job.folder / f'{item}.log'})"
    cores = getattr(campaign.config.scheduler, job.kind).cores if job.kind != "wake" else 1
    return Outcome(result, message, (time.monotonic() - started) * cores / 3600, subject)


def _analyse(campaign: AnyCampaign, job: JobRecord, item: int) -> Result:
    """A job that is stopped after storing something, such as a longer chain, has only paused."""

    def stored() -> set[tuple[Path, int]]:
        return {(path, path.stat().st_mtime_ns) for path in campaign.layout.marks_of_progress()}

    before = stored()
    try:
        if job.kind == "search":
            share_searches(campaign, item, len(job.items))
        else:
            analyse(campaign, lambda state: plan(campaign, state).of(*ANALYSIS))
    except KeyboardInterrupt:
        if stored() == before:
            raise
        return "paused"
    return "done"


def _simulate_and_measure(
    campaign: AnyCampaign, job: JobRecord, item: int, stop: threading.Event
) -> Result:
    """Each stage checks its own inputs, since a dependency may count a failed job as done."""
    config, site, paths = (
        campaign.config,
        campaign.config.scheduler,
        campaign.layout.simulation(item),
    )
    with campaign.claim(paths.claim):
        if job.kind == "simulate" and not paths.simulated.exists():
            budget, given = config.run.max_core_hours, site.simulate
            if budget and survey(campaign).core_hours >= budget:
                return "skipped"
            control = Control(
                given.nodes, given.ranks, given.threads, given.memory_mb, seconds_left, stop.is_set
            )
            if not run_simulation(paths, config.simulation.engine, site, control):
                return "paused"
        if job.kind == "simulate" and site.kind != "local":
            return "done"
        simulation = find_simulation(campaign, item)
        if not (simulation.simulated or simulation.measured):
            return "skipped"
        if simulation.measured:
            return "done"
        if job.kind == "spectra" and site.spectra.ranks > 1:
            _measure_on_ranks(campaign, job, item)
        else:
            campaign.probe.measure(simulation, threads=getattr(site, job.kind).cores)
    return "done"


def _measure_on_ranks(campaign: AnyCampaign, job: JobRecord, item: int) -> None:
    site, root = campaign.config.scheduler, str(campaign.layout.root)
    given = site.spectra
    prefix = site.prefix(nodes=given.nodes, ranks=given.ranks, threads=given.threads)
    command = [*prefix, sys.executable, "-m", "darkforest.cli", "-C", root, "job", "--as-rank"]
    status = subprocess.call([*command, job.folder.name, str(item)], preexec_fn=die_with_parent)
    if status:
        raise DarkforestError(f"its spectra failed{job.last_words(item)}")


def _follow_orders(layout: Layout, *, patience_s: float) -> None:
    """Every job's last step. If it fails, the job that waits on the others tries again."""
    deadline = time.monotonic() + patience_s
    while (orders := read_orders(layout)).in_force and orders.chained and orders.goal:
        campaign = Campaign(layout, config_of(orders.settings or {}))
        try:
            advance(campaign, orders.goal, chained=True, since=orders.since)
            return
        except DarkforestError as error:
            log.error("Error in queueing the next jobs: %s", error)
            if not isinstance(error, SchedulerDown) or time.monotonic() > deadline:
                return
        time.sleep(_RETRY_S)
