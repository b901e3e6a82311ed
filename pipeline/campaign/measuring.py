"""The spectra stage: one simulation's flux power and thermal state at every redshift."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..common.errors import DarkforestError
from ..common.files import read_json
from ..common.provenance import stamp
from ..forest.power import FluxPower
from ..forest.ranks import rank
from ..forest.store import read_flux, write_flux
from ..physics.background import Cosmology
from ..physics.heat import cumulative_heat
from ..physics.treecool import read_treecool
from ..simulation.paramfile import GADGET, GENIC, TREECOOL, read_params
from ..simulation.snapshot import find_snapshots
from .campaign import Campaign, storing
from .keys import Keys
from .layout import record_of
from .settings import Config
from .simulations import Simulation


def measure(campaign: Campaign, simulation: Simulation, *, threads: int) -> None:
    """The caller holds the claim. Under MPI every rank calls this, and the first one writes."""
    config, paths = campaign.config, simulation.paths
    earlier = read_json(record_of(paths.flux)) if paths.flux.exists() else None
    if earlier and earlier["measurement_key"] == simulation.measurement_key:
        powers, settings = read_flux(paths.flux), earlier["settings"]
    else:
        powers, settings = _powers(config, simulation, threads), Keys(config).measurement_settings
    if rank() == 0:
        record = stamp(
            simulation.result_key,
            measurement_key=simulation.measurement_key,
            settings=settings,
            run=_provenance(simulation, powers),
            z=config.simulation.redshifts,
            T0_K=[power.T0 for power in powers],
            gamma_igm=[power.gamma_igm for power in powers],
            u0_eV_per_proton=_heat(config, simulation, powers[0].T0),
        )
        with storing(paths.flux, record) as temporary:
            write_flux(temporary, powers, record)


def verifies(config: Config, simulation: Simulation) -> bool:
    powers = read_flux(simulation.paths.flux)
    stored, wanted = [power.z for power in powers], config.simulation.redshifts
    sound = all(np.all((power.p1d > 0) & (power.p1d < np.inf)) for power in powers)
    return sound and len(stored) == len(wanted) and np.allclose(stored, wanted, atol=1e-3)


def _powers(config: Config, simulation: Simulation, threads: int) -> list[FluxPower]:
    from ..forest.measure import measure_snapshot

    redshifts, output = config.simulation.redshifts, simulation.paths.output
    found = find_snapshots(output, redshifts)
    for z in (z for z in redshifts if z not in found):
        raise DarkforestError(
            f"{output} has no snapshot at z = {z:g}. Run `darkforest submit --retry` to make it."
        )
    # A larger box needs more of its modes to reach the same wavenumber.
    box = simulation.planned.overrides.get("box_mpc_h", config.simulation.box_mpc_h)
    modes = math.ceil(config.spectra.modes * box / config.simulation.box_mpc_h - 1e-9)
    settings = config.spectra.model_copy(update={"modes": modes})
    return [measure_snapshot(found[z], settings, threads=threads) for z in redshifts]


def _heat(config: Config, simulation: Simulation, earliest_t0: float) -> list[float]:
    parameters = simulation.planned.parameters
    table = read_treecool(simulation.paths.folder / TREECOOL)
    return [
        cumulative_heat(
            table,
            Cosmology.from_omega_m(parameters["omega_m"]),
            window=config.training.u0_windows[z],
            temperature_k=earliest_t0,
            heat_amplitude=parameters["heat_amplitude"],
            heat_slope=parameters["heat_slope"],
        ).item()
        for z in config.simulation.redshifts
    ]


def _provenance(simulation: Simulation, powers: Sequence[FluxPower]) -> dict[str, Any]:
    """What must be the same throughout a training set, as the run itself states it."""
    genic, gadget = (read_params(simulation.paths.folder / name) for name in (GENIC, GADGET))
    return {
        "code version": " and ".join(sorted({power.code_version for power in powers})),
        "box in Mpc/h": round(2 * math.pi / powers[0].k_h_mpc[0], 6),
        "particles": genic.number("Ngrid"),
        "seed": genic.number("Seed"),
        "self-shielding": gadget.number("SelfShieldingOn", 1),
    }
