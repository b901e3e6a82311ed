"""Linear theory, from CLASS."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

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
    h = Cosmology.from_omega_m(omega_m).h
    densities = {"h": h, "omega_b": OMEGA_B_H2, "omega_cdm": OMEGA_M_H2 - OMEGA_B_H2}
    wanted = {"output": "dTk,vTk", "extra_metric_transfer_functions": "yes", "z_pk": START_REDSHIFT}
    with _solved(densities | wanted, k_max_per_mpc) as solver:
        found = solver.get_transfer(START_REDSHIFT)
    species = np.column_stack([found[name] for name in SPECIES_COLUMNS])
    return LinearTheory(found["k (h/Mpc)"] * h, species)


def power_today(k_h_mpc: Floats, cosmology: Cosmology, *, n_s: float, sigma_8: float) -> Floats:
    """The linear P(k) of matter at z = 0, in (Mpc/h)^3."""
    h = cosmology.h
    densities = {
        "h": h,
        "Omega_b": cosmology.omega_b,
        "Omega_cdm": cosmology.omega_m - cosmology.omega_b,
    }
    with _solved(densities | {"n_s": n_s, "output": "mPk"}, k_h_mpc.max() * h) as solver:
        power = solver.get_pk_all(k_h_mpc * h, 0.0, nonlinear=False)
        return np.asarray(power * h**3 * (sigma_8 / solver.sigma8()) ** 2)


@contextmanager
def _solved(settings: Mapping[str, object], k_max_per_mpc: float) -> Iterator[Any]:
    from classy import Class, CosmoError

    solver = Class()
    thermal = {"N_ur": NEUTRINO_SPECIES, "T_cmb": CMB_TEMPERATURE_K, "YHe": HELIUM_FRACTION}
    solver.set({**settings, **thermal, "P_k_max_1/Mpc": k_max_per_mpc})
    try:
        solver.compute()
        yield solver
    except CosmoError as error:
        cause = str(error).strip().splitlines()[-1]
        raise DarkforestError(
            f"CLASS failed up to k = {k_max_per_mpc:.0f}/Mpc: {cause} Use a coarser resolution."
        ) from None
    finally:
        solver.struct_cleanup()
