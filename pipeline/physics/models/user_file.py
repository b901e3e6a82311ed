"""The user's model as a Python file."""

import itertools
import runpy
import traceback
from pathlib import Path

import numpy as np

from ...common.errors import InputError
from ..transfer import half_power_wavenumber
from .base import FIDUCIAL_H, Model

_TRIAL_OMEGA_DM = 0.27


def model_in_file(path: Path) -> Model:
    """Run the file, take its MODEL, and try that before a sampler depends on it."""
    if not path.is_file():
        raise InputError(f"There is no model file {path}. Check the path.")
    try:
        model = runpy.run_path(str(path)).get("MODEL")
        if not isinstance(model, Model):
            raise InputError("It defines no model. End it with MODEL = Model(...).")
        _try_out(model)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == str(path)]
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise InputError(f"{path}{''.join(lines[-1:])}: {kind}{error}") from None
    return model


def _try_out(model: Model) -> None:
    """Evaluate the corners of the ranges, and check which end of a limit is like CDM."""
    corners = np.array(list(itertools.product(*(each.valid for each in model.parameters))))
    values = {each.name: corners[:, i] for i, each in enumerate(model.parameters)}
    shape = model.shape(values, h=FIDUCIAL_H, omega_dm=_TRIAL_OMEGA_DM)
    if model.limit is None:
        return
    k_half = half_power_wavenumber(*shape.T)
    limited = values[model.limit.parameter]
    at_high, at_low = k_half[limited == limited.max()], k_half[limited == limited.min()]
    colder = {"high": at_high >= at_low, "low": at_low >= at_high}
    if not np.all(colder.get(model.limit.cdm_like, False)):
        raise InputError(
            f"The limit says that {model.limit.cdm_like!r} {model.limit.parameter} is like CDM, "
            "but the cut-off is not at higher k there. Correct cdm_like: 'high' or 'low'."
        )
