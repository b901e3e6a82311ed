"""Void catalogues with the parameters of their simulations, and the file that holds them."""

import hashlib
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import ArrayLike

from ...common.arrays import Floats, Ints, Singles
from ...common.errors import InputError
from ...common.files import replacing
from ...common.hdf5 import read_record, reading, write_attributes, write_record
from ...common.provenance import digest, stamp
from ..catalogue import Catalogue
from .conditions import Conditions, compare, conditions_of

log = logging.getLogger(__name__)

#: The columns of `voids`, wherever that names an array.
PROPERTIES = ("radius", "ellipticity", "density_contrast")


@dataclass(frozen=True)
class TrainingSet:
    """Simulation `sim_id[i]` has `params[i]` and the next `n_voids[i]` rows of `voids`.

    `first_centres` are those of the first simulation's voids, kept for pictures.
    """

    param_names: tuple[str, ...]
    params: Floats
    sim_id: Ints
    n_voids: Ints
    voids: Singles
    first_centres: Floats
    conditions: Conditions

    def __len__(self) -> int:
        return len(self.sim_id)

    @cached_property
    def catalogues(self) -> list[Singles]:
        return np.split(self.voids, np.cumsum(self.n_voids)[:-1])

    @cached_property
    def fingerprints(self) -> tuple[str, ...]:
        return tuple(map(fingerprint, self.catalogues))

    @cached_property
    def key(self) -> str:
        """A hash of all that a network learns from."""
        return digest(self.param_names, self.params.tolist(), self.fingerprints, self.conditions)


def fingerprint(voids: Singles) -> str:
    """The same for the same voids in any order."""
    return hashlib.sha256(np.sort(voids, axis=0).tobytes()).hexdigest()[:16]


def properties(catalogue: Catalogue, name: str) -> Singles:
    """What the networks read of a catalogue."""
    voids = np.column_stack([getattr(catalogue, each) for each in PROPERTIES]).astype(np.float32)
    _require_possible(voids, name)
    return voids


def training_set(
    catalogues: Mapping[int, Catalogue],
    parameters: Mapping[int, ArrayLike],
    param_names: Sequence[str],
) -> TrainingSet:
    """Join catalogues to their parameters by simulation ID. Fixed parameters are left out."""
    ids = sorted(catalogues)
    if not ids:
        raise InputError("There are no void catalogues to learn from.")
    if orphans := [each for each in ids if each not in parameters]:
        raise InputError(f"Simulation {orphans[0]} has a catalogue, but no parameters. Add them.")
    conditions = conditions_of(catalogues[ids[0]].origin)
    if len({each.origin.n_tracers for each in catalogues.values()}) > 1:
        conditions.pop("n_tracers", None)
    for each in ids:
        found = compare(conditions_of(catalogues[each].origin), conditions)
        faults = found.different + [f"only one records its {what}" for what in found.unrecorded]
        if faults:
            raise InputError(
                f"The catalogue of simulation {each} was not made as that of {ids[0]}: "
                f"{'; '.join(faults)}. Learn from catalogues of one kind."
            )
    params = np.array([parameters[each] for each in ids], dtype=float)
    varied = (np.ptp(params, axis=0) != 0) | (len(ids) == 1)
    names = np.array(param_names)
    if not varied.all():
        log.info("The same in every simulation, and so left out: %s", ", ".join(names[~varied]))
    voids = [properties(catalogues[each], f"The catalogue of simulation {each}") for each in ids]
    return _checked(
        TrainingSet(
            tuple(names[varied].tolist()),
            params[:, varied],
            np.array(ids),
            np.array([len(each) for each in voids]),
            np.concatenate(voids),
            catalogues[ids[0]].centre,
            conditions,
        )
    )


def write_training_set(
    path: Path, training: TrainingSet, attributes: Mapping[str, Any] | None = None
) -> None:
    """Whole or not at all. `attributes`, such as a campaign's stamp, add to its own."""
    own = stamp(training.key, columns=PROPERTIES, units="radius and centres in comoving Mpc/h")
    with replacing(path) as temporary, h5py.File(temporary, "w") as file:
        write_attributes(file, {**own, **(attributes or {})})
        write_record(file, "training_set", training)


def read_training_set(path: Path) -> TrainingSet:
    with reading(path, "a training set of voids", page="voids") as file:
        return _checked(read_record(file["training_set"], TrainingSet))


def _checked(training: TrainingSet) -> TrainingSet:
    shapes = (training.params.shape, training.n_voids.shape, training.voids.shape)
    count = len(training)
    if shapes != ((count, len(training.param_names)), (count,), (training.n_voids.sum(), 3)):
        raise ValueError("the lengths of its arrays do not match")
    if not training.param_names or not np.isfinite(training.params).all():
        raise InputError("The parameters must be finite, and one at least must vary. Check them.")
    first: dict[str, int] = {}
    for row, (sim_id, voids) in enumerate(zip(training.sim_id, training.catalogues, strict=True)):
        _require_possible(voids, f"The catalogue of simulation {sim_id}")
        if (twin := first.setdefault(training.fingerprints[row], row)) != row:
            raise InputError(
                f"Simulations {training.sim_id[twin]} and {sim_id} have the very same voids, so "
                "one catalogue is a copy of the other. Replace or remove it."
            )
    return training


def _require_possible(voids: Singles, name: str) -> None:
    if not len(voids):
        raise InputError(f"{name} holds no voids. Use a larger box or more tracers.")
    radius, ellipticity, contrast = voids.T
    possible = np.column_stack([radius > 0, (ellipticity >= 0) & (ellipticity <= 1), contrast >= 1])
    for row, column in np.argwhere(~(possible & np.isfinite(voids)))[:1]:
        raise InputError(
            f"{name} has a void (number {row + 1}) with {PROPERTIES[column]} "
            f"{voids[row, column]:g}. Radii are positive, ellipticities lie between 0 and 1 and "
            "contrasts are 1 or more: check the columns."
        )
