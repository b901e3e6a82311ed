"""The files from which either engine runs a simulation."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from ..common.arrays import Floats
from ..common.files import write_text
from ..physics.background import OMEGA_M_H2, Cosmology
from ..physics.linear import START_REDSHIFT, LinearTheory, power_today
from ..physics.reionization import reionization_table
from ..physics.transfer import transfer_function
from ..physics.treecool import UVTable
from .paramfile import GADGET, GENIC, POWER, TRANSFER, TREECOOL, params_text
from .settings import BoxSettings, GravitySettings, SimulationSettings

# Enough for MP-GenIC's spline to follow the sharpest cut-off in the paper's ranges.
_ROWS_PER_DECADE = 100
# MP-GenIC always integrates sigma_8, which takes it to 8 h/Mpc.
_LEAST_K_MAX = 10.0
_LEAST_K_H_MPC = 1e-4

_GAS_AT_START = {
    "ProduceGas": 1,
    "MakeGlassGas": 0,
    "UnitaryAmplitude": 1,
    "DifferentTransferFunctions": 1,
    "FileWithTransferFunction": TRANSFER,
}
# Fixed amplitudes would lower the scatter between runs, and so the errors that a network learns.
_MATTER_AT_START = {
    "ProduceGas": 0,
    "UnitaryAmplitude": 0,
    "DifferentTransferFunctions": 0,
    "InputPowerRedshift": 0,
}
_GRAVITY_AND_HALOS = {
    **dict.fromkeys(["HydroOn", "CoolingOn", "StarformationOn"], 0),
    "SnapshotWithFOF": 1,
    "FOFHaloMinLength": 20,
    "FOFSaveParticles": 0,
}


def k_max_per_mpc(settings: SimulationSettings, *, least_omega_m: float) -> float:
    """How far linear theory must reach: to the corner of MP-GenIC's mesh, at the largest h."""
    h = math.sqrt(OMEGA_M_H2 / least_omega_m)
    return max(math.ceil(_corner_h_mpc(settings) * h), _LEAST_K_MAX)


def write_inputs(
    folder: Path,
    parameters: Mapping[str, float],
    settings: SimulationSettings,
    *,
    linear: LinearTheory,
    background: UVTable,
) -> None:
    """Write a simulation folder for the ten input `parameters`."""
    cosmology = Cosmology.from_omega_m(parameters["omega_m"])
    uv = reionization_table(
        background, cosmology, z_rei=parameters["z_rei"], heat_k=parameters["T_rei"]
    )
    k = linear.k_per_mpc / cosmology.h
    gadget = _gadget(cosmology, settings, settings.redshifts) | _gas_physics(parameters, settings)
    files = {
        POWER: _rows_text(_suppressed_power(linear, cosmology, parameters)),
        TRANSFER: _rows_text(np.column_stack([k, linear.species])),
        TREECOOL: uv.text(),
        GENIC: params_text(_genic(cosmology, settings) | _GAS_AT_START, settings.genic),
        GADGET: params_text(gadget, settings.gadget),
    }
    for name, text in files.items():
        write_text(folder / name, text)


def write_gravity_inputs(
    folder: Path, parameters: Mapping[str, float], settings: GravitySettings
) -> None:
    """Write a folder for a run without gas. The engine scales today's power back to its start."""
    cosmology = Cosmology(parameters["Omega_m"], parameters["Omega_b"], parameters["h"])
    k = _wavenumbers(_LEAST_K_H_MPC, max(math.ceil(_corner_h_mpc(settings)), _LEAST_K_MAX))
    power = power_today(k, cosmology, n_s=parameters["n_s"], sigma_8=parameters["sigma_8"])
    genic = _genic(cosmology, settings) | _MATTER_AT_START
    gadget = _gadget(cosmology, settings, [settings.redshift]) | _GRAVITY_AND_HALOS
    write_text(folder / POWER, _rows_text(np.column_stack([k, power])))
    write_text(folder / GENIC, params_text(genic, settings.genic))
    write_text(folder / GADGET, params_text(gadget, settings.gadget))


def _suppressed_power(
    linear: LinearTheory, cosmology: Cosmology, parameters: Mapping[str, float]
) -> Floats:
    k = _wavenumbers(*linear.k_per_mpc[[0, -1]] / cosmology.h)
    cdm = linear.matter_power(k, h=cosmology.h, n_s=parameters["n_s"], a_s=parameters["A_s"])
    transfer = transfer_function(k, parameters["alpha"], parameters["beta"], parameters["gamma"])
    return np.column_stack([k, cdm * transfer**2])


def _rows_text(rows: Floats) -> str:
    return "".join(" ".join(f"{value:.8e}" for value in row) + "\n" for row in rows)


def _universe(cosmology: Cosmology) -> dict[str, object]:
    return {
        "OutputDir": "output",
        "Omega0": f"{cosmology.omega_m:.10g}",
        "OmegaLambda": f"{1 - cosmology.omega_m:.10g}",
        "OmegaBaryon": f"{cosmology.omega_b:.10g}",
        "HubbleParam": f"{cosmology.h:.10g}",
        "RadiationOn": 1,
    }


def _corner_h_mpc(settings: BoxSettings) -> float:
    """The largest wavenumber of MP-GenIC's mesh."""
    asked = {name.casefold(): value for name, value in settings.genic.items()}.get("nmesh", 0)
    mesh = max(2 * settings.particles, int(asked))
    return math.sqrt(3) * math.pi * mesh / settings.box_mpc_h


def _wavenumbers(first: float, last: float) -> Floats:
    return np.geomspace(first, last, round(_ROWS_PER_DECADE * math.log10(last / first)))


def _genic(cosmology: Cosmology, settings: BoxSettings) -> dict[str, object]:
    return _universe(cosmology) | {
        "FileBase": "IC",
        "Ngrid": settings.particles,
        "BoxSize": f"{1000 * settings.box_mpc_h:.10g}",
        "Redshift": f"{START_REDSHIFT:g}",
        "Seed": settings.seed,
        "FileWithInputSpectrum": POWER,
        "SavePrePos": 0,
    }


def _gadget(
    cosmology: Cosmology, settings: BoxSettings, redshifts: Sequence[float]
) -> dict[str, object]:
    times = [f"{1 / (1 + z):.12g}" for z in redshifts]
    return _universe(cosmology) | {
        "InitCondFile": "output/IC",
        "OutputList": ",".join(times),
        "TimeMax": times[-1],
        "TimeLimitCPU": 10**8,
        "Nmesh": 2 * settings.particles,
        "DensityIndependentSphOn": 0,
        "WindOn": 0,
        "WindModel": "nowind",
        "BlackHoleOn": 0,
        "MetalReturnOn": 0,
        "MassiveNuLinRespOn": 0,
        "OutputPotential": 0,
    }


def _gas_physics(
    parameters: Mapping[str, float], settings: SimulationSettings
) -> dict[str, object]:
    return {
        # MP-Gadget's gas misses the heating of a run's last step, so that must be short.
        "MaxSizeTimestep": 0.01,
        "HydroOn": 1,
        "DensityKernelType": "cubic",
        "InitGasTemp": 270,
        "MinGasTemp": 100,
        "CoolingOn": 1,
        "TreeCoolFile": TREECOOL,
        "SelfShieldingOn": int(settings.self_shielding),
        # Despite their names, these scale the heating of all three species.
        "HeliumHeatOn": 1,
        "HeliumHeatAmp": repr(float(parameters["heat_amplitude"])),
        "HeliumHeatExp": repr(float(parameters["heat_slope"])),
        "HeliumHeatThresh": 10,
        "StarformationOn": 1,
        "StarformationCriterion": "density",
        "QuickLymanAlphaProbability": 1,
        "CritOverDensity": 1000,
        "SnapshotWithFOF": 0,
    }
