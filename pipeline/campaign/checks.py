"""What can be found wrong before anything is spent."""

import os
import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec

from ..common.errors import DarkforestError, InputError
from ..physics.background import Cosmology, km_s_per_mpc_h
from ..physics.reionization import reionization_table
from .analysis_checks import check_analysis
from .campaign import Campaign
from .designing import side_run_inputs
from .preparing import uv_background
from .settings import Config
from .side_runs import wanted_side_runs
from .survey import Survey

# Measured on MP-Gadget's files: bytes for one gas and one dark matter particle together.
_SNAPSHOT_BYTES = 136
_INITIAL_BYTES = 100
# Blocks and their headers in three snapshots and the initial conditions, and a spectrum per step.
_FILES_PER_RUN = 1500
# With fewer it aborts at its first step, finding too little gas in an octant of the box.
_FEWEST_FOR_MP_GADGET = 14


@dataclass(frozen=True)
class Estimate:
    """For the `runs` that are designed or due, and not yet simulated."""

    runs: int
    disk_bytes: float
    files: int
    core_hours: float | None


def problems(campaign: Campaign, survey: Survey, *, analyses: bool = True) -> Iterator[str]:
    """Each problem with its cure."""
    if survey.conflict:
        yield survey.conflict
    if not survey.imported:
        yield from _site_problems(campaign, estimate(campaign.config, survey))
        try:
            _check_simulations(campaign.config)
        except DarkforestError as error:
            yield str(error)
    for name in campaign.config.analyses if analyses else ():
        try:
            check_analysis(campaign, name, survey.imported)
        except DarkforestError as error:
            prefix = f"analyses.{name}: "
            yield prefix + str(error).removeprefix(prefix)


def require_sound(campaign: Campaign, survey: Survey, *, analyses: bool) -> None:
    if found := list(problems(campaign, survey, analyses=analyses)):
        raise InputError("\n".join(found))


def estimate(config: Config, survey: Survey) -> Estimate:
    """Core-hours come from this campaign's finished runs, and are None until there is one."""
    wanted = (each for each in survey.simulations if each.planned.role != "excluded")
    left = sum(not (each.simulated or each.measured) for each in wanted)
    runs = left if survey.rounds else config.design.runs + len(config.design.extra_runs)
    snapshots = len(config.simulation.redshifts)
    size = config.simulation.particles**3 * (_INITIAL_BYTES + snapshots * _SNAPSHOT_BYTES)
    costs = [s.history.core_hours for s in survey.simulations if s.measured and s.history.attempts]
    core_hours = runs * sum(costs) / len(costs) if costs else None
    return Estimate(runs, runs * size, runs * _FILES_PER_RUN, core_hours)


def _site_problems(campaign: Campaign, needed: Estimate) -> Iterator[str]:
    config, site = campaign.config, campaign.config.scheduler
    stages = ["simulate"] * bool(needed.runs) + ["spectra"] * (site.kind != "local") + ["analyse"]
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
    if site.spectra.ranks > 1 and find_spec("mpi4py") is None:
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


def _check_simulations(config: Config) -> None:
    simulation, spectra = config.simulation, config.spectra
    cosmology = Cosmology.from_omega_m(config.ranges["omega_m"][0])
    background = uv_background(simulation)
    reionization_table(background, cosmology, z_rei=config.ranges["z_rei"][1], heat_k=2e4)
    for run in wanted_side_runs(config).values():
        side_run_inputs(config, run)
    km_s = simulation.box_mpc_h * km_s_per_mpc_h(simulation.redshifts, cosmology.omega_m).min()
    if spectra.modes > (most := int(km_s / spectra.pixel_km_s) // 2):
        raise InputError(f"spectra.modes is {spectra.modes}, but the pixels hold {most}. Lower it.")
