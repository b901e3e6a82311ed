"""The simulate stage: one folder, under a claim, with its progress on record."""

import math
import time
from dataclasses import replace
from pathlib import Path

from ..common.claims import claimed
from ..common.cores import available_cores
from ..common.errors import InputError
from ..common.files import write_json
from ..common.progress import progress
from ..common.provenance import FORMAT_VERSION
from ..simulation.control import Control
from ..simulation.paramfile import GADGET, output_times, read_params
from ..simulation.settings import Engine, Launch
from .campaign import AnyCampaign, open_campaign
from .config import validated
from .layout import Layout, SimulationPaths
from .settings import Site
from .survey import survey

_PROGRESS_INTERVAL_S = 5


def simulate_folder(
    folder: Path,
    *,
    engine: Engine | None,
    ranks: int | None,
    threads: int | None,
    **launch: str | None,
) -> tuple[AnyCampaign | None, bool]:
    """Run any folder by hand. One inside a campaign takes what is not given here from that."""
    paths, root = SimulationPaths(folder), folder.resolve().parent.parent
    if not (folder / GADGET).exists():
        raise InputError(f"{folder} has no {GADGET}. Name a folder that `darkforest ics` wrote.")
    campaign = (
        open_campaign(root) if paths.record.exists() and Layout(root).config.exists() else None
    )
    if campaign:
        known = survey(campaign).require_no_conflict().simulations
        if not any(
            each.prepared and each.paths.folder.name == folder.resolve().name for each in known
        ):
            raise InputError(
                f"{folder} no longer follows campaign.yaml. Run `darkforest design` and `ics`."
            )
    site = campaign.config.scheduler if campaign else Site()
    site = validated(
        Site, site.model_dump() | {k: v for k, v in launch.items() if v}, Path("options")
    )
    engine = engine or (campaign.config.simulation.engine if campaign else "mp-gadget")
    ranks = ranks or site.simulate.ranks if engine == "mp-gadget" else 1
    threads = threads or (site.simulate.threads if ranks > 1 else available_cores())
    end = output_times(read_params(folder / GADGET))[-1]
    claim = campaign.claim(paths.claim) if campaign else claimed(paths.claim)
    with claim, progress("Simulation") as advance:
        control = Control(
            min(site.simulate.nodes, ranks),
            ranks,
            threads,
            site.simulate.memory_mb,
            progress=lambda z: advance(1 / (1 + z), end, f"z = {z:.2f}"),
        )
        return campaign, run_simulation(paths, engine, site, control)


def run_simulation(
    paths: SimulationPaths, engine: Engine, launch: Launch, control: Control
) -> bool:
    """Return False if the run stopped at a checkpoint. The caller holds the folder's claim."""
    from ..simulation.engines import simulate

    if paths.pruned.exists():
        return True
    started, reported = time.monotonic(), -math.inf

    def record(z: float) -> None:
        nonlocal reported
        if (now := time.monotonic()) - reported > _PROGRESS_INTERVAL_S:
            core_hours = (now - started) * control.ranks * control.threads / 3600
            write_json(paths.progress, {"z": z, "core_hours": core_hours})
            control.progress(z)
            reported = now

    finished = simulate(paths.folder, engine, launch, replace(control, progress=record))
    if finished:
        mark_simulated(paths)
    return finished


def mark_simulated(paths: SimulationPaths) -> None:
    write_json(paths.simulated, {"format_version": FORMAT_VERSION})
    paths.progress.unlink(missing_ok=True)
