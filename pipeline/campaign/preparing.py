"""The ics stage: every input file of each simulation."""

import itertools
import logging
from collections.abc import Sequence

from ..common.files import write_json
from ..common.progress import tracked
from ..common.provenance import stamp
from .campaign import AnyCampaign
from .keys import RunKeys
from .layout import SimulationPaths
from .settings import BaseConfig
from .simulations import Planned, Simulation

log = logging.getLogger(__name__)


def write_all_inputs(campaign: AnyCampaign, simulations: Sequence[Simulation]) -> None:
    probe = campaign.probe
    log.info("Writing the inputs of %d simulations", len(simulations))
    for simulation in tracked(simulations, "Inputs written"):
        planned, paths = simulation.planned, simulation.paths
        paths.record.unlink(missing_ok=True)
        set_output_aside(paths)
        probe.write_inputs(planned)
        write_json(paths.record, simulation_record(planned, probe.keys))


def set_output_aside(paths: SimulationPaths) -> None:
    """What a failed start left under other settings must not be taken up, nor need it be lost."""
    if paths.output.exists():
        aside = (paths.folder / f"output.stale{n}" for n in itertools.count(1))
        paths.output.rename(next(path for path in aside if not path.exists()))


def simulation_record(planned: Planned, keys: RunKeys[BaseConfig]) -> dict[str, object]:
    return stamp(
        keys.simulation(planned),
        id=planned.id,
        round=planned.round,
        role=planned.role,
        parameters=planned.parameters,
        overrides=planned.overrides,
        settings={**keys.simulation_settings, **planned.overrides},
    )
