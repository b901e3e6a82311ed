"""Freeing the disk of particle data whose results are safely stored."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import h5py

from ..common.errors import DarkforestError
from ..common.files import write_json
from ..common.progress import tracked
from ..common.provenance import FORMAT_VERSION
from .campaign import AnyCampaign
from .simulations import Simulation
from .survey import Survey


@dataclass(frozen=True)
class Candidate:
    """`kept` is the reason that it cannot be pruned, if there is one."""

    simulation: Simulation
    folders: list[Path]
    size_bytes: int
    kept: str | None


def candidates(campaign: AnyCampaign, survey: Survey) -> Iterator[Candidate]:
    """Every simulation that holds particle data."""
    for simulation in tracked(survey.simulations, "Runs checked"):
        output = simulation.paths.output
        if folders := sorted([*output.glob("IC"), *output.glob("PART_*")]):
            files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
            size = sum(path.stat().st_size for path in files)
            yield Candidate(
                simulation, folders, size, _reason_to_keep(campaign, simulation, folders)
            )


def prune(campaign: AnyCampaign, candidate: Candidate) -> None:
    """The record comes first, so that a run with half its data is never taken for a damaged one."""
    paths = candidate.simulation.paths
    with campaign.claim(paths.claim):
        if reason := _reason_to_keep(campaign, candidate.simulation, candidate.folders):
            raise DarkforestError(f"Simulation {candidate.simulation.id} was kept: {reason}.")
        write_json(paths.pruned, {"format_version": FORMAT_VERSION})
        for folder in candidate.folders:
            shutil.rmtree(folder)


def _reason_to_keep(
    campaign: AnyCampaign, simulation: Simulation, folders: list[Path]
) -> str | None:
    if any(path.is_symlink() for path in (simulation.paths.output, *folders)):
        return "its data lie outside the campaign"
    if not simulation.measured:
        return f"its {campaign.config.measurement} are not stored, or not up to date"
    name = simulation.result.name
    try:
        if not campaign.probe.verifies(simulation):
            return f"its {name} does not verify"
    except DarkforestError:
        return f"its {name} cannot be read"
    with h5py.File(simulation.result) as file:
        if file.attrs.get("key") != simulation.result_key:
            return f"its {name} belongs to another run"
    return None
