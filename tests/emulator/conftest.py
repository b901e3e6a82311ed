import numpy as np
import pytest
from scipy.stats import qmc

from darkforest.pipeline.emulator.table import TrainingTable

RANGES = {
    "alpha": (0.0, 0.1),
    "beta": (1.0, 10.0),
    "gamma": (-10.0, 0.0),
    "tau0": (0.75, 1.25),
    "T0": (5e3, 1.5e4),
    "u0": (2.0, 15.0),
    "A_s": (1.2e-9, 2.5e-9),
}
K = 2 * np.pi / 10 * np.arange(1, 46, 4)


def toy_power(points, z):
    """A projected linear spectrum with pressure and thermal smoothing, made non-linear."""
    alpha, beta, gamma, tau0, t0, u0, amplitude = points.T[:, :, None]
    q = np.geomspace(0.5, 150, 60)
    linear = (1 + (alpha * q) ** beta) ** (2 * gamma) * np.exp(-((q / 90) ** 2) * u0 / 5)
    projected = linear @ (q[:, None] ** -0.3 / (1 + (K / q[:, None]) ** 2)) / 20
    structure = (0.15 / (1 + K) + projected * amplitude / 2e-9) ** (0.6 / np.sqrt(tau0))
    return 10 * z * tau0**1.5 * structure * np.exp(-((K / 18) ** 1.5) * (t0 / 1e4) ** 0.7)


def toy_runs(count, seed=0):
    return qmc.scale(
        qmc.LatinHypercube(len(RANGES), rng=seed).random(count), *np.transpose([*RANGES.values()])
    )


def toy_table(runs, rescalings=4, z=(5.0,)):
    """Like a campaign's table: no two simulations share a value of tau0."""
    rows = np.repeat(runs, rescalings, axis=0)
    rows[:, 3] = np.linspace(0.75, 1.25, len(rows)).reshape(rescalings, -1).T.ravel()
    return TrainingTable(
        param_names=tuple(RANGES),
        params=np.stack([rows] * len(z), axis=1),
        z=np.array(z),
        k=K,
        p1d=np.stack([toy_power(rows, each) for each in z], axis=1),
        sim_id=np.repeat(np.arange(len(runs)), rescalings),
        k_units="h/Mpc",
        p1d_units="km/s",
        ranges={name: RANGES[name] for name in ("alpha", "beta", "gamma", "A_s")},
    )


@pytest.fixture(scope="session")
def toy():
    """An analytic stand-in for a suite of simulations."""

    class Toy:
        power, runs, table = map(staticmethod, (toy_power, toy_runs, toy_table))

    return Toy


@pytest.fixture(scope="session")
def table():
    return toy_table(toy_runs(24), z=(5.0, 4.2))
