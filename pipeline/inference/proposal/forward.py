"""From the inputs of a simulation to the thermal state that it will have."""

from collections.abc import Mapping
from functools import lru_cache
from itertools import product

import numpy as np
from scipy.interpolate import RegularGridInterpolator

from ...common.arrays import Floats
from ...emulator.features import Features
from ...emulator.model import Emulator
from ...emulator.process import GaussianProcess, lift
from ...emulator.regression import fit_anisotropic
from ...emulator.settings import EmulatorSettings
from ...physics.background import Cosmology
from ...physics.one_zone import one_zone_states
from ...physics.parameters import COSMOLOGY, HEATING, INPUTS, THERMAL, TRANSFER
from ...physics.reionization import reionization_table
from ...physics.treecool import UVTable
from ..prior import name_at
from .design import Design, Runs

#: Nodes of the table of one-zone histories along each heating input.
_NODES = {"heat_amplitude": 8, "heat_slope": 3, "z_rei": 19, "T_rei": 3}
_LOGGED = {"heat_amplitude", "T_rei", "T0", "u0"}
#: The emulator may take the logarithm of gamma_igm, which no real gas brings near this.
_FLATTEST = 0.1
#: The bands of linear power that stand for the dark matter.
_BANDS = [3, 6]


class ForwardModel:
    """A one-zone history, and a Gaussian process for what structure formation adds to it.

    `errors` holds the rms error on runs left out: fractional for T0 and u0.
    """

    def __init__(self, design: Design, emulator: Emulator) -> None:
        self._design, self._z = design, list(design.windows)
        self._thermal = [name for name in THERMAL if name in emulator.param_names]
        self._fits: dict[str, tuple[GaussianProcess, Floats, Floats, float]] = {}
        self.errors: dict[str, float] = {}
        raw = self._features(design.inputs)
        self._used = np.ptp(raw, axis=0) > 0
        self._origin, self._spread = raw.mean(axis=0), raw.std(axis=0)
        if not self._thermal:
            return
        heating = {name: _widened(design, name) for name in HEATING}
        self._table = _one_zone_table(
            design.background, tuple(heating.items()), tuple(design.windows.items())
        )
        trend = self._trend(design.inputs)
        for name in self._thermal:
            measured = np.column_stack([emulator.at(z).coverage.runs[name] for z in self._z])
            departure = _smooth(name, measured) - trend[..., THERMAL.index(name)]
            x = self._regressors(design.inputs, trend)
            offset = departure.mean(axis=0)
            process, lengths, _ = fit_anisotropic(
                x, departure - offset, EmulatorSettings(restarts=0)
            )
            precision = (process.whitener**2).sum(axis=1, keepdims=True)
            squares = (process.weights / precision) ** 2
            self._fits[name] = process, lengths, offset, float(np.mean(squares * precision))
            self.errors[name] = float(np.sqrt(squares.mean()))

    def __call__(self, inputs: Mapping[str, Floats]) -> Runs:
        values = {name: inputs[name] for name in INPUTS}
        if self._thermal:
            trend = self._trend(inputs)
            x = self._regressors(inputs, trend)
            for name, (process, lengths, offset, calibration) in self._fits.items():
                departure, variance = process.predict(lift(x / lengths))
                smooth = trend[..., THERMAL.index(name)] + offset + departure
                states = np.exp(smooth) if name in _LOGGED else np.maximum(smooth, _FLATTEST)
                values[f"{name}_error"] = np.sqrt(calibration * variance)
                values |= {name_at(name, z): s for z, s in zip(self._z, states.T, strict=True)}
        return Runs(values)

    def coordinates(self, inputs: Mapping[str, Floats]) -> Floats:
        """In which runs that are close are physically alike, with unit variance over the design."""
        return np.asarray(
            (self._features(inputs) - self._origin)[:, self._used] / self._spread[self._used]
        )

    def _features(self, inputs: Mapping[str, Floats]) -> Floats:
        bands = Features.of_transfer()(np.column_stack([inputs[name] for name in TRANSFER]))
        plain = [_smooth(name, inputs[name]) for name in (*HEATING, *COSMOLOGY)]
        return np.column_stack([*plain, np.exp(bands[:, _BANDS] / 2)])

    def _trend(self, inputs: Mapping[str, Floats]) -> Floats:
        return np.asarray(self._table(np.column_stack([_smooth(n, inputs[n]) for n in HEATING])))

    def _regressors(self, inputs: Mapping[str, Floats], trend: Floats) -> Floats:
        """Shocks and compression count most where the one-zone gas is cold, or its slope odd."""
        state = (trend[..., :2].mean(axis=1) - [np.log(1e4), 1.4]) / [0.4, 0.3]
        return np.hstack([self.coordinates(inputs), state])


def _smooth(name: str, values: Floats) -> Floats:
    return np.log(values) if name in _LOGGED else values


def _widened(design: Design, name: str) -> tuple[float, float]:
    """The range, and any run that was made before it was narrowed."""
    values = np.concatenate(
        [design.ranges[name], design.inputs[name], [run[name] for run in design.pending]]
    )
    return float(values.min()), float(values.max())


@lru_cache(maxsize=1)
def _one_zone_table(
    background: UVTable,
    ranges: tuple[tuple[str, tuple[float, float]], ...],
    windows: tuple[tuple[float, tuple[float, float]], ...],
) -> RegularGridInterpolator:
    """At fixed physical densities, omega_m changes nothing at these redshifts."""
    cosmology = Cosmology.from_omega_m(INPUTS["omega_m"].fiducial)
    ends = {name: _smooth(name, np.array(pair)) for name, pair in ranges}
    axes = [np.unique(np.linspace(low, high, _NODES[n])) for n, (low, high) in ends.items()]
    amplitude, slope = np.array(list(product(np.exp(axes[0]), axes[1]))).T
    states = np.stack(
        [
            one_zone_states(
                reionization_table(background, cosmology, z_rei=z_rei, heat_k=heat_k),
                cosmology,
                dict(windows),
                heat_amplitude=amplitude,
                heat_slope=slope,
            )
            for z_rei, heat_k in product(axes[2], np.exp(axes[3]))
        ],
        axis=1,
    )
    states = np.stack([_smooth(name, states[..., i]) for i, name in enumerate(THERMAL)], axis=-1)
    grid = states.reshape(*map(len, axes), len(windows), len(THERMAL))
    return RegularGridInterpolator(axes, grid, bounds_error=False, fill_value=None)
