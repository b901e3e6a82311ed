"""Linear theory at the starting redshift, from CLASS."""

from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from ..common.arrays import Floats
from ..common.errors import DarkforestError
from .background import NEUTRINO_SPECIES, OMEGA_B_H2, OMEGA_M_H2, Cosmology
from .constants import CMB_TEMPERATURE_K, HELIUM_FRACTION
from .parameters import INPUTS

START_REDSHIFT = 99.0
PIVOT_PER_MPC = 2.0

#: MP-GenIC reads these by position, after k. CLASS returns more, so they are chosen by name.
SPECIES_COLUMNS = (
    *("d_g", "d_b", "d_cdm", "d_ur", "d_tot", "phi", "psi", "h", "h_prime", "eta", "eta_prime"),
    *("t_g", "t_b", "t_ur", "t_tot"),
)


@dataclass(frozen=True)
class LinearTheory:
    """Transfer functions of cold dark matter's universe; `species[k]` holds SPECIES_COLUMNS.

    With k in 1/Mpc and fixed physical densities they do not depend on omega_m, since dark energy
    is a millionth of the density at the start. So one solution serves a whole campaign.
    """

    k_per_mpc: Floats
    species: Floats

    def matter_power(self, k_h_mpc: Floats, *, h: float, n_s: float, a_s: float) -> Floats:
        """P(k) of baryons and cold dark matter in (Mpc/h)^3, with `a_s` at the 2/Mpc pivot."""
        baryons, cdm = (self.species[:, SPECIES_COLUMNS.index(name)] for name in ("d_b", "d_cdm"))
        matter = cdm + (baryons - cdm) * OMEGA_B_H2 / OMEGA_M_H2
        k = k_h_mpc * h
        growth = np.exp(CubicSpline(np.log(self.k_per_mpc), np.log(-matter))(np.log(k)))
        primordial = a_s * (k / PIVOT_PER_MPC) ** (n_s - 1)
        return np.asarray(2 * np.pi**2 * primordial * growth**2 / k_h_mpc**3)


def solve_linear_theory(
    k_max_per_mpc: float, *, omega_m: float = INPUTS["omega_m"].fiducial
) -> LinearTheory:
    from classy import Class, CosmoError

    h = Cosmology.from_omega_m(omega_m).h
    solver = Class()
    solver.set(
        {
            "h": h,
            "omega_b": OMEGA_B_H2,
            "omega_cdm": OMEGA_M_H2 - OMEGA_B_H2,
            "N_ur": NEUTRINO_SPECIES,
            "T_cmb": CMB_TEMPERATURE_K,
            "YHe": HELIUM_FRACTION,
            "output": "dTk,vTk",
            "extra_metric_transfer_functions": "yes",
            "z_pk": START_REDSHIFT,
            "P_k_max_1/Mpc": k_max_per_mpc,
        }
    )
    try:
        solver.compute()
        found = solver.get_transfer(START_REDSHIFT)
    except CosmoError as error:
        cause = str(error).strip().splitlines()[-1]
        raise DarkforestError(
            f"CLASS failed up to k = {k_max_per_mpc:.0f}/Mpc: {cause} Use a coarser resolution."
        ) from None
    finally:
        solver.struct_cleanup()
    species = np.column_stack([found[name] for name in SPECIES_COLUMNS])
    return LinearTheory(found["k (h/Mpc)"] * h, species)
