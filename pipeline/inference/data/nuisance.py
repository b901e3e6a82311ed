"""The nuisance terms: SiIII, the user's templates, resolution and noise."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ...common.arrays import Bools, Floats, Ints
from ...common.errors import InputError
from ...physics.constants import KM, LIGHT_SPEED
from ...physics.parameters import INPUTS, MEASURED, Parameter
from .flux import FluxData
from .settings import NoiseSettings, NuisanceSettings, ResolutionSettings, TemplateSettings
from .template import template_at
from .term import Term

#: From SiIII at 1206.50 A to Lyman alpha at 1215.67 A.
SI_III_KM_S = LIGHT_SPEED / KM * math.log(1215.67 / 1206.50)

_FWHM_PER_SIGMA = math.sqrt(8 * math.log(2))
#: A Gaussian prior is cut at this many widths.
_WIDTHS = 5


@dataclass(frozen=True, eq=False)
class _Scaled(Term):
    """A term in which point i has the size `size[i]` and the parameter number `which[i]`."""

    which: Ints
    size: Floats

    def amplitude(self, values: Mapping[str, Floats]) -> Floats:
        return np.column_stack([values[each.name] for each in self.parameters])[:, self.which]


class Added(_Scaled):
    """P + A t."""

    def apply(self, p1d: Floats, values: Mapping[str, Floats], mean_flux: Floats | None) -> Floats:
        return p1d + self.amplitude(values) * self.size


class Multiplied(_Scaled):
    """P (1 + A t)."""

    def apply(self, p1d: Floats, values: Mapping[str, Floats], mean_flux: Floats | None) -> Floats:
        return p1d * (1 + self.amplitude(values) * self.size)


class Resolution(_Scaled):
    """P exp(-k^2 R^2 [(1 + f)^2 - 1]): data smoothed by (1 + f) R and corrected for R."""

    def apply(self, p1d: Floats, values: Mapping[str, Floats], mean_flux: Floats | None) -> Floats:
        error = self.amplitude(values)
        return p1d * np.exp(-self.size * error * (2 + error))


class SiIII(_Scaled):
    """P (1 + a^2 + 2 a cos kv), with a = f / (1 - mean flux) (McDonald et al. 2006)."""

    needs_mean_flux: ClassVar[bool] = True

    def apply(self, p1d: Floats, values: Mapping[str, Floats], mean_flux: Floats | None) -> Floats:
        if mean_flux is None:
            raise ValueError("SiIII needs the mean flux")
        a = self.amplitude(values) / (1 - mean_flux)
        return p1d * (1 + a * (a + 2 * self.size))


def nuisance_terms(settings: NuisanceSettings, uncut: FluxData, keep: Bools) -> tuple[Term, ...]:
    """The terms for the points kept, in the order in which they act on the light."""
    z, k = uncut.z[keep], uncut.k[keep]
    terms = [_template(each, z, k) for each in settings.templates]
    if settings.si_iii:
        strength = Parameter("si_iii", "", r"f_\mathrm{SiIII}", (0.0, 0.05), 0.0)
        terms.append(SiIII((strength,), {}, _shared(z), _mean_cosine(uncut)[keep]))
    if settings.resolution:
        size = (k * settings.resolution.fwhm_km_s / _FWHM_PER_SIGMA) ** 2
        terms.append(Resolution(*_fractional("resolution", "R", settings.resolution, z), size))
    if settings.noise:
        size = _noise_power(settings.noise, uncut, z)
        terms.append(Added(*_fractional("noise", "N", settings.noise, z), size))
    names = [*INPUTS, *MEASURED, *(each.name for term in terms for each in term.parameters)]
    for name in names:
        if names.count(name) > 1:
            raise InputError(f"The template's name {name!r} is taken. Choose another.")
    return tuple(terms)


def _shared(z: Floats) -> Ints:
    return np.zeros(len(z), dtype=np.int64)


def _fractional(
    name: str, symbol: str, settings: ResolutionSettings | NoiseSettings, z: Floats
) -> tuple[tuple[Parameter, ...], dict[str, float], Ints]:
    """The parameters of a fractional error, their widths, and each point's parameter."""
    labels, which = {name: f"f_{symbol}"}, _shared(z)
    if settings.per_redshift:
        redshifts, which = np.unique(z, return_inverse=True)
        labels = {f"{name}_z{each:g}": f"f_{symbol}({each:g})" for each in redshifts}
    reach = _WIDTHS * settings.uncertainty
    parameters = tuple(Parameter(n, "", label, (-reach, reach), 0.0) for n, label in labels.items())
    return parameters, dict.fromkeys(labels, settings.uncertainty), which


def _noise_power(settings: NoiseSettings, uncut: FluxData, z: Floats) -> Floats:
    if not isinstance(settings.p1d_km_s, dict):
        return np.full(len(z), settings.p1d_km_s)
    power = {uncut.own_redshift(at, "noise"): each for at, each in settings.p1d_km_s.items()}
    for missing in sorted(set(z) - set(power))[:1]:
        raise InputError(f"noise has no p1d_km_s for z = {missing:g} of {uncut.name}. Add it.")
    return np.array([power[each] for each in z])


def _mean_cosine(data: FluxData) -> Floats:
    """cos kv over each bin, which is as wide as the spacing of its neighbours.

    The period is 0.0028 s/km and most bins are wider, so its value at their centres is an alias.
    A mock's points are single modes.
    """
    width = np.zeros_like(data.k)
    for z in () if data.is_mock else data.redshifts:
        if (here := data.z == z).sum() > 1:
            width[here] = np.gradient(data.k[here])
    return np.cos(data.k * SI_III_KM_S) * np.sinc(width * SI_III_KM_S / (2 * np.pi))


def _template(settings: TemplateSettings, z: Floats, k: Floats) -> Term:
    size = template_at(settings.path, z, k) - (settings.kind == "ratio")
    label = r"A_\mathrm{" + settings.name.replace("_", r"\_") + "}"
    amplitude = Parameter(settings.name, "", label, settings.range, 0.0)
    sigmas = {settings.name: settings.sigma} if settings.sigma else {}
    kind = Added if settings.kind == "power" else Multiplied
    return kind((amplitude,), sigmas, _shared(z), size)
