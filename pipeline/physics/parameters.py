"""Every parameter of a simulation or an emulator, declared once."""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Parameter:
    """`valid` is where the physics is defined; `fiducial` is the reference CDM run's value."""

    name: str
    unit: str
    label: str
    valid: tuple[float, float]
    fiducial: float = math.nan


def _by_name(*parameters: Parameter) -> dict[str, Parameter]:
    return {parameter.name: parameter for parameter in parameters}


#: What a simulation of the forest is given.
INPUTS = _by_name(
    Parameter("alpha", "Mpc/h", r"\alpha", (0, 10), 0.0),
    Parameter("beta", "", r"\beta", (0.1, 50), 5.5),
    Parameter("gamma", "", r"\gamma", (-100, 0), -2.0),
    Parameter("heat_amplitude", "", r"H_A", (1e-3, 20), 1.0),
    Parameter("heat_slope", "", r"H_S", (-3, 2), 0.0),
    Parameter("z_rei", "", r"z_\mathrm{rei}", (4.5, 16), 8.0),
    Parameter("T_rei", "K", r"T_\mathrm{rei}", (1e3, 1e5), 2e4),
    Parameter("n_s", "", r"n_s", (0.5, 1.5), 0.9635),
    Parameter("A_s", "", r"A_s", (1e-10, 2e-8), 1.8296e-9),
    Parameter("omega_m", "", r"\Omega_m", (0.1, 1), 0.3209),
)

#: What a gravity-only simulation is given. The fiducial values are those of the Quijote suite.
VOID_INPUTS = _by_name(
    Parameter("Omega_m", "", r"\Omega_m", (0.05, 1), 0.3175),
    Parameter("Omega_b", "", r"\Omega_b", (0.02, 0.1), 0.049),
    Parameter("h", "", "h", (0.4, 1), 0.6711),
    Parameter("n_s", "", r"n_s", (0.5, 1.5), 0.9624),
    Parameter("sigma_8", "", r"\sigma_8", (0.1, 2), 0.834),
)

#: What is measured from a simulation at each redshift.
MEASURED = _by_name(
    Parameter("tau0", "", r"\tau_0", (0, math.inf), 1.0),
    Parameter("T0", "K", r"T_0", (0, math.inf)),
    Parameter("gamma_igm", "", r"\tilde\gamma", (-math.inf, math.inf)),
    Parameter("u0", "eV/m_p", r"u_0", (0, math.inf)),
)

TRANSFER = ("alpha", "beta", "gamma")
HEATING = ("heat_amplitude", "heat_slope", "z_rei", "T_rei")
COSMOLOGY = ("n_s", "A_s", "omega_m")
THERMAL = ("T0", "gamma_igm", "u0")
