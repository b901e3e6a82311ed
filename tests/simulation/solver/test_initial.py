import numpy as np
import pytest

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.simulation.paramfile import ParamFile, read_params
from darkforest.pipeline.simulation.solver.initial import (
    make_initial_conditions,
    read_initial_conditions,
)
from darkforest.pipeline.simulation.solver.model import read_model
from darkforest.pipeline.simulation.solver.run import evolve

MODES = np.array([[1, 0, 0], [0, -2, 1], [3, 1, -1], [-1, 2, 0], [0, 0, 3]])


def density_modes(run, kind=1):
    particles = make_initial_conditions(run.params[0], run.model).particles
    position = particles.position[particles.kind == kind]
    return np.exp(-2j * np.pi / run.model.box * position @ MODES.T).mean(axis=0)


@pytest.mark.parametrize("kind", [0, 1])
def test_every_mode_has_the_amplitude_of_the_table(make_run, kind):
    run = make_run(power=1e-6, cutoff=(0.05, 3, -2))
    k, power = np.loadtxt(run.folder / "linear_power.txt").T
    expected = np.interp(
        np.log(2 * np.pi * np.linalg.norm(MODES, axis=1)), np.log(k), np.log(power)
    )
    assert np.abs(density_modes(run, kind)) ** 2 / np.exp(expected) == pytest.approx(1, rel=2e-3)


def test_phases_depend_on_the_seed_alone(make_run):
    def phases(genic=(), kind=1, power=1e-6, **options):
        modes = density_modes(make_run(genic, power=power, **options), kind)
        return modes / np.abs(modes)

    usual = phases()
    assert phases(kind=0) == pytest.approx(usual, abs=5e-3)
    assert phases({"Ngrid": 14}) == pytest.approx(usual, abs=5e-3)
    assert phases(power=4e-6, cutoff=(0.03, 2, -3)) == pytest.approx(usual, abs=5e-3)
    assert phases({"InvertPhase": 1}) == pytest.approx(-usual, abs=5e-3)
    assert np.abs(phases({"Seed": 6}) - usual).mean() > 0.5


def test_scattered_amplitudes_are_exponential_in_power(make_run):
    def power(unitary):
        run = make_run({"Ngrid": 24, "ProduceGas": 0, "UnitaryAmplitude": unitary})
        momentum = make_initial_conditions(run.params[0], run.model).particles.momentum
        return np.abs(np.fft.rfftn(momentum[:, 2].reshape(24, 24, 24))[:12, :12, 1:12]) ** 2

    ratio = power(0) / power(1)
    assert (ratio.mean(), ratio.std()) == pytest.approx((1, 1), abs=0.12)


def test_sigma_8_sets_the_power_today(make_run):
    genic = {"ProduceGas": 0, "BoxSize": 1e6, "Sigma8": 0.01, "InputPowerRedshift": 0}
    run = make_run(genic | {"Ngrid": 32}, {"OutputList": 1, "TimeMax": 1}, power=123)
    evolve(run.folder, threads=1)
    k, power = np.loadtxt(run.folder / "linear_power.txt").T
    window = 3 * (np.sin(8 * k) - 8 * k * np.cos(8 * k)) / (8 * k) ** 3
    variance = np.trapezoid(k**3 * power * window**2, np.log(k)) / (2 * np.pi**2)
    expected = np.interp(2 * np.pi / 1e3, k, power) * 0.01**2 / variance / 1e9
    modes = np.exp(2j * np.pi / 1e6 * run.snapshot().read(1, "Position")).mean(axis=0)
    assert np.abs(modes) / np.sqrt(expected) == pytest.approx(1, rel=0.01)


def test_a_table_that_stops_short_is_refused(make_run):
    with pytest.raises(InputError, match=r"linear_power\.txt covers k from .* Extend"):
        evolve(make_run({"BoxSize": 1}).folder, threads=1)


def test_each_species_starts_as_in_mp_genic(shared):
    folder = shared / "mp-gadget" / "cdm"
    genic = read_params(folder / "genic.param")
    model = read_model(genic, read_params(folder / "gadget.param"))
    theirs = read_initial_conditions(folder / "output" / "IC", model).particles
    ours = make_initial_conditions(genic, model).particles
    assert ours.mass == pytest.approx(theirs.mass, rel=1e-3)
    for kind in (0, 1):
        speeds = [np.std(each.momentum[each.kind == kind]) for each in (ours, theirs)]
        assert speeds[0] == pytest.approx(speeds[1], rel=0.01)


@pytest.mark.parametrize(
    "other", [{"BoxSize": "3000"}, {"OmegaBaryon": "0.1"}, {"HubbleParam": "1"}]
)
def test_initial_conditions_of_another_box_are_refused(shared, other):
    folder = shared / "mp-gadget" / "cdm"
    genic = ParamFile(folder, {**read_params(folder / "genic.param").values, **other})
    model = read_model(genic, read_params(folder / "gadget.param"))
    with pytest.raises(InputError, match=r"in 2500 kpc/h .* not what genic\.param asks"):
        read_initial_conditions(folder / "output" / "IC", model)
