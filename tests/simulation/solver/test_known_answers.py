import math

import numpy as np
import pytest
from scipy.integrate import quad, solve_ivp
from scipy.optimize import brentq

from darkforest.pipeline.common.workers import Workers
from darkforest.pipeline.physics import recombination
from darkforest.pipeline.physics.constants import BOLTZMANN, PROTON_MASS
from darkforest.pipeline.physics.treecool import read_treecool
from darkforest.pipeline.simulation.solver.initial import make_initial_conditions
from darkforest.pipeline.simulation.solver.run import evolve
from darkforest.pipeline.simulation.solver.stepping import Stepper

ADIABATIC = {"CoolingOn": 0, "StarformationOn": 0, "MinGasTemp": 0}
EINSTEIN_DE_SITTER = {"Omega0": 1, "OmegaLambda": 0, "RadiationOn": 0}


def advance(model, state, stages=1):
    with Workers(1) as workers:
        stepper = Stepper(model, state, workers)
        for a in np.linspace(state.a, model.outputs[-1], stages + 1):
            while state.a < a:
                stepper.step_towards(a)
        stepper.synchronise()


def lattice(run):
    state = make_initial_conditions(run.params[0], run.model)
    return run.model, state, state.particles.position.copy()


def temperatures(snapshot):
    mu = 4 / (1 + 3 * 0.76 + 4 * 0.76 * snapshot.read(0, "ElectronAbundance").astype(float))
    return 2 / 3 * 1e10 * snapshot.read(0, "InternalEnergy") * mu * PROTON_MASS / BOLTZMANN


def test_linear_growth_to_one_per_cent(make_run):
    genic = {"ProduceGas": 0, "Ngrid": 32, "BoxSize": 1e6}
    run = make_run(
        genic, {"OutputList": "0.01,1", "TimeMax": 1}, both={"RadiationOn": 0}, power=1e-2
    )
    evolve(run.folder, threads=1)

    def growth(a):
        def hubble(a):
            return math.sqrt(0.3 / a**3 + 0.7)

        return hubble(a) * quad(lambda x: (x * hubble(x)) ** -3, 0, a)[0]

    first, last = (
        np.exp(2j * np.pi / 1e6 * run.snapshot(n).read(1, "Position")).sum(axis=0) for n in (0, 1)
    )
    assert np.abs(last / first) == pytest.approx(growth(1) / growth(0.01), rel=0.01)


@pytest.mark.parametrize("gas", [0, 1])
def test_zeldovich_pancake_before_the_caustic(make_run, gas):
    gadget = {**ADIABATIC, "InitGasTemp": 1, "OutputList": 0.1, "TimeMax": 0.1}
    genic = {"ProduceGas": gas, "Ngrid": 24, "BoxSize": 24_000}
    model, state, q = lattice(make_run(genic, gadget, both=EINSTEIN_DE_SITTER, power=0))
    k, a_caustic = 2 * math.pi / model.box, 0.2
    shape = -np.sin(k * q[:, 0]) / (k * a_caustic)
    position, momentum = state.particles.position, state.particles.momentum
    position[:, 0] = (q[:, 0] + state.a * shape) % model.box
    momentum[:, 0] = 0.1 * state.a**1.5 * shape
    advance(model, state)
    moved = (position - q + model.box / 2) % model.box - model.box / 2
    assert np.std(moved[:, 0] - 0.1 * shape) < 0.02 * np.std(0.1 * shape)
    assert np.std(momentum[:, 0] / 0.1**2.5 - shape) < 0.03 * np.std(shape)
    if gas:
        exact = 1 / (1 - 0.5 * np.cos(k * q[: 24**3, 0]))
        density = state.gas.density * model.spacing**3 / state.particles.mass[0]
        assert np.std(density / exact) < 0.03


def test_uniform_gas_cools_adiabatically(make_run):
    run = make_run(gadget=ADIABATIC, power=0)
    evolve(run.folder, threads=1)
    assert temperatures(run.snapshot()) == pytest.approx(270 * (0.01 / 0.19) ** 2, rel=2e-3)


def test_a_sound_wave_turns_over_in_half_a_period(make_run):
    """Pressure alone, over a time too short for gravity or expansion to matter."""
    kelvin, a, box = 1e8, 0.01, 16.0
    sound = math.sqrt(5 / 3 * BOLTZMANN * kelvin * (1 + 3 * 0.76) / 4 / PROTON_MASS) / 1e5
    # The wave keeps its speed in the time tau, where d(tau) = dt / a^2.
    a_end = (a**-0.5 - box / 2 / (a * sound) * 0.1 / 2) ** -2
    gadget = {**ADIABATIC, "InitGasTemp": kelvin, "OutputList": a_end, "TimeMax": a_end}
    run = make_run({"Ngrid": 16, "BoxSize": box}, gadget, both=EINSTEIN_DE_SITTER, power=0)
    model, state, q = lattice(run)
    wave = np.sin(2 * math.pi * q[: 16**3, 0] / box)
    state.particles.momentum[: 16**3, 0] = 1e-3 * a * sound * wave
    advance(model, state)
    amplitude = 2 * np.mean(state.particles.momentum[: 16**3, 0] * wave) / (1e-3 * a * sound)
    assert -1.005 < amplitude < -0.85


@pytest.mark.parametrize(("stages", "error"), [(1, 0.07), (40, 0.02)])
def test_colliding_streams_conserve_momentum_and_converge_in_energy(make_run, stages, error):
    """At Mach 2500 the gas ahead of the shock is overrun within its own long step."""
    a, box, speed = 0.01, 16.0, 3e4
    a_end = (a**-0.5 - box / 4 / (a * speed) * 0.1 / 2) ** -2
    gadget = {**ADIABATIC, "InitGasTemp": 1e4, "OutputList": a_end, "TimeMax": a_end}
    run = make_run({"Ngrid": 12, "BoxSize": box}, gadget, both=EINSTEIN_DE_SITTER, power=0)
    model, state, q = lattice(run)
    state.particles.position[:] += np.random.default_rng(2).normal(0, 0.05, q.shape)
    state.particles.position[:] %= box
    momentum = state.particles.momentum[: 12**3]
    momentum[:, 0] = a * speed * np.where(q[: 12**3, 0] < box / 2, 1, -1)
    first = (a * speed) ** 2 / 2
    advance(model, state, stages)
    heat = state.gas.energy.mean() / first
    assert heat > 0.4
    assert heat + 1.5 * np.mean(momentum**2) / first == pytest.approx(1, abs=error)
    assert np.abs(momentum.mean(axis=0)).max() < 1e-5 * a * speed


def independent_temperature(run, boost, shielded):
    """Photoheating against recombination, excitation, Compton and bremsstrahlung losses."""
    uv, cosmology, helium = read_treecool(run.folder / "TREECOOL"), run.model.cosmology, 0.06 / 0.76
    grid = np.linspace(math.log(0.04), math.log(0.19), 8001)
    rates = uv.at(np.expm1(-grid))
    fits = (
        recombination.hii_recombination,
        recombination.heii_recombination,
        recombination.heiii_recombination,
    )
    alpha = np.log([fit(np.geomspace(1, 1e6, 300)) for fit in fits])

    def state(log_a, thermal):
        """`thermal` is the temperature times the particles per hydrogen nucleus."""
        row = rates[round((log_a - grid[0]) / (grid[1] - grid[0]))]
        n = float(cosmology.baryon_density(math.expm1(-log_a))) * 0.76 / PROTON_MASS

        def ions(electrons):
            t = thermal / (1 + helium + electrons)
            down = [math.exp(np.interp(math.log10(t) * 299 / 6, range(300), x)) for x in alpha]
            up = row[:3] / (n * electrons)
            if shielded and row[0]:
                x = n / (6.73e-3 * (row[0] / 1e-12 * 2.49 / 1.94) ** (2 / 3) * (t / 1e4) ** 0.17)
                x *= (0.045 / 0.255 / 0.17) ** (1 / 3)
                up *= 0.98 * (1 + x**1.64) ** -2.28 + 0.02 * (1 + x) ** -0.84
            u = 157_821 / t
            up[0] += 2.91e-8 * u**0.39 * math.exp(-u) / (0.232 + u)
            hi, heii = down[0] / (down[0] + up[0]), up[1] / down[1]
            he = np.array([1, heii, heii * up[2] / down[2]])
            return t, down, hi, he * helium / he.sum()

        def excess(electrons):
            _, _, hi, he = ions(electrons)
            return 1 - hi + he[1] + 2 * he[2] - electrons + 2e-12

        electrons = brentq(excess, 1e-12, 1.2, rtol=1e-5)
        return row, n, electrons, *ions(electrons)

    def slope(log_a, thermal):
        row, n, electrons, t, down, hi, he = state(log_a, max(thermal[0], 108))
        z = math.expm1(-log_a)
        losses = (
            0.75 * BOLTZMANN * t * np.dot(down, [1 - hi, he[1], he[2]])
            + 1.426e-27 * 1.3 * math.sqrt(t) * (1 - hi + he[1] + 4 * he[2])
            + 7.5e-19 * math.exp(-118_348 / t) * hi / (1 + math.sqrt(t / 5e7))
            + 2.18e-11 * 2.91e-8 * (157_821 / t) ** -0.61 * math.exp(-157_821 / t) * hi
        )
        compton = 5.65e-36 * (1 + z) ** 4 * (t - 2.7255 * (1 + z))
        net = boost * np.dot(row[3:], [hi, he[0], he[1]]) - electrons * (n * losses + compton)
        change = net / (1.5 * BOLTZMANN * cosmology.hubble_rate(z)) - 2 * thermal[0]
        return change if thermal[0] > 108 else max(change, 0)

    times = np.log([0.16, 0.19])
    solved = solve_ivp(slope, grid[[0, -1]], [108.0], "RK23", times, max_step=0.01, rtol=3e-4)
    return [state(*point)[3] for point in zip(times, solved.y[0], strict=True)]


@pytest.mark.parametrize(
    ("z_rei", "heat_k", "amplitude", "slope", "shielded"),
    [(8, 2e4, 1, 0, 0), (6, 4e4, 2, -1, 1), (15, 1.5e4, 0.1, 0.7, 0), (7, 3e4, 0.1, 0, 0)],
)
def test_thermal_history_of_uniform_gas(make_run, z_rei, heat_k, amplitude, slope, shielded):
    gadget = {"HeliumHeatAmp": amplitude, "HeliumHeatExp": slope, "SelfShieldingOn": shielded}
    run = make_run(gadget=gadget, power=0, z_rei=z_rei, heat_k=heat_k)
    evolve(run.folder, threads=1)
    found = [np.median(temperatures(run.snapshot(number))) for number in (0, 1)]
    expected = independent_temperature(run, amplitude * 0.76**-slope, shielded)

    assert found == pytest.approx(expected, rel=0.01)
