"""The train stage: a round's training table and its emulator."""

import shutil
from collections.abc import Callable, Mapping, Sequence, Set
from typing import Any, NamedTuple

import numpy as np

from ..common.arrays import Floats
from ..common.files import read_json
from ..common.provenance import stamp
from ..emulator.table import TrainingTable, read_training_table, write_training_table
from ..forest.store import read_flux
from ..inference.suite import Suite
from ..physics.background import Cosmology
from ..physics.parameters import COSMOLOGY, HEATING, THERMAL, TRANSFER
from .campaign import Campaign, storing
from .keys import plain
from .layout import record_of
from .settings import Config
from .simulations import Simulation, common_provenance
from .survey import Record, Round, Survey

_FLUX_RECORD = {"T0": "T0_K", "gamma_igm": "gamma_igm", "u0": "u0_eV_per_proton"}


class MeasuredRun(NamedTuple):
    """The inputs, the thermal state at each redshift, and there the power for values of tau0."""

    id: int
    parameters: Mapping[str, Any]
    k_h_mpc: Floats
    powers: Sequence[Callable[[Floats], Floats]]


def train_round(campaign: Campaign, survey: Survey, round_: Round) -> None:
    from ..emulator.train import train

    config, paths = campaign.config, campaign.layout.round(round_.number)
    if survey.imported:
        with storing(paths.training, survey.imported) as temporary:
            shutil.copyfile(campaign.layout.imported_table, temporary)
    else:
        record = stamp(
            round_.training_key,
            simulations=[each.id for each in round_.training],
            left_out={str(s.id): s.history.failure or "excluded" for s in round_.left_out},
            run=common_provenance(round_.training),
            fixed_inputs=config.fixed_inputs,
            tau_eff=[config.spectra.tau_eff_amplitude, config.spectra.tau_eff_exponent],
        )
        runs = [measured_run(each) for each in round_.training]
        table = training_table(config, runs, survey.rounds[0].design["inputs"])
        with storing(paths.training, record) as temporary:
            write_training_table(temporary, table, record)
    emulator = train(read_training_table(paths.training), config.emulator)
    record = stamp(round_.emulator_key, settings=plain(config.emulator))
    with storing(paths.emulator, record) as temporary:
        emulator.save(temporary, record)


def training_table(
    config: Config, runs: Sequence[MeasuredRun], designed: Mapping[str, Any]
) -> TrainingTable:
    """Together the runs take evenly spaced values of tau0, and each spans the whole range."""
    ranges = {name: tuple(ends) for name, ends in designed.items() if isinstance(ends, list)}
    names = emulated_parameters(ranges.keys())
    rescalings, redshifts = config.training.rescalings, config.simulation.redshifts
    spread = np.linspace(*config.spectra.tau0_range, rescalings * len(runs))
    params, p1d = [], []
    for place, run in enumerate(runs):
        tau0 = spread[place :: len(runs)]
        columns = {**run.parameters, "tau0": tau0[:, None]}
        shape = (rescalings, len(redshifts))
        params.append(np.stack([np.broadcast_to(columns[name], shape) for name in names], axis=-1))
        p1d.append(np.stack([power(tau0) for power in run.powers], axis=1))
    return TrainingTable(
        tuple(names),
        np.concatenate(params),
        np.array(redshifts),
        runs[0].k_h_mpc,
        np.concatenate(p1d),
        np.repeat([each.id for each in runs], rescalings),
        k_units="h/Mpc",
        p1d_units="km/s",
        ranges={name: ends for name, ends in ranges.items() if name in names},
    )


def measured_run(simulation: Simulation) -> MeasuredRun:
    powers = read_flux(simulation.paths.flux)
    parameters = {**simulation.planned.parameters, **thermal_state(simulation)}
    return MeasuredRun(simulation.id, parameters, powers[0].k_h_mpc, [each.at for each in powers])


def emulated_parameters(varied: Set[str]) -> list[str]:
    """The table's columns. The heating inputs give way to the thermal state that they produce."""
    return [
        *(TRANSFER if varied & set(TRANSFER) else ()),
        "tau0",
        *(THERMAL if varied & set(HEATING) else ()),
        *(name for name in COSMOLOGY if name in varied),
    ]


def suite_of(record: Record) -> Suite:
    """From the record of a training table, made here or imported."""
    cosmology = Cosmology(**record["cosmology"]) if record.get("cosmology") else None
    if omega_m := record.get("fixed_inputs", {}).get("omega_m"):
        cosmology = Cosmology.from_omega_m(omega_m)
    return Suite(cosmology, tuple(record["tau_eff"]) if "tau_eff" in record else None)


def thermal_state(simulation: Simulation) -> dict[str, list[float]]:
    """T0, gamma_igm and u0 at each redshift."""
    record = read_json(record_of(simulation.paths.flux)) or {}
    return {name: record[key] for name, key in _FLUX_RECORD.items()}
