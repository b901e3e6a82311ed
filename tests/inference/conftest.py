"""A forest with a known formula, on which the real emulator is trained."""

from functools import cache

import numpy as np
import pytest

from darkforest.pipeline.campaign.hypercube import maximin_hypercube
from darkforest.pipeline.emulator.settings import EmulatorSettings
from darkforest.pipeline.emulator.table import TrainingTable
from darkforest.pipeline.emulator.train import train
from darkforest.pipeline.inference.data.flux import FluxData
from darkforest.pipeline.inference.posterior import build_posterior
from darkforest.pipeline.inference.proposal.design import Design
from darkforest.pipeline.inference.settings import AnalysisSettings
from darkforest.pipeline.inference.suite import Suite
from darkforest.pipeline.physics.background import km_s_per_mpc_h
from darkforest.pipeline.physics.models.choose import load_model
from darkforest.pipeline.physics.parameters import INPUTS
from darkforest.pipeline.physics.uv_background import embedded_background


class Toy:
    z = np.array([5.0, 4.6, 4.2])
    k = 2 * np.pi / 10 * np.arange(1, 46)
    ranges = {name: (each.fiducial,) * 2 for name, each in INPUTS.items()} | {
        "alpha": (0, 0.105),
        "beta": (5, 6.5),
        "gamma": (-3.5, -1),
        "heat_amplitude": (0.5, 2.5),
        "z_rei": (6, 12),
        "omega_m": (0.26, 0.33),
    }

    @staticmethod
    def thermal(inputs):
        amplitude = inputs["heat_amplitude"]
        return {"T0": 8000 * amplitude**0.6, "u0": 0.6 * amplitude * inputs["z_rei"]}

    @staticmethod
    def power(k, *, alpha, beta, gamma, tau0, T0, u0, omega_m):
        transfer = (1 + (alpha * 2 * k) ** beta) ** gamma
        smoothing = (k / 18) ** 2 * T0 / 1e4 + k * u0 / 150
        return 30 * tau0**1.5 * omega_m * k**-0.6 * np.exp(-smoothing + transfer - 1)

    @cache  # noqa: B019
    def design(self):
        varied = [name for name, (low, high) in self.ranges.items() if low < high]
        unit = dict(zip(varied, maximin_hypercube(24, 6, np.random.default_rng(1)).T, strict=True))
        unit["alpha"][unit["alpha"].argmin()] = 0
        inputs = {n: a + (b - a) * unit.get(n, np.zeros(24)) for n, (a, b) in self.ranges.items()}
        windows = {5.0: (6.0, 13.0), 4.6: (4.6, 13.0), 4.2: (4.2, 12.0)}
        return Design(self.ranges, inputs, embedded_background(), windows)

    @cache  # noqa: B019
    def emulator(self, recipe):
        inputs = self.design().inputs
        runs = {name: inputs[name] for name in ("alpha", "beta", "gamma", "omega_m")}
        columns = {name: v.repeat(4) for name, v in (runs | self.thermal(inputs)).items()}
        columns["tau0"] = np.linspace(0.75, 1.25, 96).reshape(4, 24).T.ravel()
        p1d = self.power(self.k, **{name: v[:, None] for name, v in columns.items()})
        params = np.column_stack(list(columns.values()))
        table = TrainingTable(
            tuple(columns),
            params[:, None].repeat(3, axis=1),
            self.z,
            self.k,
            p1d[:, None].repeat(3, axis=1),
            np.arange(24).repeat(4),
            "h/Mpc",
            "km/s",
            {name: self.ranges[name] for name in runs},
        )
        return train(table, EmulatorSettings(recipe=recipe, restarts=0))

    def data(self, *, error=0.1, redshifts=(4.2, 4.6, 5.0), **changes):
        """Sixteen correlated bins at each redshift, by default of cold dark matter."""
        truth = {"alpha": 0, "beta": 5.5, "gamma": -2, "tau0": 1, "T0": 9500, "u0": 7}
        z, k = np.repeat(redshifts, 16), np.tile(np.geomspace(0.0063, 0.19, 16), len(redshifts))
        p1d = self.power(k * km_s_per_mpc_h(z, 0.3), **truth | changes, omega_m=0.3)
        lag = abs(np.subtract.outer(range(len(k)), range(len(k))))
        correlation = 0.4**lag * np.equal.outer(z, z)
        return FluxData("toy", z, k, p1d, correlation * np.outer(error * p1d, error * p1d))

    def posterior(self, *data, recipe="default", model="ula", suite=None, priors=None, **settings):
        priors = {"omega_m": {"fixed": 0.3}} | (priors or {})
        chosen = AnalysisSettings(model=model, data="boera2019", priors=priors, **settings)
        emulator, data = self.emulator(recipe), data or [self.data()]
        return build_posterior(emulator, load_model(chosen.model), data, chosen, suite or Suite())


@pytest.fixture(scope="session")
def toy():
    return Toy()
