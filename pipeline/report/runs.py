"""The training runs of a campaign or of an imported table, as columns to plot."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..campaign.campaign import Campaign
from ..campaign.simulations import Simulation
from ..campaign.survey import Survey
from ..campaign.training import thermal_state
from ..common.arrays import Bools, Floats, Ints
from ..emulator.table import read_training_table, rescaled_columns, varying_columns
from ..physics.parameters import THERMAL


@dataclass(frozen=True, eq=False)
class Runs:
    """`inputs[name][run]`, and `thermal[name][run, z]` with NaN for a run that is not `done`."""

    round: Ints
    done: Bools
    inputs: Mapping[str, Floats]
    z: Floats
    thermal: Mapping[str, Floats]

    @property
    def varied(self) -> list[str]:
        return [name for name, values in self.inputs.items() if varying_columns(values)]


def planned_runs(survey: Survey) -> Runs | None:
    """With no thermal state. None if every run is excluded or given up, or there are none."""
    if not (runs := _in_training(survey)):
        return None
    planned = [each.planned for each in runs]
    return Runs(
        np.array([each.round for each in planned]),
        np.array([each.measured for each in runs]),
        {n: np.array([each.parameters[n] for each in planned]) for n in planned[0].parameters},
        np.empty(0),
        {},
    )


def training_runs(campaign: Campaign, survey: Survey) -> Runs | None:
    """Those of the forest."""
    if survey.imported:
        return _of_table(campaign)
    if (runs := planned_runs(survey)) is None:
        return None
    z = np.array(campaign.config.simulation.redshifts)
    unknown = {name: [np.nan] * len(z) for name in THERMAL}
    states = [thermal_state(each) if each.measured else unknown for each in _in_training(survey)]
    return replace(runs, z=z, thermal={n: np.array([s[n] for s in states]) for n in THERMAL})


def _in_training(survey: Survey) -> list[Simulation]:
    return [s for s in survey.simulations if s.planned.role == "training" and not s.given_up]


def _of_table(campaign: Campaign) -> Runs:
    """Its inputs are the columns that rescaling leaves alone, at its first redshift."""
    table = read_training_table(campaign.layout.imported_table)
    params = table.params[np.unique(table.sim_id, return_index=True)[1]]
    columns = dict(zip(table.param_names, np.moveaxis(params, 2, 0), strict=True))
    rescaled = rescaled_columns(table.params[:, 0], table.sim_id)
    steady = [name for name, moves in zip(columns, rescaled, strict=True) if not moves]
    return Runs(
        np.zeros(len(params), dtype=np.int64),
        np.ones(len(params), dtype=bool),
        {name: columns[name][:, 0] for name in steady},
        table.z,
        {name: columns[name] for name in THERMAL if name in steady},
    )
