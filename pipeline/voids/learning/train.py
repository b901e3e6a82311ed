"""From a training set to a calibrated model."""

import numpy as np

from ...common.errors import DarkforestError
from ...common.progress import progress
from .calibration import calibrate, combined
from .domain import Domain, summarize
from .extra import require_extra
from .model import Model, Network
from .settings import LearningSettings
from .split import lesson
from .training_set import TrainingSet


def train(
    training: TrainingSet, settings: LearningSettings, *, test_fold: int = 0, device: str = "auto"
) -> Model:
    """Train an ensemble with the hyperparameters in `settings`, such as `search.tuned` returns."""
    require_extra()
    settings = settings.resolved(len(training))
    taught = lesson(training, settings, test_fold)

    from .fitting import fit
    from .networks import chosen_device

    with progress("Training") as advance:

        def report(epoch: int, loss: float) -> None:
            advance(epoch, settings.epochs or 0, f"epoch {epoch}, validation loss {loss:.3f}")

        best = fit(taught, settings, chosen_device(device), report)
    if not best.weights:
        raise DarkforestError(
            f"Training diverged with a learning rate of {settings.learning_rate:g}. Lower it."
        )
    network = Network(settings, taught.input_scaling, best.weights)
    outputs = network.outputs(taught.inputs[best.validated], len(training.param_names), device)
    truth = taught.targets[best.validated].astype(float)
    params = training.params[taught.rows]
    return Model(
        training.param_names,
        network,
        taught.target_scaling,
        np.column_stack([params.min(axis=0), params.max(axis=0)]),
        calibrate(truth, best.held_out[:, 0], combined(outputs)[1]),
        Domain(summarize([training.catalogues[row] for row in taught.rows])),
        training.conditions,
        tuple(training.fingerprints[row] for row in taught.rows),
        training.key,
        best.epoch,
        best.loss,
    )
