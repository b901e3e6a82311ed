"""Initial conditions: MP-GenIC's if they are there, or else our own from the same tables."""

import math
from collections.abc import Callable
from dataclasses import astuple
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...common.arrays import Floats, Ints
from ...common.errors import InputError
from ...common.tables import read_table
from ...physics.constants import KM, LIGHT_SPEED
from ..paramfile import ParamFile
from ..snapshot import CRITICAL_DENSITY, DARK_MATTER, GAS, open_snapshot
from .model import Model, bounded, whole
from .particles import State, first_state

_KPC_PER_MPC = 1e3

# Columns of the transfer table, which follows CLASS in the synchronous gauge.
_DELTA_BARYON, _DELTA_CDM, _H_PRIME, _THETA_BARYON = 2, 3, 9, 13


def read_initial_conditions(path: Path, model: Model) -> State:
    """The particles in order of kind and ID, so that neighbours lie close in memory."""
    snapshot = open_snapshot(path)
    header, count = snapshot.header, model.side**3
    wanted = (count if model.gas else 0, count, 0, 0, 0, 0)
    if header.counts != wanted or not np.allclose(
        (header.box_kpc_h, header.a, *astuple(header.cosmology)),
        (model.box, model.a_start, *astuple(model.cosmology)),
    ):
        raise InputError(
            f"{path} holds {header.counts} particles in {header.box_kpc_h:g} kpc/h at z = "
            f"{header.z:g} with Omega0, OmegaBaryon, HubbleParam = {astuple(header.cosmology)}, "
            "which is not what genic.param asks for. Delete it, or run MP-GenIC again."
        )
    kinds = [GAS, DARK_MATTER] if model.gas else [DARK_MATTER]
    position, velocity, mass, ids = (
        np.concatenate([snapshot.read(kind, block) for kind in kinds])
        for block in ("Position", "Velocity", "Mass", "ID")
    )
    if not (np.isfinite(position).all() and np.isfinite(velocity).all()):
        raise InputError(f"{path} holds numbers that are not finite. Run MP-GenIC again.")
    kind = np.repeat(np.array(kinds, np.int8), count)
    order = np.lexsort((ids, kind))
    position, velocity, mass = (x[order].astype(float) for x in (position, velocity, mass))
    return first_state(model, position, velocity, mass, kind, ids[order])


def make_initial_conditions(genic: ParamFile, model: Model) -> State:
    """Lattices displaced by the Zel'dovich approximation, offset about their centre of mass."""
    side, cosmology = model.side, model.cosmology
    numbers = np.fft.fftfreq(side, 1 / side).round().astype(np.int64)
    modes = np.stack(np.meshgrid(numbers, numbers, np.arange(side // 2 + 1), indexing="ij"))
    kept = modes.any(axis=0) & (2 * np.abs(modes) < side).all(axis=0)
    wavevector = 2 * math.pi / model.box * modes[:, kept]
    k = np.linalg.norm(wavevector, axis=0)
    density = _unit_modes(genic, modes[:, kept]) * np.sqrt(_power(genic, model, k) / model.box**3)

    def displacement(factor: Floats, offset: float) -> Floats:
        field = np.zeros(modes.shape, complex)
        shift = np.exp(1j * offset * wavevector.sum(axis=0))
        field[:, kept] = 1j * wavevector / k**2 * density * factor * shift
        return np.fft.irfftn(field, (side,) * 3, (1, 2, 3), norm="forward").reshape(3, -1).T

    gas_share = cosmology.omega_b / cosmology.omega_m if model.gas else 0.0
    species = [(GAS, gas_share, gas_share - 1), (DARK_MATTER, 1 - gas_share, gas_share)]
    lattice = np.indices((side,) * 3).reshape(3, -1).T * model.spacing
    cell_mass = cosmology.omega_m * CRITICAL_DENSITY * model.spacing**3
    transfer = _transfer(genic, model, k)
    columns = []
    for kind, share, lag in species[0 if model.gas else 1 :]:
        offset = lag * model.spacing / 2
        position = lattice + offset + displacement(transfer[kind][0], offset)
        ids = np.arange(side**3) + 1 + (side**3 if kind == GAS else 0)
        each = np.full(side**3, share * cell_mass), np.full(side**3, kind, np.int8)
        columns.append((position, displacement(transfer[kind][1], offset), *each, ids))
    position, velocity, mass, kinds, ids = (np.concatenate(x) for x in zip(*columns, strict=True))
    position, velocity = np.ascontiguousarray(position), np.ascontiguousarray(velocity)
    return first_state(model, position, velocity, mass, kinds, ids)


def linear_growth(model: Model, a: float) -> tuple[float, float]:
    """The growing mode D, of arbitrary norm, and d(ln D) / d(ln a).

    It starts from the solution of Meszaros (1974) for matter and radiation.
    """
    from scipy.integrate import solve_ivp

    def slopes(log_a: float, state: Floats) -> list[float]:
        now = math.exp(log_a)
        rate = model.drift_rate(now)
        source = (
            1.5 * model.cosmology.omega_m * model.hubble(1.0) ** 2 / (1 + model.omega_radiation)
        )
        return [state[1] * rate, source * now * state[0] * rate]

    early = 1e-4
    first = [
        early + model.omega_radiation / model.cosmology.omega_m / 1.5,
        early / model.drift_rate(early),
    ]
    growth, momentum = solve_ivp(slopes, np.log([early, a]), first, rtol=1e-8, atol=0).y[:, -1]
    return growth, momentum * model.drift_rate(a) / growth


def _unit_modes(genic: ParamFile, modes: Ints) -> NDArray[np.complex128]:
    """A real field of unit power, each mode of which depends only on the seed and on itself."""
    leading = np.where(modes[2], modes[2], np.where(modes[1], modes[1], modes[0]))
    sign = np.sign(leading)
    state = np.full(len(sign), whole(genic, "Seed", -(2**53), 2**53)).astype(np.uint64)
    for along in modes * sign:
        state = _scramble(_scramble(state) ^ along.astype(np.uint64))
    field = np.exp(2j * math.pi * sign * (state / 2.0**64))
    if not genic.number("UnitaryAmplitude", 1):
        field *= np.sqrt(-np.log((_scramble(state) + 0.5) / 2.0**64))
    return np.asarray(-field if genic.number("InvertPhase", 0) else field)


def _scramble(x: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64 (Steele et al. 2014)."""
    x = x + np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


def _power(genic: ParamFile, model: Model, k: Floats) -> Floats:
    """The linear power at the start, in (kpc/h)^3."""
    path = genic.file("FileWithInputSpectrum")
    table, interpolate = _table_in_k(path, k, columns=2)
    if (table[:, 1] < 0).any():
        raise InputError(f"{path} holds negative power. It needs k and P, not their logarithms.")
    power = np.exp(interpolate(np.log(np.maximum(table[:, 1], 1e-300)))) * _KPC_PER_MPC**3
    sigma_8 = bounded(genic, "Sigma8", -1, 100, default=-1)
    z_table = bounded(genic, "InputPowerRedshift", -1, 1000, default=-1)
    if sigma_8 > 0:
        power *= (sigma_8 / _sigma_8(*table.T)) ** 2
        z_table = 0
    if z_table >= 0:
        start, then = (linear_growth(model, a)[0] for a in (model.a_start, 1 / (1 + z_table)))
        power *= (start / then) ** 2
    return np.asarray(power)


def _sigma_8(k: Floats, power: Floats) -> float:
    log_k = np.linspace(math.log(k[0]), math.log(k[-1]), 20_000)
    x = 8 * np.exp(log_k)
    window = np.where(x < 0.01, 1, 3 * (np.sin(x) - x * np.cos(x)) / x**3)
    fine = np.exp(3 * log_k + np.interp(log_k, np.log(k), np.log(np.maximum(power, 1e-300))))
    return math.sqrt(np.trapezoid(fine * window**2, log_k) / (2 * math.pi**2))


def _transfer(genic: ParamFile, model: Model, k: Floats) -> dict[int, tuple[Floats, Floats]]:
    """For each kind: its overdensity, and the rate of that in conformal time, over the total."""
    different = genic.number("DifferentTransferFunctions", 1)
    scale_dependent = genic.number("ScaleDepVelocity", -1)
    if scale_dependent < 0:
        scale_dependent = different
    density = np.ones((2, len(k)))
    if different or scale_dependent:
        table, interpolate = _table_in_k(genic.file("FileWithTransferFunction"), k, columns=16)
        share = model.cosmology.omega_b / model.cosmology.omega_m
        mixture = np.array([share, 1 - share])
        weights = np.eye(2) if different and model.gas else np.array([mixture, mixture])
        deltas = table[:, [_DELTA_BARYON, _DELTA_CDM]].T
        total = mixture @ deltas
        density = np.array([interpolate(row / total) for row in weights @ deltas])
    if scale_dependent:
        rates = -table[:, _H_PRIME] / 2 - np.outer([1, 0], table[:, _THETA_BARYON])
        unit = LIGHT_SPEED / KM / (_KPC_PER_MPC * model.cosmology.h)
        velocity = unit * np.array([interpolate(row / total) for row in weights @ rates])
    else:
        a = model.a_start
        velocity = density * a * model.hubble(a) * linear_growth(model, a)[1]
    return {kind: (density[kind], velocity[kind]) for kind in (GAS, DARK_MATTER)}


def _table_in_k(
    path: Path, k: Floats, *, columns: int
) -> tuple[Floats, Callable[[Floats], Floats]]:
    """A table whose first column is k in h/Mpc, and what interpolates a column to `k` in h/kpc."""
    table = read_table(path).array(columns=columns)
    table, wanted = table[np.argsort(table[:, 0])], k * _KPC_PER_MPC
    known = table[:, 0]
    if not (0 < known[0] <= wanted.min() and wanted.max() <= known[-1]):
        raise InputError(
            f"{path} covers k from {known[0]:g} to {known[-1]:g} h/Mpc, and the box needs "
            f"{wanted.min():g} to {wanted.max():g}. Extend the table."
        )
    return table, lambda column: np.interp(np.log(wanted), np.log(known), column)
