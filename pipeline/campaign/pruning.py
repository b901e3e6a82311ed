"""Freeing the disk of particle data whose results are safely stored."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from ..common.errors import DarkforestError
from ..common.files import write_json
from ..common.provenance import FORMAT_VERSION
from ..forest.store import read_flux
from .campaign import Campaign
from .simulations import Simulation
from .survey import Survey


@dataclass(frozen=True)
class Candidate:
    """`kept` is the reason that it cannot be pruned, if there is one."""

    simulation: Simulation
    folders: list[Path]
    size_bytes: int
    kept: str | None


def candidates(campaign: Campaign, survey: Survey) -> Iterator[Candidate]:
    """Every simulation that holds particle data."""
    for simulation in survey.simulations:
        output = simulation.paths.output
        if folders := sorted([*output.glob("IC"), *output.glob("PART_*")]):
            files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
            size = sum(path.stat().st_size for path in files)
            yield Candidate(
                simulation, folders, size, _reason_to_keep(campaign, simulation, folders)
            )


def prune(campaign: Campaign, candidate: Candidate) -> None:
    """The record comes first, so that a run with half its data is never taken for a damaged one."""
    paths = candidate.simulation.paths
    with campaign.claim(paths.claim):
        if reason := _reason_to_keep(campaign, candidate.simulation, candidate.folders):
            raise DarkforestError(f"Simulation {candidate.simulation.id} was kept: {reason}.")
        write_json(paths.pruned, {"format_version": FORMAT_VERSION})
        for folder in candidate.folders:
            shutil.rmtree(folder)


def _reason_to_keep(campaign: Campaign, simulation: Simulation, folders: list[Path]) -> str | None:
    if any(path.is_symlink() for path in (simulation.paths.output, *folders)):
        return "its data lie outside the campaign"
    if not simulation.measured:
        return "its spectra are not stored, or not up to date"
    try:
        powers = read_flux(simulation.paths.flux)
    except DarkforestError:
        return "its flux.h5 cannot be read"
    with h5py.File(simulation.paths.flux) as file:
        if file.attrs.get("key") != simulation.flux_key:
            return "its flux.h5 belongs to another run"
    stored, wanted = [power.z for power in powers], campaign.config.simulation.redshifts
    sound = all(np.all((power.p1d > 0) & (power.p1d < np.inf)) for power in powers)
    if not (sound and len(stored) == len(wanted) and np.allclose(stored, wanted, atol=1e-3)):
        return "its flux.h5 does not verify"
    return None
