"""What can be found wrong before anything is spent."""

import os
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from ..common.errors import DarkforestError, InputError
from .campaign import AnyCampaign
from .survey import Survey

# With fewer it aborts at its first step, finding too little gas in an octant of the box.
_FEWEST_FOR_MP_GADGET = 14


@dataclass(frozen=True)
class Estimate:
    """For the `runs` that are designed or due, and not yet simulated."""

    runs: int
    disk_bytes: float
    files: int
    core_hours: float | None


def problems(campaign: AnyCampaign, survey: Survey, *, analyses: bool = True) -> Iterator[str]:
    """Each problem with its cure."""
    if survey.conflict:
        yield survey.conflict
    if not survey.imported:
        yield from _site_problems(campaign, estimate(campaign, survey))
        try:
            campaign.probe.check_simulations()
        except DarkforestError as error:
            yield str(error)
    if analyses:
        yield from campaign.probe.analysis_problems(survey)


def require_sound(campaign: AnyCampaign, survey: Survey, *, analyses: bool) -> None:
    if found := list(problems(campaign, survey, analyses=analyses)):
        raise InputError("\n".join(found))


def estimate(campaign: AnyCampaign, survey: Survey) -> Estimate:
    """Core-hours come from this campaign's finished runs, and are None until there is one.

    A calibration run counts in proportion to its particles.
    """
    config, probe = campaign.config, campaign.probe

    def weight(overrides: Mapping[str, Any]) -> float:
        usual = config.simulation.particles
        return float(overrides.get("particles", usual) / usual) ** 3

    wanted = (each for each in survey.simulations if each.planned.role != "excluded")
    left = [weight(s.planned.overrides) for s in wanted if not (s.simulated or s.measured)]
    left += [weight(r.overrides) for k, r in probe.side_runs().items() if k not in survey.side_runs]
    if not survey.rounds:
        left += [1] * (config.design.runs + len(config.design.extra_runs))
    timed = (s for s in survey.simulations if s.measured and s.history.attempts)
    costs = [s.history.core_hours / weight(s.planned.overrides) for s in timed]
    core_hours = sum(left) * sum(costs) / len(costs) if costs else None
    size, files = probe.run_size()
    return Estimate(len(left), sum(left) * size, len(left) * files, core_hours)


def _site_problems(campaign: AnyCampaign, needed: Estimate) -> Iterator[str]:
    config, site = campaign.config, campaign.config.scheduler
    stages = ["simulate"] * bool(needed.runs) + [config.measurement] * (site.kind != "local")
    stages += [stage for stage in ("search", "analyse") if stage not in config.unused]
    found = {p: s for s in stages[::-1] for p in campaign.scheduler.problems(getattr(site, s))}
    yield from (f"scheduler.{stage}: {problem}" for problem, stage in found.items())
    if not needed.runs:
        return
    if config.simulation.engine == "mp-gadget":
        # Modules and setup lines may put on a job's PATH what is not on this one.
        yield from site.missing_programs(
            ranks=site.simulate.ranks, paths_only=bool(site.modules or site.setup)
        )
        if config.simulation.particles < _FEWEST_FOR_MP_GADGET:
            yield f"simulation.particles: MP-Gadget needs at least {_FEWEST_FOR_MP_GADGET}."
    elif site.simulate.nodes > 1:
        yield "scheduler.simulate.nodes: the built-in solver runs on one node. Set it to 1."
    if site.voids.ranks > 1:
        yield "scheduler.voids.ranks: the void finder runs as one process. Use threads."
    if site.spectra.ranks > 1 and config.measurement == "spectra" and find_spec("mpi4py") is None:
        yield "scheduler.spectra.ranks: several ranks need mpi4py. Install it, or use threads."
    root = campaign.layout.root
    if (free := shutil.disk_usage(root).free) < needed.disk_bytes:
        yield (
            f"{needed.runs} runs need about {needed.disk_bytes / 1e9:.0f} GB, and {root} has "
            f"{free / 1e9:.0f} GB free. Move the campaign, or run `darkforest prune`."
        )
    if (disk := os.statvfs(root)).f_files and disk.f_favail < needed.files:
        yield (
            f"{needed.runs} runs need about {needed.files} files, and {root} has room for "
            f"{disk.f_favail}. Move the campaign, or run `darkforest prune`."
        )
