"""A trained ensemble, its predictions, and its file: plain arrays in HDF5, with nothing pickled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ...common.arrays import Bools, Floats, Ints, Singles
from ...common.errors import InputError
from ...common.files import replacing
from ...common.hdf5 import read_record, reading, write_attributes, write_record
from ...common.provenance import digest, stamp
from .calibration import Calibration
from .conditions import Conditions
from .domain import Domain
from .extra import require_extra
from .features import Scaling, encoded
from .settings import ALGORITHM_VERSION, LearningSettings


@dataclass(frozen=True)
class Estimate:
    """Marginal posteriors, [catalogue, parameter]. `sigma` allows for `epistemic`.

    Where `constrained` is false, the mean and `sigma` are those of the training set: the prior.
    """

    param_names: tuple[str, ...]
    mean: Floats
    sigma: Floats
    epistemic: Floats
    constrained: Bools

    def rows(self) -> list[dict[str, dict[str, Any]]]:
        """For each catalogue and parameter, the four as plain values."""
        keys = ("mean", "sigma", "epistemic", "constrained")
        return [
            {
                name: {key: getattr(self, key)[row, column].item() for key in keys}
                for column, name in enumerate(self.param_names)
            }
            for row in range(len(self.mean))
        ]


@dataclass(frozen=True)
class Checkpoint:
    """The ensemble's weights at the epoch that was best for the parameters in `columns`."""

    epoch: int
    columns: Ints
    weights: dict[str, Singles]


@dataclass(frozen=True)
class Network:
    """An ensemble as arrays. Its settings are resolved, with the winners of any search."""

    settings: LearningSettings
    scaling: Scaling
    checkpoints: tuple[Checkpoint, ...]

    def outputs(self, inputs: Singles, parameters: int, device: str) -> Floats:
        """[member, catalogue, 2, parameter], standardized; zero where no checkpoint serves."""
        require_extra()
        import torch

        from .networks import DeepSet, build, chosen_device, moments

        where = chosen_device(device)
        ensemble = build(self.settings, inputs.shape[-1], parameters, seed=0).to(where)
        shared = torch.from_numpy(inputs).to(where).expand(self.settings.members, *inputs.shape)
        outputs = np.zeros((self.settings.members, len(inputs), 2, parameters))
        for checkpoint in self.checkpoints:
            state = {name: torch.from_numpy(each) for name, each in checkpoint.weights.items()}
            if isinstance(ensemble, DeepSet):
                ensemble.reference = state["reference"].to(where)
            ensemble.load_state_dict(state)
            columns = checkpoint.columns
            outputs[..., columns] = moments(ensemble, shared).cpu().numpy()[..., columns]
        return outputs


@dataclass(frozen=True)
class Model:
    """`seen` are the fingerprints of the catalogues that it was trained or validated on.

    `params` are their parameters, and `prior` the mean and scatter of those.
    """

    param_names: tuple[str, ...]
    network: Network
    prior: Scaling
    params: Floats
    calibration: Calibration
    domain: Domain
    conditions: Conditions
    seen: tuple[str, ...]
    training_key: str
    best_epochs: Ints
    validation_loss: float

    @property
    def settings(self) -> LearningSettings:
        return self.network.settings

    def summary(self) -> dict[str, Any]:
        found = self.calibration
        return {
            "settings": self.settings.model_dump(mode="json"),
            "simulations": len(self.seen),
            "validation_loss": self.validation_loss,
            "parameters": {
                name: {
                    "constrained": bool(found.constrained[i]),
                    "best_epoch": int(self.best_epochs[i]),
                    "validation_r2": float(found.r2[i]),
                    "error_factor": float(found.factor[i]),
                }
                for i, name in enumerate(self.param_names)
            },
        }

    def predict(self, catalogues: Sequence[Singles], *, device: str = "auto") -> Estimate:
        """With no check that the catalogues suit the model; `inference.infer` makes those."""
        inputs = encoded(catalogues, self.network.scaling, self.settings)
        outputs = self.network.outputs(inputs, len(self.param_names), device)
        mean, spread = outputs[:, :, 0].mean(axis=0), outputs[:, :, 0].std(axis=0)
        known, scale = self.calibration.constrained, self.prior.scale
        return Estimate(
            self.param_names,
            self.prior.mean + scale * np.where(known, mean, 0),
            scale * np.where(known, self.calibration.sigma(outputs), 1),
            scale * np.where(known, spread, 0),
            np.broadcast_to(known, mean.shape),
        )


def write_model(path: Path, model: Model, attributes: Mapping[str, Any] | None = None) -> None:
    """Whole or not at all. `attributes`, such as a campaign's stamp, add to its own."""
    key = digest(model.training_key, model.settings.model_dump(), ALGORITHM_VERSION)
    own = stamp(key, networks_version=ALGORITHM_VERSION)
    with replacing(path) as temporary, h5py.File(temporary, "w") as file:
        write_attributes(file, {**own, **(attributes or {})})
        write_record(file, "void_model", model)


def read_model(path: Path) -> Model:
    with reading(path, "a model of voids", page="voids") as file:
        group = file["void_model"]
        if file.attrs["networks_version"] != ALGORITHM_VERSION:
            raise InputError(f"{path} holds networks of another release. Train it again.")
        return read_record(group, Model)
