"""Ultra-light axions as all of the dark matter."""

from ...common.arrays import Floats
from ..parameters import Parameter
from .base import FIDUCIAL_H, Limit, Model, Shape


def _shape(log10_mass: Floats, h: Floats, omega_dm: Floats) -> Shape:
    """Polynomials in log10(m / eV), fitted to axionCAMB at z = 99."""
    x = log10_mass
    log10_alpha = ((5.54530089e-3 * x + 0.331718138) * x + 6.16422310) * x + 33.1219369
    beta = (-0.02576259 * x - 0.82153762) * x - 0.45096863
    log10_gamma = ((-1.29071567e-2 * x - 0.752873377) * x - 14.7076333) * x - 96.0752318
    return 10**log10_alpha * h / FIDUCIAL_H, beta, -(10**log10_gamma)


AXION = Model(
    name="ula",
    parameters=(Parameter("log10_mass", "eV", r"\log_{10}(m_a/\mathrm{eV})", (-22, -19)),),
    formula=_shape,
    limit=Limit("log10_mass", "high", "m_a", "eV"),
    reference="Rogers & Peiris 2021",
)
