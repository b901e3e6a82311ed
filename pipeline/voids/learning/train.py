"""From a training set to a calibrated model."""

import logging
from dataclasses import replace

from ...common.errors import DarkforestError
from ...common.progress import progress
from .calibration import calibrate
from .domain import Domain, summarize
from .extra import require_extra
from .model import Model, Network
from .settings import LearningSettings
from .split import lesson
from .training_set import TrainingSet

log = logging.getLogger(__name__)

#: With fewer simulations to calibrate on, the scale of the errors is uncertain by over 13%.
_FEW_VALIDATED = 30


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
    if not best.checkpoints:
        raise DarkforestError(
            f"Training diverged with a learning rate of {settings.learning_rate:g}. Lower it."
        )
    network = Network(settings, taught.input_scaling, best.checkpoints)
    outputs = network.outputs(taught.inputs[best.validated], len(training.param_names), device)
    truth = taught.targets[best.validated].astype(float)
    calibration = calibrate(truth, best.held_out, outputs)
    if len(truth) < _FEW_VALIDATED and not test_fold:
        log.warning(
            "The errors are calibrated on only %d simulations, so their size is uncertain by about "
            "%.0f%%. More members, or more simulations, give more.",
            *(len(truth), 100 / (2 * len(truth)) ** 0.5),
        )
    needed = (each for each in best.checkpoints if calibration.constrained[each.columns].any())
    return Model(
        training.param_names,
        replace(network, checkpoints=tuple(needed)),
        taught.target_scaling,
        training.params[taught.rows],
        calibration,
        Domain(summarize([training.catalogues[row] for row in taught.rows])),
        training.conditions,
        tuple(training.fingerprints[row] for row in taught.rows),
        training.key,
        best.epochs,
        best.loss,
    )
