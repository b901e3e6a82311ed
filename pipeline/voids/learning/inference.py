"""Posteriors for new catalogues, once they are known to suit the model."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...common.errors import InputError
from ..catalogue import Catalogue
from .conditions import Conditions, compare, conditions_of, unrecorded
from .model import Model
from .training_set import fingerprint, properties

log = logging.getLogger(__name__)


def infer(
    model: Model,
    catalogues: Mapping[str, Catalogue],
    *,
    assume_same: bool = False,
    extrapolate: bool = False,
    device: str = "auto",
) -> dict[str, dict[str, Any]]:
    """Under each catalogue's name, its `parameters` and how it lies far `outside`, or None.

    `assume_same` vouches for settings that are not recorded. `extrapolate` makes a warning of the
    refusal of a catalogue far outside the training set. Nothing overrides a recorded difference.
    """
    sets, objections = [], []
    for name, catalogue in catalogues.items():
        require_conditions(model, conditions_of(catalogue.origin), name, assume_same=assume_same)
        sets.append(voids := properties(catalogue, name))
        objections.append(objection := model.domain.objection(voids))
        if objection:
            problem = f"{name} lies far outside the training set ({objection})."
            if not extrapolate:
                raise InputError(f"{problem}\nCheck its tracers and units, or pass --extrapolate.")
            log.warning("%s Its errors are not calibrated.", problem)
        if fingerprint(voids) in model.seen:
            log.warning("The model was trained on %s, so this is no test of it.", name)
    estimate = model.predict(sets, device=device)
    low, high = model.params.min(axis=0), model.params.max(axis=0)
    for row, column in np.argwhere((estimate.mean < low) | (estimate.mean > high)):
        log.warning(
            "%s: %s lies beyond the training range, %.4g to %.4g, and so may the truth.",
            *(list(catalogues)[row], model.param_names[column], low[column], high[column]),
        )
    return {
        name: {"parameters": row, "outside": objection}
        for name, row, objection in zip(catalogues, estimate.rows(), objections, strict=True)
    }


def require_conditions(model: Model, own: Conditions, name: str, *, assume_same: bool) -> None:
    found = compare(own, model.conditions)
    if found.different:
        raise InputError(
            f"{name} was not made as the training catalogues were: {'; '.join(found.different)}. "
            "Make it in the same way, or train on catalogues like it."
        )
    unknown = [each for each in unrecorded(own) if each not in found.unrecorded]
    if found.unrecorded and not assume_same:
        raise InputError(
            f"Only one of {name} and the model records its {', '.join(found.unrecorded)}. "
            "If you know that they are the same, pass --assume-same."
        )
    if unknown and not assume_same:
        log.warning("Neither %s nor the model records its %s.", name, ", ".join(unknown))
