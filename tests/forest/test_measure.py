import json
import logging

import h5py
import numpy as np
import pytest
from fake_spectra.spectra import Spectra
from scipy.ndimage import uniform_filter1d

from darkforest.pipeline.common.errors import InputError
from darkforest.pipeline.forest.measure import measure_snapshot
from darkforest.pipeline.forest.settings import SpectraSettings
from darkforest.pipeline.forest.sightlines import random_fractions, read_fractions
from darkforest.pipeline.simulation.snapshot import CRITICAL_DENSITY, open_snapshot

TAU0 = [0.75, 1.0, 1.25]


def measure(path, *, tau0=TAU0, lines=None, save_tau=None, **settings):
    settings = SpectraSettings(**{"sightlines": 200} | settings)
    return measure_snapshot(path, settings, tau0=tau0, sightlines=lines, save_tau=save_tau)


def saved(path):
    with h5py.File(path) as file:
        return file["tau/H/1/1215"][:]


def assert_agree(ours, theirs):
    observed = theirs.k_s_km <= 0.22
    assert ours.p1d[:, observed] == pytest.approx(theirs.p1d[:, observed], rel=2e-3)
    assert ours.mean_flux_raw == pytest.approx(theirs.mean_flux_raw, rel=5e-4)


@pytest.mark.parametrize(
    ("engine", "run", "index"),
    [("native", run, index) for run in ("cdm", "ncdm-hot") for index in range(3)]
    + [("fake_spectra", "ncdm-hot", 2)],
)
def test_reference_runs(shared, engine, run, index):
    folder = shared / "mp-gadget"
    expected = json.loads((folder / run / "expected.json").read_text())[index]
    power = measure(
        folder / run / "output" / expected["snapshot"],
        lines=read_fractions(folder / "sightlines.txt"),
        tau0=expected["tau0"],
        engine=engine,
        modes=len(expected["k_s_km"]),
    )
    assert power.z == pytest.approx(expected["z"])
    assert power.k_s_km == pytest.approx(expected["k_s_km"], rel=1e-6)
    assert power.p1d == pytest.approx(np.array(expected["p1d_km_s"]), rel=1e-3)
    assert power.tau_scale == pytest.approx(expected["tau_scale"], rel=5e-4)
    assert power.mean_flux_raw == pytest.approx(expected["mean_flux_raw"], rel=5e-4)
    assert expected["T0_K"] == pytest.approx(power.T0, rel=5e-3)
    assert power.gamma_igm == pytest.approx(expected["gamma_igm"], abs=0.005)


@pytest.mark.parametrize("axis", ["x", "all"])
@pytest.mark.parametrize("heat", [1, 0.1, 0.02])
def test_the_engines_agree_on_warm_and_cold_gas(altered, heat, axis):
    """MP-Gadget keeps gas above 100 K, an energy of about 2 (km/s)^2."""
    path = altered(InternalEnergy=lambda u: np.maximum(heat * u, 2.1))
    assert_agree(measure(path, axis=axis), measure(path, axis=axis, engine="fake_spectra"))


@pytest.mark.parametrize("pixel_km_s", [1.0, 1.005], ids=["odd", "even"])
def test_the_engines_agree_through_damped_systems(real, altered, tmp_path, pixel_km_s):
    snapshot = open_snapshot(real)
    densest = np.argsort(snapshot.read(0, "Density"))[-20:]
    neutral = snapshot.read(0, "NeutralHydrogenFraction")
    neutral[densest] = 0.01
    path = altered(NeutralHydrogenFraction=neutral)
    lines = np.vstack(
        [snapshot.read(0, "Position")[densest, 1:] / 1500, random_fractions(80, seed=3)]
    )
    ours = measure(path, lines=lines, pixel_km_s=pixel_km_s, save_tau=tmp_path / "tau.h5")
    assert saved(tmp_path / "tau.h5").max() > 1e6
    assert_agree(ours, measure(path, lines=lines, pixel_km_s=pixel_km_s, engine="fake_spectra"))


@pytest.mark.parametrize("engine", ["native", "fake_spectra"])
def test_quintic_kernels_other_units_and_velocities_give_the_same_answer(real, altered, engine):
    header = open_snapshot(real).header
    path = altered(
        {
            "DensityKernel": 2,
            "UsePeculiarVelocity": 0,
            "UnitLength_in_cm": 3.085678e24,
            "BoxSize": 1.5,
        },
        SmoothingLength=lambda h: h * 1.5e-3,
        Position=lambda x: x * 1e-3,
        Density=lambda rho: rho * 1e9,
        Velocity=lambda v: v * header.a,
    )
    power, plain = measure(path, engine=engine), measure(real)
    assert_agree(power, plain)
    assert pytest.approx(plain.T0, rel=1e-5) == power.T0


@pytest.mark.parametrize("pixel_km_s", [1.0, 1.005, 3.0])
def test_statistics_follow_from_the_saved_optical_depths(real, tmp_path, pixel_km_s):
    power = measure(real, save_tau=tmp_path / "tau.h5", pixel_km_s=pixel_km_s, modes=32)
    tau = saved(tmp_path / "tau.h5")
    length = 2 * np.pi / power.k_s_km[0]
    assert tau.shape == (200, int(length / pixel_km_s))
    assert power.k_h_mpc == pytest.approx(2 * np.pi / 1.5 * np.arange(1, 33))
    assert power.mean_flux_raw == pytest.approx(np.exp(-tau).mean(), rel=2e-6)
    half_pixel = power.k_s_km * length / tau.shape[1] / 2
    for row, tau0 in enumerate(TAU0):
        flux = np.exp(-power.tau_scale[row] * tau)
        assert -np.log(flux.mean()) == pytest.approx(tau0 * 1.4e-3 * 5.2**4, rel=5e-6)
        modes = np.fft.rfft(flux / flux.mean(), norm="forward")[:, 1:33]
        each = length * abs(modes) ** 2 * (half_pixel / np.sin(half_pixel)) ** 2
        assert power.p1d[row] == pytest.approx(each.mean(axis=0), rel=1e-4)
        assert power.p1d_error[row] == pytest.approx(each.std(axis=0, ddof=1) / 200**0.5, rel=1e-3)
        pdf, _ = np.histogram(flux, 20, (0, 1), density=True)
        assert power.flux_pdf[row] == pytest.approx(pdf, abs=0.02)


@pytest.mark.parametrize("width", [3, 51, 195, 501])
def test_rolling_mean(real, tmp_path, width):
    window = 1.5 * width / 195
    power = measure(real, save_tau=tmp_path / "tau.h5", rolling_mean_mpc_h=window, modes=8)
    flux = np.exp(-power.tau_scale[0] * saved(tmp_path / "tau.h5"))
    assert flux.shape[1] == 195
    mean = uniform_filter1d(flux, width, mode="wrap")
    lit = mean > 1e-10 * flux.max(axis=1, keepdims=True)
    modes = np.fft.rfft(np.where(lit, flux, 1) / np.where(lit, mean, 1), norm="forward")[:, 1:9]
    expected = np.mean(abs(modes) ** 2, axis=0) / np.sinc(np.arange(1, 9) / 195) ** 2
    assert power.p1d[0] == pytest.approx(expected * 2 * np.pi / power.k_s_km[0], rel=1e-3, abs=1e-9)


def test_fake_spectra_opens_the_saved_optical_depths(real, tmp_path):
    power = measure(real, save_tau=tmp_path / "tau.h5", axis="all")
    opened = Spectra(
        0, str(tmp_path), None, None, savefile="tau.h5", savedir=str(tmp_path), res=None
    )
    assert np.exp(-opened.get_tau("H", 1, 1215)).mean() == pytest.approx(power.mean_flux_raw, 1e-5)
    k, p1d = opened.get_flux_power_1D(mean_flux_desired=np.exp(-1.4e-3 * 5.2**4))
    assert k[:5] == pytest.approx(power.k_s_km[:5], rel=1e-4)
    assert p1d[:5] == pytest.approx(power.p1d[1, :5], rel=5e-3)
    assert opened.axis[:4].tolist() == [1, 2, 3, 1]
    assert opened.cofm[1, [0, 2]] == pytest.approx(1500 * random_fractions(2, seed=23)[1])


@pytest.mark.parametrize(
    ("bounds", "modes"), [((0.75, 1.25), 7), ((0.75, 1.25), 45), ((0.99, 1.01), 45), ((0.4, 2), 14)]
)
def test_any_tau0_in_range_interpolates_to_a_ten_thousandth(real, bounds, modes):
    wanted = np.linspace(*bounds, 41)
    stored = measure(real, tau0=None, tau0_range=bounds, modes=modes)
    direct = measure(real, tau0=wanted, modes=modes)
    assert stored.at(wanted) == pytest.approx(direct.p1d, rel=1e-4, abs=0)


def test_a_range_that_no_grid_covers_is_reported(real, caplog):
    """Beyond 1 s/km the power comes from a few sharp edges, and swings with tau0."""
    measure(real, tau0=None, tau0_range=(0.4, 2))
    assert "the weakest modes interpolate in tau0 only to" in caplog.text


def test_interpolation_refuses_what_it_cannot_know(real):
    stored, sparse = measure(real, tau0=None), measure(real)
    for value in (0.7499, 1.2501, np.nan):
        with pytest.raises(InputError, match="outside the measured range"):
            stored.at([1.0, value])
    assert np.array_equal(sparse.at([1.25, 1.0]), sparse.p1d[[2, 1]])
    with pytest.raises(InputError, match="measured only at"):
        sparse.at([0.9])


def test_the_seed_sets_the_lines(real):
    assert np.array_equal(measure(real).p1d, measure(real).p1d)
    assert not np.allclose(measure(real).p1d, measure(real, seed=1).p1d)


def test_thermal_fit_recovers_a_power_law_and_counts_the_zeros(real, altered, caplog):
    snapshot = open_snapshot(real)
    density = snapshot.read(0, "Density")
    overdensity = density / (snapshot.header.cosmology.omega_b * CRITICAL_DENSITY)
    kelvin = np.where(overdensity < 10, 9000 * overdensity**0.45, 3e3)
    kelvin[:7], kelvin[7:30], density[30:33] = 0, 2e5, 0
    energy = kelvin * 1.5 * 1.380649e-16 / 1.672622e-24 * (1 + 3 * 0.76 + 4 * 0.76 * 1.1) / 4e10
    with caplog.at_level(logging.WARNING):
        power = measure(altered(Density=density, InternalEnergy=energy, ElectronAbundance=1.1))
    assert (power.T0, power.gamma_igm) == pytest.approx((9000, 1.45), rel=1e-5)
    assert (power.zero_temperature, power.zero_density) == (7, 3)
    assert "7 gas particles at zero temperature and 3 at zero density" in caplog.text
    assert np.all(power.p1d > 0)


def spoil(value):
    def change(values):
        values[-1] = value
        return values

    return change


@pytest.mark.parametrize("engine", ["native", "fake_spectra"])
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"header": {"TotNumPart": np.zeros(6, int)}}, "has no gas"),
        ({"header": {"OmegaBaryon": 0.0}}, "Set its OmegaBaryon"),
        ({"header": {"Time": 0.01}}, "cannot be reached"),
        ({"ElectronAbundance": None}, "no block 0/ElectronAbundance"),
        ({"Position": spoil(np.nan)}, "particle .* has Position = nan"),
        ({"Velocity": spoil(np.inf)}, "Velocity = inf"),
        ({"Density": spoil(-1)}, "Density = -1"),
        ({"InternalEnergy": spoil(np.nan)}, "InternalEnergy = nan"),
        ({"SmoothingLength": spoil(1e9)}, "SmoothingLength = 1e"),
        ({"NeutralHydrogenFraction": spoil(np.nan)}, "NeutralHydrogenFraction = nan"),
        ({"Mass": lambda mass: 10 * mass}, "weighs 9.* times the baryons"),
        ({"header": {"OmegaLambda": 0.0}}, "only flat"),
        ({"header": {"Redshift": 3.0}}, "Set Time to the scale factor"),
        ({"header": {"Omega0": "high"}}, "Omega0 = high must be a number"),
        ({"Mass": 0}, "Mass is not positive"),
        ({"NeutralHydrogenFraction": 0}, "mean flux 0.464 cannot be reached"),
        ({"InternalEnergy": 0}, "T0 cannot be fitted"),
    ],
)
def test_bad_snapshots_are_named_and_leave_nothing(altered, tmp_path, engine, changes, message):
    with pytest.raises(InputError, match=message):
        measure(altered(**changes), engine=engine, sightlines=5, save_tau=tmp_path / "tau.h5")
    assert not list(tmp_path.glob("*tau.h5*"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tau0": [0]}, "cannot be reached"),
        ({"tau0": [1e-14]}, "cannot be reached"),
        ({"sightlines": 10**12}, "memory"),
        ({"sightlines": 2, "pixel_km_s": 1e-5, "modes": 10**6}, "memory"),
        ({"rolling_mean_mpc_h": 0.01}, "under two pixels"),
        ({"tau0": [np.nan]}, "cannot be reached"),
        ({"tau0": [1000]}, "cannot be reached"),
        ({"modes": 98}, "hold only 97"),
        ({"pixel_km_s": 1e4}, "hold only 0"),
        ({"pixel_km_s": 1e-7}, "memory"),
        ({"lines": [[0.5, 700]]}, "fractions of the box"),
        ({"lines": [[0.5, 0.5, 0.5]]}, "two coordinates"),
    ],
)
def test_bad_requests(real, options, message):
    with pytest.raises(InputError, match=message):
        measure(real, **options)


def test_an_unwritable_file_is_named(real):
    with pytest.raises(InputError, match="Cannot write"):
        measure(real, save_tau=real / "Header" / "header" / "tau.h5")
