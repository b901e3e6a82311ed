"""The ics stage: every input file of each simulation."""

import itertools
import logging
from collections.abc import Sequence

import numpy as np

from ..common.files import replacing, write_json
from ..common.provenance import stamp
from ..physics.linear import LinearTheory, solve_linear_theory
from ..physics.treecool import UVTable, read_treecool
from ..physics.uv_background import embedded_background
from ..simulation.inputs import k_max_per_mpc, write_inputs
from ..simulation.settings import SimulationSettings
from .campaign import Campaign
from .keys import Keys
from .layout import SimulationPaths
from .simulations import Planned, Simulation

log = logging.getLogger(__name__)

_LEAST_USUAL_OMEGA_M = 0.25


def write_all_inputs(campaign: Campaign, simulations: Sequence[Simulation]) -> None:
    config, keys = campaign.config, Keys(campaign.config)
    background = uv_background(config.simulation)
    for simulation in simulations:
        planned, paths = simulation.planned, simulation.paths
        settings = config.simulation.model_copy(update=planned.overrides)
        # Not the range of omega_m: widening that must not change the files of a given run.
        least = min(planned.parameters["omega_m"], _LEAST_USUAL_OMEGA_M)
        linear = _linear_theory(campaign, k_max_per_mpc(settings, least_omega_m=least))
        paths.record.unlink(missing_ok=True)
        set_output_aside(paths)
        write_inputs(
            paths.folder, planned.parameters, settings, linear=linear, background=background
        )
        write_json(paths.record, simulation_record(planned, keys))


def set_output_aside(paths: SimulationPaths) -> None:
    """What a failed start left under other settings must not be taken up, nor need it be lost."""
    if paths.output.exists():
        aside = (paths.folder / f"output.stale{n}" for n in itertools.count(1))
        paths.output.rename(next(path for path in aside if not path.exists()))


def simulation_record(planned: Planned, keys: Keys) -> dict[str, object]:
    return stamp(
        keys.simulation(planned.parameters, planned.overrides),
        id=planned.id,
        round=planned.round,
        role=planned.role,
        parameters=planned.parameters,
        overrides=planned.overrides,
        settings={**keys.simulation_settings, **planned.overrides},
    )


def uv_background(settings: SimulationSettings) -> UVTable:
    return read_treecool(settings.uv_table) if settings.uv_table else embedded_background()


def _linear_theory(campaign: Campaign, k_max: float) -> LinearTheory:
    """CLASS runs once for a campaign, and once more for each calibration resolution."""
    path = campaign.layout.linear_theory(k_max)
    if not path.exists():
        log.info("Running CLASS up to k = %g/Mpc", k_max)
        theory = solve_linear_theory(k_max)
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.save(file, np.column_stack([theory.k_per_mpc, theory.species]))
    table = np.load(path)
    return LinearTheory(table[:, 0], table[:, 1:])
