"""The native engine's optical depths against analytic profiles."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.special import voigt_profile

from darkforest.pipeline.forest import bands, native
from darkforest.pipeline.forest.gas import radius_per_smoothing_length
from darkforest.pipeline.forest.sightlines import Sightlines, random_fractions
from darkforest.pipeline.simulation.snapshot import open_snapshot

# Written out here, not imported, in cgs units.
KPC, MASS_UNIT, PROTON, BOLTZMANN = 3.085678e21, 1.989e43, 1.672622e-24, 1.380649e-16
HYDROGEN = 1.00794 * PROTON
CROSS_SECTION = np.pi * 4.803205e-10**2 / (9.109384e-28 * 2.997925e10) * 0.4164 * 1215.67e-8
DAMPING_KM_S = 6.265e8 * 1215.67e-13 / (4 * np.pi)


def depths(path, fractions, *, axis="x", radius=0.5, threads=1, pixel_km_s=1.005):
    snapshot = open_snapshot(path)
    lines = Sightlines.through(snapshot.header, fractions, axis=axis, pixel_km_s=pixel_km_s)
    return native.optical_depths(snapshot, lines, radius=radius, threads=threads)[0], lines


def area_per_column(header):
    """The optical depth integrated over km/s, for a neutral mass per area in snapshot units."""
    return (
        MASS_UNIT
        / KPC**2
        * header.cosmology.h
        / header.a**2
        * 0.76
        / HYDROGEN
        * CROSS_SECTION
        / 1e5
    )


def one_particle(altered, *, kelvin, radius, neutral, position, velocity=(0, 0, 0)):
    return altered(
        rows=slice(1),
        Position=position,
        Velocity=velocity,
        Density=1e-6,
        SmoothingLength=2 * radius,
        ElectronAbundance=0,
        InternalEnergy=1.5 * BOLTZMANN * kelvin / PROTON * (1 + 3 * 0.76) / 4 / 1e10,
        NeutralHydrogenFraction=neutral,
    )


def spline(q):
    return 8 / np.pi * np.where(q < 0.5, 1 - 6 * q**2 + 6 * q**3, 2 * np.maximum(1 - q, 0) ** 3)


def analytic(header, lines, *, kelvin, radius, neutral, along, velocity, impact, points=7):
    step = 2 * np.sqrt(radius**2 - impact**2) / (points + 1)
    offsets = (np.arange(points) - points // 2) * step
    columns = 1e-6 * neutral * spline(np.hypot(offsets, impact) / radius) * step
    per_length = lines.box_km_s / header.box_kpc_h
    speeds = (np.arange(lines.pixels) + 0.5) * lines.pixel_km_s - along * per_length - velocity
    speeds = (speeds + lines.box_km_s / 2) % lines.box_km_s - lines.box_km_s / 2
    speeds = speeds[:, None] - offsets * per_length
    sigma = np.sqrt(BOLTZMANN * kelvin / HYDROGEN) / 1e5
    return voigt_profile(speeds, sigma, DAMPING_KM_S) @ columns * area_per_column(header)


@pytest.mark.parametrize("neutral", [1e-8, 1.0])
@pytest.mark.parametrize(
    ("kelvin", "radius"), [(1e4, 1), (1e4, 20), (1e4, 70), (1e4, 200), (400, 1), (400, 100)]
)
def test_one_particle_gives_the_voigt_profile(altered, kelvin, radius, neutral):
    """Near a corner of the box, so that the kernel and the profile both wrap."""
    gas = {"kelvin": kelvin, "radius": radius, "neutral": neutral}
    path = one_particle(altered, **gas, position=(1480, 0.1 * radius, 0), velocity=(17, 5, -9))
    header = open_snapshot(path).header
    tau, lines = depths(path, np.array([[1 - 0.2 * radius / 1500, 0.0], [0.5, 0.5]]))
    expected = analytic(header, lines, **gas, along=1480, velocity=17, impact=0.3 * radius)
    assert not tau[1].any()
    assert tau[0].sum() == pytest.approx(expected.sum(), rel=2e-5)
    assert tau[0] == pytest.approx(expected, abs=2e-4 * expected.max())
    # Out to wings a million times weaker than the core. They matter only for a strong absorber.
    assert tau[0] == pytest.approx(expected, rel=0.02 if neutral == 1 else 0.25)


def test_wings_leave_out_one_of_an_odd_number_of_pixels(altered):
    gas = {"kelvin": 1e4, "radius": 20, "neutral": 1.0}
    path = one_particle(altered, **gas, position=(3, 750, 750))
    tau, lines = depths(path, np.array([[0.5, 0.5]]), pixel_km_s=1.0)
    expected = analytic(open_snapshot(path).header, lines, **gas, along=3, velocity=0, impact=0)
    assert lines.pixels == 195
    assert 0 <= tau[0, 97] < 0.02 * expected[97]
    assert np.delete(tau[0], 97) == pytest.approx(np.delete(expected, 97), rel=0.01)


def test_seven_points_are_close_to_the_integral_over_the_kernel(altered):
    gas = {"kelvin": 1e4, "radius": 100, "neutral": 1e-6}
    path = one_particle(altered, **gas, position=(700, 750, 780))
    tau, lines = depths(path, np.array([[0.5, 0.5]]))
    header = open_snapshot(path).header
    exact = analytic(header, lines, **gas, along=700, velocity=0, impact=30, points=401)
    assert tau[0] == pytest.approx(exact, abs=2e-3 * exact.max())


@pytest.mark.parametrize("kelvin", [0, 1, 100, 1e6, 1e11])
def test_every_temperature_lays_down_the_same_column(altered, kelvin):
    gas = {"radius": 2, "neutral": 1e-3}
    path = one_particle(altered, **gas, kelvin=kelvin, position=(3, 750, 750))
    tau, lines = depths(path, np.array([[0.5, 0.5]]))
    header = open_snapshot(path).header
    expected = analytic(header, lines, **gas, kelvin=1e4, along=3, velocity=0, impact=0)
    assert tau.sum() == pytest.approx(expected.sum(), rel=2e-5)
    assert tau.min() > 0


@pytest.mark.parametrize(
    ("kernel", "length"), [(1, 1.0), (4, 1.25), (2, 1.5), (1, 1.24), (0, 0.7), (2, 1.0)]
)
def test_mass_is_conserved_whatever_the_kernel_and_its_neighbours(altered, kernel, length):
    path = altered(
        {"DensityKernel": kernel}, SmoothingLength=lambda h: h * length, NeutralHydrogenFraction=1
    )
    snapshot = open_snapshot(path)
    mesh = (np.indices((128, 128)).reshape(2, -1).T + 0.5) / 128
    tau, lines = depths(path, mesh, radius=radius_per_smoothing_length(snapshot), pixel_km_s=4)
    column = tau.sum(dtype=float) * lines.pixel_km_s / len(mesh) / area_per_column(snapshot.header)
    assert column * 1500**2 == pytest.approx(snapshot.read(0, "Mass").sum(), rel=0.015)


def test_the_axes_are_alike(real, altered):
    fractions = random_fractions(30, seed=1)
    mixed, _ = depths(real, fractions, axis="all")
    for turn, order in enumerate([[0, 1, 2], [1, 0, 2], [2, 0, 1]]):
        swap = lambda vectors, order=order: vectors[:, order]  # noqa: E731
        expected, _ = depths(altered(Position=swap, Velocity=swap), fractions)
        assert depths(real, fractions, axis="xyz"[turn])[0] == pytest.approx(expected, rel=1e-4)
        assert mixed[turn::3] == pytest.approx(expected[turn::3], rel=1e-4)


def test_chunks_bands_and_threads_change_no_bit(real, monkeypatch):
    fractions = random_fractions(300, seed=2)
    whole, _ = depths(real, fractions)
    monkeypatch.setattr(native, "CHUNK_PARTICLES", 97)
    monkeypatch.setattr(native, "BATCH_ABSORBERS", 1000)
    assert np.array_equal(depths(real, fractions, threads=3)[0], whole)
    monkeypatch.setattr(bands, "_BAND_PIXELS", 3000)
    assert depths(real, fractions, threads=2)[0] == pytest.approx(whole, rel=1e-4)


def test_lines_crowded_into_one_spot_are_all_found(real):
    crowd, _ = depths(real, np.full((3000, 2), 1.0))
    single, _ = depths(real, np.zeros((1, 2)))
    assert single.min() > 0
    assert np.allclose(crowd, single, rtol=1e-4)


def test_jobs_on_two_cpu_types_compile_at_once_outside_the_install(real, tmp_path):
    code = (
        "import sys, pathlib; from darkforest.pipeline.forest import measure as m\n"
        "print(m.measure_snapshot(pathlib.Path(sys.argv[1]), m.SpectraSettings(sightlines=20),"
        " tau0=[1]).p1d[0, 3])"
    )
    host = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    plain = host | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}
    command = [sys.executable, "-c", code, real]
    jobs = [subprocess.Popen(command, env=env, stdout=subprocess.PIPE) for env in (host, plain)]
    first, second = (float(job.communicate()[0]) for job in jobs)
    assert first == pytest.approx(second, rel=1e-4)
    assert list(tmp_path.rglob("*.nbi"))
    assert not list(Path(native.__file__).parent.rglob("*.nbi"))
