"""What can be found wrong with an analysis before its emulator exists."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..common.arrays import Floats
from ..common.errors import InputError
from ..emulator.table import REDSHIFT_TOLERANCE, read_training_table
from ..inference.assumptions import require_known
from ..inference.binning import km_s_per_unit, require_within
from ..inference.data.load import load_data
from ..inference.likelihood import nuisance_name, require_independent
from ..inference.settings import AnalysisSettings, PriorSettings
from ..physics.models.choose import load_model
from ..physics.parameters import TRANSFER
from .campaign import Campaign
from .caveats import require_resolved
from .settings import Config
from .survey import Record
from .training import emulated_parameters, suite_of


@dataclass(frozen=True)
class _Outline:
    """What the training table holds or will hold, and the record that goes with it."""

    names: Sequence[str]
    redshifts: Floats
    modes: Floats
    k_units: str
    omega_m: Floats
    record: Record


def check_analysis(campaign: Campaign, name: str, imported: Record | None) -> None:
    config, settings = campaign.config, campaign.config.analyses[name]
    model = load_model(settings.model)
    data = [load_data(each) for each in settings.data if each.mock is None]
    require_independent(data)
    if imported and len(data) < len(settings.data):
        raise InputError("an imported table has no simulations to make a mock. Name a measurement.")
    outline = _imported(campaign, imported) if imported else _planned(config, settings)
    require_resolved(config, name, data, outline.record.get("run"))
    suite, fixed = suite_of(outline.record), settings.priors.get("omega_m", PriorSettings()).fixed
    omega_m = np.array([fixed]) if isinstance(fixed, float) else outline.omega_m
    for each, z in [(own, z) for own in data for z in own.redshifts]:
        if abs(outline.redshifts - z).min() > REDSHIFT_TOLERANCE:
            raise InputError(
                f"{each.name} has data at z = {z:g}, where there is no snapshot. Add it to "
                "simulation.redshifts, or cut the data."
            )
        km_s = km_s_per_unit(outline.k_units, z, omega_m=omega_m, h=suite.background(omega_m)["h"])
        require_within(each.k[each.z == z], outline.modes, km_s, z=z)
    terms = [(i, p) for i, each in enumerate(data) for term in each.terms for p in term.parameters]
    known = [
        *(parameter.name for parameter in model.parameters),
        *(
            each
            for each in outline.names
            if each not in TRANSFER or set(TRANSFER) - {*outline.names}
        ),
        "omega_m",
        *(nuisance_name(data, which, parameter.name) for which, parameter in terms),
    ]
    # A mock's nuisance terms are known only once it has been simulated.
    if not any(d.mock and d.nuisance.model_dump(exclude_defaults=True) for d in settings.data):
        require_known(settings.priors, dict.fromkeys(known), outline.redshifts)


def _planned(config: Config, settings: AnalysisSettings) -> _Outline:
    low, high = config.spectra.tau0_range
    prior = settings.priors.get("tau0", PriorSettings())
    exact = [prior.fixed, *(each.mock.tau0 for each in settings.data if each.mock)]
    above = (isinstance(value, float) and value > high for value in [prior.min, *exact])
    below = (isinstance(value, float) and value < low for value in [prior.max, *exact])
    if any(above) or any(below):
        raise InputError(
            f"tau0 is asked for outside spectra.tau0_range, {[low, high]}. Widen that."
        )
    simulation = config.simulation
    return _Outline(
        emulated_parameters(config.inputs.keys() - config.fixed_inputs.keys()),
        np.array(simulation.redshifts),
        2 * np.pi / simulation.box_mpc_h * np.array([1, config.spectra.modes]),
        "h/Mpc",
        np.array(config.ranges["omega_m"]),
        {"run": {"box in Mpc/h": simulation.box_mpc_h, "particles": simulation.particles}},
    )


def _imported(campaign: Campaign, record: Record) -> _Outline:
    table, cosmology = (
        read_training_table(campaign.layout.imported_table),
        suite_of(record).cosmology,
    )
    names = table.param_names
    omega_m = (
        np.array([cosmology.omega_m]) if cosmology else table.limits(0)[names.index("omega_m")]
    )
    return _Outline(names, table.z, table.k, table.k_units, omega_m, record)
