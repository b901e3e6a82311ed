"""What goes into a simulation of the forest."""

import logging

import numpy as np

from ..common.errors import DarkforestError, InputError
from ..common.files import replacing
from ..physics.background import Cosmology, km_s_per_mpc_h
from ..physics.linear import LinearTheory, solve_linear_theory
from ..physics.models.choose import load_model
from ..physics.parameters import INPUTS, TRANSFER
from ..physics.reionization import reionization_table
from ..physics.treecool import UVTable, read_treecool
from ..physics.uv_background import embedded_background
from ..simulation.inputs import k_max_per_mpc, write_inputs
from ..simulation.settings import SimulationSettings
from .campaign import Campaign
from .settings import Config
from .side_runs import SideRun, wanted_side_runs
from .simulations import Planned

log = logging.getLogger(__name__)

_LEAST_USUAL_OMEGA_M = 0.25


def write_forest_inputs(campaign: Campaign, planned: Planned) -> None:
    settings = campaign.config.simulation.model_copy(update=planned.overrides)
    # Not the range of omega_m: widening that must not change the files of a given run.
    least = min(planned.parameters["omega_m"], _LEAST_USUAL_OMEGA_M)
    write_inputs(
        campaign.layout.simulation(planned.id).folder,
        planned.parameters,
        settings,
        linear=_linear_theory(campaign, k_max_per_mpc(settings, least_omega_m=least)),
        background=uv_background(settings),
    )


def side_run_inputs(config: Config, run: SideRun) -> dict[str, float]:
    """The ten inputs. A mock's truth gives either its model's parameters or alpha itself."""
    inputs = config.completed(run.given)
    try:
        if run.model is not None:
            model = load_model(run.model)
            own = [parameter.name for parameter in model.parameters]
            for name in run.given.keys() - {*own, *INPUTS}:
                raise ValueError(f"{name} is not one of {', '.join([*own, *INPUTS])}")
            if run.given.keys() & set(own) - set(INPUTS):
                cosmology = Cosmology.from_omega_m(inputs["omega_m"])
                omega_dm = cosmology.omega_m - cosmology.omega_b
                try:
                    shape = model.shape(run.given, h=cosmology.h, omega_dm=omega_dm)[0]
                except InputError as error:
                    raise InputError(
                        f"In the truth of a mock: {error}\nTo fit it with another model than its "
                        "own, state its own as `mock: {model: ...}`."
                    ) from None
                inputs.update(zip(TRANSFER, shape.tolist(), strict=True))
            elif "alpha" not in run.given:
                inputs["alpha"] = 0.0
        for name, value in inputs.items():
            config.require_valid_input(name, value)
    except ValueError as error:
        raise InputError(f"In the truth of a mock, {error}. Correct it.") from None
    return inputs


def check_simulations(config: Config) -> None:
    simulation, spectra = config.simulation, config.spectra
    cosmology = Cosmology.from_omega_m(config.ranges["omega_m"][0])
    background = uv_background(simulation)
    reionization_table(background, cosmology, z_rei=config.ranges["z_rei"][1], heat_k=2e4)
    for run in wanted_side_runs(config).values():
        side_run_inputs(config, run)
    km_s = simulation.box_mpc_h * km_s_per_mpc_h(simulation.redshifts, cosmology.omega_m).min()
    if spectra.modes > (most := int(km_s / spectra.pixel_km_s) // 2):
        raise InputError(f"spectra.modes is {spectra.modes}, but the pixels hold {most}. Lower it.")


def uv_background(settings: SimulationSettings) -> UVTable:
    return read_treecool(settings.uv_table) if settings.uv_table else embedded_background()


def _linear_theory(campaign: Campaign, k_max: float) -> LinearTheory:
    """CLASS runs once for a campaign, and once more for each calibration resolution."""
    path = campaign.layout.linear_theory(k_max)
    if not path.exists():
        log.info("Running CLASS up to k = %g/Mpc", k_max)
        theory = solve_linear_theory(k_max)
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.save(file, np.column_stack([theory.k_per_mpc, theory.species]))
    try:
        table = np.load(path)
    except (ValueError, EOFError):
        raise DarkforestError(f"{path} is damaged. Delete it, and it is made again.") from None
    return LinearTheory(table[:, 0], table[:, 1:])
