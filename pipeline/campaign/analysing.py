"""The sample stage: from a round's emulator to its posteriors."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..common.arrays import Floats
from ..common.errors import InputError
from ..common.files import read_json, write_json
from ..common.provenance import stamp
from ..emulator.model import load_emulator
from ..forest.store import read_flux
from ..inference.calibration import Calibration, Spectrum
from ..inference.chain import read_chain, write_chain
from ..inference.data.flux import FluxData
from ..inference.data.load import load_data, mock_data
from ..inference.data.settings import DataSettings
from ..inference.posterior import Posterior, build_posterior
from ..inference.prior import name_at
from ..physics.models.choose import load_model
from .campaign import Campaign
from .caveats import assumptions, require_resolved
from .keys import plain
from .layout import record_of
from .side_runs import SideRun, calibration_pairs, mock_run, realisations
from .survey import Round, Survey
from .training import suite_of, thermal_state


class Analyst:
    """One analysis of one round."""

    def __init__(self, campaign: Campaign, survey: Survey, round_: Round, name: str) -> None:
        self.config, self.survey, self.round, self.name = campaign.config, survey, round_, name
        self.paths = campaign.layout.round(round_.number)
        self.settings = self.config.analyses[name]
        self.training = read_json(record_of(self.paths.training)) or {}
        self.data = [self._data(each) for each in self.settings.data]

    def posterior(self) -> Posterior:
        require_resolved(self.config, self.name, self.data, self.training.get("run"))
        emulator, model = load_emulator(self.paths.emulator), load_model(self.settings.model)
        suite = replace(suite_of(self.training), calibration=self._calibration())
        try:
            return build_posterior(emulator, model, self.data, self.settings, suite)
        except InputError as error:
            raise InputError(f"analyses.{self.name}: {error}") from None

    def sample(self) -> None:
        from ..inference.sampling import sample
        from ..inference.summary import summarize

        posterior, keys = self.posterior(), self.round.analyses[self.name]
        path, sampler = self.paths.chain(self.name), self.config.sampler
        record = stamp(keys.chain_key, seed=sampler.seed)
        earlier = read_chain(path, key=keys.chain_key)
        self.paths.summary(self.name).unlink(missing_ok=True)
        chain = None
        if posterior.prior.sampled:
            save = partial(write_chain, path, stamp=record)
            chain = sample(posterior, sampler, resume=earlier, checkpoint=save)
        summary = stamp(
            keys.key,
            analysis=self.name,
            round=self.round.number,
            **summarize(chain, posterior, sampler),
            data=[each.name for each in self.data],
            truth=self._truth(chain.names if chain else ()),
            left_out=self.training.get("left_out", {}),
            assumptions=assumptions(self.config, self.name, self.data, self.training, posterior),
            settings=plain(self.settings),
            seed=sampler.seed,
        )
        write_json(self.paths.summary(self.name), summary)

    def fractional_errors(self) -> Callable[[float, Floats], Floats]:
        """At one redshift and the emulator's wavenumbers; NaN beyond the data."""
        posterior = self.posterior()
        likelihood = posterior.likelihood
        fraction = np.sqrt(np.diag(likelihood.covariance)) / abs(likelihood.p1d)

        def at(z: float, k: Floats) -> Floats:
            for each in likelihood.theory.redshifts:
                if each.emulator.z == z:
                    known = likelihood.theory.wavenumbers(each)
                    order = np.argsort(known)
                    known, values = known[order], fraction[each.points][order]
                    inside = (k > known[0] * 0.999) & (k < known[-1] * 1.001)
                    return np.where(inside, np.interp(k, known, values), np.nan)
            return np.full(len(k), np.nan)

        return at

    def _data(self, settings: DataSettings) -> FluxData:
        if settings.mock is None:
            return load_data(settings)
        if self.survey.imported:
            raise InputError(
                f"analyses.{self.name}.data is a mock, and an imported table has no simulations "
                "to make one. Name a measurement."
            )
        spectra = self._spectra(mock_run(self.config, self.name, settings.mock), settings.mock.tau0)
        z = np.concatenate([np.full(len(each.k), each.z) for each in spectra])
        k, p1d = np.hstack([(each.k, each.p1d) for each in spectra])
        return mock_data(settings, z, k, p1d)

    def _spectra(self, run: SideRun, tau0: float) -> list[Spectrum]:
        simulation = self.survey.side_runs[run.key]
        powers, usual = read_flux(simulation.paths.flux), self.training["run"]["code version"]
        if run.role == "calibration" and powers[0].code_version != usual:
            raise InputError(
                f"Calibration run {simulation.id} was made by {powers[0].code_version}, and the "
                f"training set by {usual}. Delete {simulation.paths.folder} and run it again."
            )
        pairs = zip(self.config.simulation.redshifts, powers, strict=True)
        return [Spectrum(z, power.k_s_km, power.at(tau0)[0]) for z, power in pairs]

    def _calibration(self) -> Calibration | None:
        settings, tau0 = self.config.calibration, sum(self.config.spectra.tau0_range) / 2
        if not (settings.better or settings.seeds):
            return None
        if self.survey.imported:
            raise InputError(
                "An imported table has no simulations to calibrate. Empty calibration."
            )
        corrections = [
            [(self._spectra(base, tau0), self._spectra(better, tau0)) for base, better in pairs]
            for pairs in calibration_pairs(self.config)
        ]
        others = [self._spectra(run, tau0) for run in realisations(self.config)]
        return Calibration(corrections, others, settings.residual)

    def _truth(self, sampled: tuple[str, ...]) -> dict[str, Any]:
        """The mock's own value of each sampled parameter, if all data are one mock."""
        mocks = [each.mock for each in self.settings.data]
        if len(mocks) > 1 or (mock := mocks[0]) is None:
            return {}
        run = mock_run(self.config, self.name, mock)
        simulation = self.survey.side_runs[run.key]
        truth = {
            **simulation.planned.parameters,
            **(run.given if run.model == self.settings.model else {}),
        }
        redshifts = self.config.simulation.redshifts
        for name, values in {
            **thermal_state(simulation),
            "tau0": [mock.tau0] * len(redshifts),
        }.items():
            truth |= {name_at(name, z): value for z, value in zip(redshifts, values, strict=True)}
        return {name: truth[name] for name in sampled if name in truth}
