"""An analysis as a likelihood of Cobaya, to be combined with other probes."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from cobaya.likelihood import Likelihood
from cobaya.log import LoggedError

from ..campaign.analysing import Analyst
from ..campaign.campaign import open_campaign
from ..campaign.requests import trained_round
from ..campaign.settings import Config
from ..campaign.survey import survey
from ..common.arrays import Floats
from ..common.errors import DarkforestError, InputError
from ..common.files import expanded
from ..inference.posterior import Posterior
from ..inference.settings import AnalysisSettings
from ..physics.linear import PIVOT_PER_MPC
from .labels import quantity_label
from .results import latest_result
from .wording import is_provisional, provisional_text

#: CAMB's and CLASS's names for what changes the small-scale power in ways that no run has.
_NOT_SIMULATED = {
    *("mnu", "nnu", "nrun", "nrunrun", "omk", "meffsterile"),
    *("m_ncdm", "N_ur", "N_eff", "alpha_s", "Omega_k"),
}


class Forest(Likelihood):  # type: ignore[misc]
    """The likelihood of one analysis, times its priors on every parameter that is not shared.

    It brings its own parameters, named `forest_NAME`, with flat priors over their ranges. It is
    zero wherever the training set does not cover the point.
    """

    #: The campaign's folder.
    campaign: str = "."
    #: By default the one that steers.
    analysis: str | None = None
    #: Our names of the parameters that come from the rest of the model, and theirs there.
    share: ClassVar[dict[str, str]] = {}
    #: Where the rest of the model defines A_s.
    pivot_per_mpc: float = 0.05

    @classmethod
    def get_modified_defaults(
        cls, defaults: dict[str, Any], input_options: Mapping[str, Any] | None = None
    ) -> dict[str, Any]:
        options = {**defaults, **(input_options or {})}
        share = options["share"] or {}
        posterior, samples, _ = _open(options["campaign"], options["analysis"], share)
        params = {}
        for quantity in (each for each in posterior.prior.sampled if each.name not in share):
            column = samples[quantity.name]
            name, width = cobaya_name(quantity.name), float(column.std())
            params[name] = {
                "prior": {"min": float(quantity.low), "max": float(quantity.high)},
                "ref": {"dist": "norm", "loc": float(column.mean()), "scale": width / 10},
                "proposal": width / 2,
                "latex": quantity_label(quantity, posterior).tex or name.replace("_", r"\_"),
            }
        return {**defaults, "params": params}

    def initialize(self) -> None:
        try:
            self._posterior, _, caveats = _open(self.campaign, self.analysis, self.share)
        except DarkforestError as error:
            raise LoggedError(self.log, "%s", error) from None
        for caveat in caveats:
            self.log.warning("%s", caveat)

    def get_requirements(self) -> dict[str, None]:
        return dict.fromkeys(self.share.values())

    def initialize_with_provider(self, provider: Any) -> None:
        super().initialize_with_provider(provider)
        varied = _NOT_SIMULATED & provider.model.parameterization.sampled_params().keys()
        if varied and "A_s" in self.share:
            raise LoggedError(
                self.log,
                "The simulations do not vary %s, so A_s and n_s would not give their small-scale "
                "power. Fix that, or do not share A_s and n_s.",
                ", ".join(sorted(varied)),
            )

    def logp(self, **values: Any) -> float:
        shared = {ours: self.provider.get_param(theirs) for ours, theirs in self.share.items()}
        if "A_s" in shared:
            shared["A_s"] *= math.pow(PIVOT_PER_MPC / self.pivot_per_mpc, shared["n_s"] - 1)
        point = [
            shared[each.name] if each.name in shared else values[cobaya_name(each.name)]
            for each in self._posterior.prior.sampled
        ]
        return float(self._posterior.log_density(np.array([point]))[0])


def cobaya_name(name: str) -> str:
    """An identifier, kept apart from the A_s, n_s, alpha and beta of other components."""
    return "forest_" + re.sub(r"\W", "_", name.replace(".", "p"))


def _open(
    folder: str, name: str | None, share: Mapping[str, str]
) -> tuple[Posterior, dict[str, Floats], list[str]]:
    """The posterior to evaluate, samples from which to start, and what the user must be told."""
    campaign = open_campaign(expanded(folder)).of(Config)
    config, round_, state = campaign.config, trained_round(campaign), survey(campaign)
    if (name := name or config.steering_name) not in config.analyses:
        raise InputError(f"There is no analysis {name!r}. Try {', '.join(config.analyses)}.")
    result = latest_result(campaign, state, name)
    if not (result and result.summary["converged"] and result.round.number == round_.number):
        raise InputError(f"{name} has no up-to-date posterior. Run `darkforest sample` first.")
    analyses = {**config.analyses, name: _without_priors_on(config.analyses[name], share)}
    freed = replace(campaign, config=config.model_copy(update={"analyses": analyses}))
    posterior = Analyst(freed, state, round_, name).posterior()
    sampled = [each.name for each in posterior.prior.sampled]
    for ours in (each for each in share if each not in sampled):
        raise InputError(
            f"share names {ours}, which the emulator cannot vary. It has {', '.join(sampled)}."
        )
    samples = {}
    if result.has_samples:
        samples = dict(zip(result.chain.names, result.chain.samples().T, strict=True))
    fit = result.summary["fit"]
    caveats = [f"The forest assumes {'; '.join(result.summary['assumptions'])}"]
    return posterior, samples, caveats + [provisional_text(fit)] * is_provisional(fit)


def _without_priors_on(settings: AnalysisSettings, share: Mapping[str, str]) -> AnalysisSettings:
    """Such a prior stands in for the other probes, which would then count twice."""
    if ("A_s" in share) != ("n_s" in share):
        raise InputError("The tilt moves A_s between pivots, so share both A_s and n_s or neither.")
    for ours in (each for each in share if re.search(r"_z\d", each)):
        raise InputError(f"share names {ours}, which belongs to one redshift. Remove it.")
    return settings.model_copy(
        update={
            "priors": {name: each for name, each in settings.priors.items() if name not in share},
            "correlations": tuple(c for c in settings.correlations if not share.keys() & c.between),
            "primordial": None if "A_s" in share else settings.primordial,
        }
    )
