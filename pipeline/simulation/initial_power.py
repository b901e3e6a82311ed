"""The check that a run starts with the power of its table."""

from pathlib import Path

import numpy as np

from ..common.errors import DarkforestError
from ..common.tables import read_table
from .paramfile import ParamFile

# Wrong units or a wrong redshift give factors of ten or more.
_FACTOR_FOR_FIXED_AMPLITUDES = 1.25
_FACTOR_FOR_RANDOM_AMPLITUDES = 5.0


def check_initial_power(measured: Path, genic: ParamFile) -> None:
    """Compare the spectrum that MP-Gadget writes at its first step with the linear table.

    Only the three longest wavelengths count, and only while they keep a twentieth of the first
    one's power. Each is a single shell of modes, and far above the imprint of the particle grid.
    """
    table = genic.file("FileWithInputSpectrum")
    k_linear, linear = read_table(table).array(columns=2).T
    rows = read_table(measured).array()[:3]
    # The fourth column is the power grown to z = 0.
    k, power, modes = rows[:, [0, 3 if genic.number("InputPowerRedshift", -1) == 0 else 1, 2]].T
    expected = np.exp(np.interp(np.log(k), np.log(k_linear), np.log(linear + 1e-300)))
    strong = expected >= expected[0] / 20
    ratio = np.average((power / expected)[strong], weights=modes[strong])
    fixed = genic.number("UnitaryAmplitude", 1)
    allowed = _FACTOR_FOR_FIXED_AMPLITUDES if fixed else _FACTOR_FOR_RANDOM_AMPLITUDES
    if not 1 / allowed < ratio < allowed:
        raise DarkforestError(
            f"The initial power in {measured} is {ratio:.3g} times that of {table.name}, so the "
            "run was stopped. Check the MP-GenIC build and settings, then delete the output folder."
        )
