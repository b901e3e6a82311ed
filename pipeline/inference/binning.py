"""From the emulator's modes and units to the data's wavenumbers in s/km and power in km/s."""

import re
from dataclasses import dataclass

import numpy as np

from ..common.arrays import Floats, Ints
from ..common.errors import InputError
from ..physics.background import km_s_per_mpc_h

_ROUNDING = 1e-4


def km_s_per_unit(unit: str, z: float, *, omega_m: Floats, h: Floats) -> Floats:
    """The velocity across one unit of length, named by the unit of either k or P."""
    match re.sub(r"\(no h\)|\s", "", unit):
        case "s/km" | "km/s":
            return np.ones(1)
        case "h/Mpc" | "Mpc/h":
            return km_s_per_mpc_h(z, omega_m)
        case "1/Mpc" | "Mpc":
            return km_s_per_mpc_h(z, omega_m) * h
    raise InputError(
        f"The training table's unit {unit!r} cannot be compared with data. "
        "Use s/km, h/Mpc or 1/Mpc for k, and km/s, Mpc/h or Mpc for P."
    )


def require_within(k_s_km: Floats, modes: Floats, km_s: Floats, *, z: float) -> None:
    """Refuse data beyond the modes, for any of the velocities `km_s` per unit of length."""
    least, most = modes[0] / km_s.min(), modes[-1] / km_s.max()
    if k_s_km.min() < least * (1 - _ROUNDING) or k_s_km.max() > most * (1 + _ROUNDING):
        raise InputError(
            f"At z = {z:g} the data span k = {k_s_km.min():.4g} to {k_s_km.max():.4g} s/km, but "
            f"the simulations only {least:.4g} to {most:.4g}. Cut the data with k_range, "
            "or use a larger box or more modes."
        )


@dataclass(frozen=True, eq=False)
class Interpolation:
    """Each wanted k lies `share` of the way from the mode `below` to the next; both [1 or n, k]."""

    below: Ints
    share: Floats
    logarithmic: bool

    @classmethod
    def between(cls, modes: Floats, wanted: Floats, *, logarithmic: bool) -> "Interpolation":
        if logarithmic:
            modes, wanted = np.log(modes), np.log(wanted)
        below = np.searchsorted(modes[1:-1], wanted)
        return cls(below, (wanted - modes[below]) / np.diff(modes)[below], logarithmic)

    def __call__(self, values: Floats) -> Floats:
        """Interpolate `values[n, mode]`, as a power law if `logarithmic` and else as a line."""
        if len(self.below) == 1:
            low, high = values[:, self.below[0]], values[:, self.below[0] + 1]
        else:
            low, high = (np.take_along_axis(values, self.below + i, axis=1) for i in (0, 1))
        if self.logarithmic:
            return np.asarray(low * (high / low) ** self.share)
        return np.asarray(low + (high - low) * self.share)
