"""Adopting work that exists: a training table, or finished MP-Gadget runs."""

import json
import math
import shutil
from collections.abc import Mapping
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

from ..common.errors import InputError
from ..common.files import expanded, read_text, write_json, write_text
from ..common.hdf5 import reading
from ..common.progress import tracked
from ..common.provenance import digest, file_digest, stamp
from ..common.tables import read_table
from ..emulator.table import read_training_table
from ..physics.background import Cosmology
from ..physics.parameters import INPUTS
from ..physics.treecool import read_treecool
from ..simulation.paramfile import GADGET, GENIC, TREECOOL, read_params
from ..simulation.snapshot import find_snapshots, open_snapshot
from .campaign import Campaign, storing
from .designing import discard_stale_design, free_ids, write_design
from .keys import Keys
from .preparing import set_output_aside, simulation_record
from .settings import Config
from .simulating import mark_simulated
from .simulations import Planned
from .survey import Survey, survey


def import_table(campaign: Campaign, source: Path, cosmology: Cosmology | None) -> int:
    """Make a table the campaign's one training set. Returns its number of simulations.

    A table that darkforest wrote says how it was made. Any other needs its `cosmology`.
    """
    table = read_training_table(source)
    with reading(source, "a training table", page="emulator") as file:
        stated = (name for name in ("run", "fixed_inputs", "tau_eff") if name in file.attrs)
        facts = {name: json.loads(file.attrs[name]) for name in stated if "key" in file.attrs}
    known = "omega_m" in table.param_names or "fixed_inputs" in facts
    if known and cosmology is not None:
        raise InputError(f"{source} states its own omega_m. Drop --cosmology.")
    if not known and cosmology is None:
        raise InputError(
            f"{source} does not say which universe it simulates, and the models need that. "
            "Add --cosmology OMEGA_M OMEGA_B H."
        )
    facts["cosmology"] = cosmology and asdict(cosmology)
    record = stamp(digest(file_digest(source), facts), source=source.name, **facts)
    with campaign.dispatching():
        _require_unspent(campaign, survey(campaign))
        with storing(campaign.layout.imported_table, record) as temporary:
            shutil.copyfile(source, temporary)
    return table.n_simulations


def import_runs(campaign: Campaign, listing: Path) -> int:
    """Make finished runs the initial design. They stay where they are, and are never changed.

    `listing` has a column `path` of folders, and one for each input that campaign.yaml varies.
    """
    config, table = campaign.config, read_table(listing)
    named = {name.casefold() for name in table.names}
    given = [n for n in INPUTS if n not in config.fixed_inputs or n.casefold() in named]
    columns = {name: table.column(name) for name in given}
    folders = [(listing.parent / expanded(cell)).resolve() for cell in table.text("path")]
    rows = [
        config.completed({n: float(f"{v[i]:.12g}") for n, v in columns.items()})
        for i in range(len(folders))
    ]
    if len(set(folders)) < len(folders):
        raise InputError(f"{listing} names a folder twice. Remove one of those rows.")
    for folder, row in zip(tracked(folders, "Runs checked"), rows, strict=True):
        _require_as_configured(config, folder, row)
    with campaign.dispatching():
        state = survey(campaign)
        linked = (each for each in state.simulations if each.paths.output.is_symlink())
        adopted = {each.paths.output.resolve(): each.planned.parameters for each in linked}
        listed = dict(zip(map(_output, folders), rows, strict=True))
        if state.imported:
            raise InputError(f"{campaign.layout.root} holds a table. Import into a new campaign.")
        for output in (each for each in adopted | listed if adopted.get(each) != listed.get(each)):
            if adopted:
                raise InputError(
                    f"{listing} differs from the earlier import in the run {output.parent}. "
                    "Import it into a new campaign."
                )
        if not adopted:
            _require_unspent(campaign, state)
            _adopt(campaign, folders, rows)
    return len(folders)


def _adopt(campaign: Campaign, folders: list[Path], rows: list[dict[str, float]]) -> None:
    """The design's record comes last. A kill before then leaves an import to repeat."""
    keys = Keys(campaign.config)
    discard_stale_design(campaign, 0)
    ids = list(islice(free_ids(campaign, survey(campaign)), len(rows)))
    for sim_id, folder, row in zip(tracked(ids, "Runs adopted"), folders, rows, strict=True):
        paths, gadget = campaign.layout.simulation(sim_id), read_params(folder / GADGET)
        write_text(paths.folder / GENIC, read_text(folder / GENIC))
        write_text(paths.folder / GADGET, read_text(folder / GADGET))
        write_text(paths.folder / TREECOOL, read_text(gadget.file("TreeCoolFile")))
        if paths.output.is_symlink():
            paths.output.unlink()
        set_output_aside(paths)
        paths.output.symlink_to(_output(folder))
        mark_simulated(paths)
        planned = Planned(sim_id, 0, "training", row)
        write_json(paths.record, simulation_record(planned, keys))
    write_design(campaign, 0, ids, rows, digest("imported", rows))


def _output(folder: Path) -> Path:
    return read_params(folder / GADGET).file("OutputDir").resolve()


def _require_unspent(campaign: Campaign, state: Survey) -> None:
    if any(each.committed for each in state.simulations):
        raise InputError(
            f"{campaign.layout.root} has simulations of its own. Import into a new campaign."
        )


def _require_as_configured(config: Config, folder: Path, inputs: Mapping[str, float]) -> None:
    """What the run's own files state must be what the campaign and the listing claim."""
    genic, gadget = read_params(folder / GENIC), read_params(folder / GADGET)
    read_treecool(gadget.file("TreeCoolFile"))
    settings, output = config.simulation, gadget.file("OutputDir")
    found = find_snapshots(output, settings.redshifts)
    for z in (z for z in settings.redshifts if z not in found):
        raise InputError(f"{output} has no snapshot at z = {z:g}. Correct simulation.redshifts.")
    for name, value in inputs.items():
        if not config.ranges[name][0] <= value <= config.ranges[name][1]:
            raise InputError(f"{folder} has {name} = {value:g}, outside inputs.{name}. Widen that.")
    snapshots = [open_snapshot(path) for path in found.values()]
    for snapshot in snapshots:
        snapshot.verify()
    header, ours = snapshots[0].header, Cosmology.from_omega_m(inputs["omega_m"])
    heated = gadget.number("HeliumHeatOn", 0)
    claims: dict[str, tuple[Any, Any]] = {
        "simulation.box_mpc_h": (settings.box_mpc_h, header.box_kpc_h / 1000),
        "simulation.particles": (settings.particles, genic.number("Ngrid")),
        "simulation.seed": (settings.seed, int(genic.number("Seed"))),
        "simulation.self_shielding": (settings.self_shielding, gadget.number("SelfShieldingOn", 1)),
        "omega_m": (inputs["omega_m"], header.cosmology.omega_m),
        "h, which follows from omega_m,": (ours.h, header.cosmology.h),
        "heat_amplitude": (
            inputs["heat_amplitude"],
            gadget.number("HeliumHeatAmp", 1) if heated else 1,
        ),
        "heat_slope": (inputs["heat_slope"], gadget.number("HeliumHeatExp", 0) * heated),
    }
    for name, (claimed, actual) in claims.items():
        if not math.isclose(claimed, actual, rel_tol=0 if "seed" in name else 1e-3, abs_tol=1e-6):
            raise InputError(
                f"{name} is {claimed:.10g} here, but {actual:.10g} in {folder}. "
                "Correct it, or leave that run out."
            )
