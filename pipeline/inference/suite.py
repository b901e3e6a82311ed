"""What an analysis must know about the simulations beyond their training table."""

from dataclasses import dataclass

import numpy as np

from ..common.arrays import Floats
from ..physics.background import OMEGA_B_H2, OMEGA_M_H2, Cosmology
from .calibration import Calibration


@dataclass(frozen=True)
class Suite:
    """`cosmology` is the background of runs that do not vary omega_m, and None otherwise.

    `tau_eff` holds A and B of the law tau_eff = tau0 A (1 + z)^B.
    """

    cosmology: Cosmology | None = None
    tau_eff: tuple[float, ...] | None = None
    calibration: Calibration | None = None

    def background(self, omega_m: Floats) -> dict[str, Floats]:
        """h and the dark matter's density, for each value of omega_m."""
        if self.cosmology is not None:
            h, omega_b = np.full_like(omega_m, self.cosmology.h), self.cosmology.omega_b
            return {"h": h, "omega_dm": omega_m - omega_b}
        share = 1 - OMEGA_B_H2 / OMEGA_M_H2
        return {"h": np.sqrt(OMEGA_M_H2 / omega_m), "omega_dm": share * omega_m}
