"""The voids stage: one simulation's catalogue."""

from dataclasses import replace

import numpy as np

from ..common.errors import DarkforestError
from ..common.provenance import stamp
from ..simulation.halo_files import halos_of
from ..simulation.snapshot import find_snapshots, open_snapshot
from ..voids.finder import voids_of
from ..voids.store import read_catalogue, write_catalogue
from ..voids.tracers import read_tracers
from .campaign import Campaign, storing
from .keys import VoidKeys
from .settings import VoidConfig
from .simulations import Simulation


def store_voids(campaign: Campaign[VoidConfig], simulation: Simulation, *, threads: int) -> None:
    """The voids' members are left out: that list is nearly as large as the snapshot."""
    settings, z = campaign.config.voids, campaign.config.simulation.redshift
    output = simulation.paths.output
    if (snapshot := find_snapshots(output, [z]).get(z)) is None:
        raise DarkforestError(
            f"{output} has no snapshot at z = {z:g}. Run `darkforest submit --retry` to make it."
        )
    source = halos_of(snapshot) if settings.tracers.kind == "halos" else snapshot
    if not source.exists():
        raise DarkforestError(f"{source} is missing. Run `darkforest submit --retry` to make it.")
    tracers = read_tracers(source, settings.tracers)
    catalogue = replace(voids_of(tracers, settings.finder, threads=threads), members=None)
    record = stamp(
        simulation.result_key,
        measurement_key=simulation.measurement_key,
        settings=VoidKeys(campaign.config).measurement_settings,
        run={"code version": open_snapshot(snapshot).header.code_version},
        n_tracers=len(tracers.rows),
        n_voids=len(catalogue),
    )
    with storing(simulation.paths.voids, record) as temporary:
        write_catalogue(temporary, catalogue, record)


def verifies(simulation: Simulation) -> bool:
    catalogue = read_catalogue(simulation.paths.voids)
    finite = all(np.isfinite(values).all() for values in catalogue.columns().values())
    return finite and len(catalogue) > 0
