"""The exact posterior of the stand-in, and any emulator's posterior by reweighting its samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import yaml
from stand_in import MODES, StandIn

from darkforest.pipeline.campaign.config import merged
from darkforest.pipeline.campaign.keys import plain
from darkforest.pipeline.campaign.presets import preset_text
from darkforest.pipeline.campaign.settings import Config
from darkforest.pipeline.campaign.training import training_table
from darkforest.pipeline.emulator.coverage import Coverage, coverage_of
from darkforest.pipeline.emulator.model import Emulator, Prediction
from darkforest.pipeline.inference.chain import Chain
from darkforest.pipeline.inference.data.load import load_data
from darkforest.pipeline.inference.data.settings import DataSettings
from darkforest.pipeline.inference.posterior import build_posterior
from darkforest.pipeline.inference.proposal.candidates import anywhere
from darkforest.pipeline.inference.proposal.design import Design
from darkforest.pipeline.inference.sampling import sample
from darkforest.pipeline.inference.settings import SamplerSettings
from darkforest.pipeline.inference.suite import Suite
from darkforest.pipeline.inference.summary import summarize
from darkforest.pipeline.physics.models.choose import load_model
from darkforest.pipeline.physics.parameters import THERMAL, TRANSFER

IGM = {"heat_amplitude": 1.5, "heat_slope": -0.3}
TRUTHS = {"cdm": None, "cut-off": -21.2}
#: The pool samples the posterior under errors so much larger, to have samples in its tails.
INFLATION = 1.25
NO_LIMIT = 99.0
POOL, WALKERS = 9600, 96
LOOSE = SamplerSettings(effective_samples=100, autocorrelation_times=20)


def preset(name, **changes):
    return Config.model_validate(
        merged(yaml.safe_load(preset_text(name, scheduler="local")), changes)
    )


@dataclass(frozen=True, eq=False)
class Formula:
    """Takes the place of the emulator at one redshift, without any error."""

    stand_in: StandIn
    z: float
    coverage: Coverage
    k = MODES
    process = SimpleNamespace(noise=0.0, predict=lambda x: (None, np.ones(len(x))))

    def process_inputs(self, points):
        return points

    @property
    def param_names(self):
        return self.coverage.param_names

    def predict(self, points, *, extrapolate):
        power = self.stand_in.flux_power(self.z, dict(zip(self.param_names, points.T, strict=True)))
        return Prediction(power, 1e-9 * power)

    def error_correlation(self, k):
        return np.eye(len(k))


class World:
    """The stand-in under the priors of `production`, covering all that its ranges can reach."""

    def __init__(self, folder, boera):
        self.folder, self.config = folder, preset("production")
        self.analysis = self.config.analyses["axion"]
        self.model = load_model(self.analysis.model)
        self.boera = load_data(DataSettings(name="boera2019", path=boera))
        windows = self.config.training.u0_windows
        self.stand_in = StandIn({z: windows[z] for z in self.config.simulation.redshifts})
        folder.mkdir(parents=True, exist_ok=True)

    def design(self, config, runs=()):
        inputs = {name: np.array([run.parameters[name] for run in runs]) for name in config.inputs}
        return Design(config.ranges, inputs, self.stand_in.background, self.stand_in.windows)

    def posterior(self, emulator, data):
        return build_posterior(emulator, self.model, [data], self.analysis, Suite())

    def cached(self, name, make):
        if not (path := self.folder / f"{name}.npy").exists():
            np.save(path, make())
        return np.load(path)

    @cached_property
    def formula(self):
        config = self.config
        inputs = anywhere(self.design(config), 8192, np.random.default_rng(0), overhang=0.5)
        rows = [dict(zip(inputs, row, strict=True)) for row in zip(*inputs.values(), strict=True)]
        states = self.cached("reach", lambda: [list(self.stand_in.state(r).values()) for r in rows])
        runs = [self.stand_in.run(*each) for each in enumerate(rows[:8])]
        table, redshifts = training_table(config, runs, plain(config.inputs)), []
        for i, z in enumerate(table.z):
            named = inputs | dict(zip(THERMAL, states[..., i].T, strict=True))
            named["tau0"] = np.ones(len(rows))
            reach = np.column_stack([named[name] for name in table.param_names])
            coverage = coverage_of(table, i, box_transfer=False).including(reach)
            redshifts.append(Formula(self.stand_in, z, coverage))
        return Emulator("exact", "h/Mpc", "km/s", tuple(redshifts))

    def observed(self, power):
        """Boera's bins, with their fractional errors and correlations."""
        scale = power / self.boera.p1d
        covariance = self.boera.covariance * np.outer(scale, scale)
        return replace(self.boera, p1d=power, covariance=covariance, is_mock=True)

    def mock(self, truth):
        """Without noise."""
        inputs = self.config.completed(IGM | {"alpha": 0})
        if (mass := TRUTHS[truth]) is not None:
            shape = self.model.shape({"log10_mass": mass}, h=0.6686, omega_dm=0.27)[0]
            inputs |= dict(zip(TRANSFER, shape, strict=True))
        powers = self.stand_in.run(0, inputs).powers[::-1]
        predictions = [Prediction(*[power(np.ones(1))] * 2) for power in powers]
        theory = self.posterior(self.formula, self.boera).likelihood.theory
        return self.observed(theory.binned(predictions, np.array([inputs["omega_m"]]))[0][0])


class Exact:
    """Both the exact posterior and an emulator's are weightings of one pool, so noise cancels."""

    def __init__(self, world, truth):
        self.data = world.mock(truth)
        self.posterior = world.posterior(world.formula, self.data)
        blurred = replace(self.data, covariance=self.data.covariance * INFLATION**2)
        wider = world.posterior(world.formula, blurred)

        def pool():
            chain = sample(wider, SamplerSettings(walkers=WALKERS, effective_samples=POOL))
            kept = np.linspace(chain.burn_in, len(chain.points) - 1, POOL // WALKERS).astype(int)
            return chain.points[kept].reshape(POOL, -1)

        self.pool = world.cached(f"pool-{truth}", pool)
        self.sampled_density = wider.log_density(self.pool)
        self.density = self.posterior.log_density(self.pool)
        self.summary = summarize(self.chain(self.density)[0], self.posterior, LOOSE)

    def chain(self, density):
        """The pool resampled to this density, and its effective size."""
        names = tuple(each.name for each in self.posterior.prior.sampled)
        return resampled(names, self.pool, density, self.sampled_density)


def resampled(names, points, density, sampled_density):
    weights = np.exp(density - sampled_density - (density - sampled_density).max())
    weights /= weights.sum()
    count = 2 * POOL
    picks = np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count)
    picks = np.random.default_rng(0).permutation(picks).reshape(-1, WALKERS)
    return Chain(names, points[picks], density[picks]), 1 / (weights @ weights)


def distance(summary, exact):
    """Of the limit in dex, and of the worst median or end of a 68% interval in exact sigmas."""
    if not (summary["limit"] and exact["limit"]):
        return NO_LIMIT, NO_LIMIT, None
    shifts = {
        name: max(
            abs(found - true) / marginal["std"]
            for found, true in zip(
                *([each["median"], *each["interval_68"]] for each in (own, marginal)), strict=True
            )
        )
        for name, marginal in exact["parameters"].items()
        if name != exact["limit"]["parameter"]
        for own in [summary["parameters"][name]]
    }
    worst = max(shifts, key=shifts.get)
    return abs(summary["limit"]["value"] - exact["limit"]["value"]), shifts[worst], worst
