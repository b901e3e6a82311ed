"""Gradient descent on the loss of moment networks."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from ...common.arrays import Floats, Ints, Singles
from .model import Checkpoint
from .networks import DeepSet, Ensemble, build, moments
from .settings import LearningSettings
from .split import Lesson

#: How often, at most, the validation loss is taken in one training.
CHECKS = 50
_WARM_UP = 0.05


@dataclass(frozen=True)
class Fit:
    """The ensemble at each parameter's best epoch. There is no checkpoint if it diverged.

    `held_out[i]` is the posterior mean for row `validated[i]` of the lesson, by the member that
    never trained on it.
    """

    checkpoints: tuple[Checkpoint, ...]
    loss: float
    epochs: Ints
    validated: Ints
    held_out: Floats


def moment_loss(output: Tensor, truth: Tensor) -> Tensor:
    """Equation 11 of Wang et al. (2023), with means over the batch, for each parameter.

    Its minimum is at the posterior's mean and variance (Jeffrey & Wandelt 2020). The second term
    moves only the variance, since it would pull the mean of a skewed posterior aside.
    """
    mean, sigma = output.unbind(dim=-2)
    error = (truth - mean).square()
    terms = torch.stack([error, (error.detach() - sigma.square()).square()])
    return (terms.mean(dim=-2) + 1e-12).log().sum(dim=0)


def fit(
    lesson: Lesson,
    settings: LearningSettings,
    device: torch.device,
    watch: Callable[[int, float], None] = lambda epoch, loss: None,
) -> Fit:
    """Train on resolved settings. `watch` is told the least validation loss so far, and may raise.

    Each parameter has its own best epoch, since those that voids do not constrain are overfitted
    before the others are learned. The members share it: a choice for each, on a handful of
    simulations, would flatter the errors that the calibration rests on.
    """
    inputs = torch.from_numpy(lesson.inputs).to(device)
    targets = torch.from_numpy(lesson.targets).to(device)
    network = build(settings, inputs.shape[-1], targets.shape[-1], settings.seed).to(device)
    if isinstance(network, DeepSet):
        network.standardize(inputs)
    own = [np.flatnonzero(lesson.part == member) for member in range(settings.members)]
    longest = max(map(len, own))
    validation = inputs[torch.from_numpy(np.array([np.resize(rows, longest) for rows in own]))]
    validated = np.concatenate(own)
    truth = torch.from_numpy(lesson.targets[validated])
    least, best = np.full(truth.shape[1], np.inf), np.zeros(truth.shape[1], dtype=int)
    means = np.zeros(truth.shape)
    saved: dict[int, dict[str, Singles]] = {}
    epochs = settings.epochs or 0
    for epoch in descend(network, inputs, targets, lesson.part, settings):
        if (epochs - epoch) % math.ceil(epochs / CHECKS):
            continue
        output = moments(network, validation).cpu()
        held_out = torch.cat([each[: len(rows)] for each, rows in zip(output, own, strict=True)])
        loss = moment_loss(held_out, truth).numpy()
        if not np.isfinite(loss).all():
            break
        if (better := loss < least).any():
            least[better], best[better] = loss[better], epoch
            means[:, better] = held_out.numpy()[:, 0, better]
            state = {name: each.cpu().numpy().copy() for name, each in network.state_dict().items()}
            saved = {when: each for when, each in saved.items() if when in best} | {epoch: state}
        watch(epoch, float(least.sum()))
    checkpoints = (Checkpoint(when, np.flatnonzero(best == when), saved[when]) for when in saved)
    return Fit(tuple(checkpoints), float(least.sum()), best, validated, means)


def descend(
    network: Ensemble, inputs: Tensor, targets: Tensor, part: Ints, settings: LearningSettings
) -> Iterator[int]:
    """AdamW with a warm-up and a cosine decay. Yields the number of each finished epoch."""
    rng = np.random.default_rng(settings.seed)
    noise = torch.Generator(inputs.device).manual_seed(settings.seed)
    taught = [np.flatnonzero(part != member) for member in range(settings.members)]
    size = min(map(len, taught))
    batches = max(1, size // (settings.batch_size or size))
    epochs, peak = settings.epochs or 0, settings.learning_rate or 0
    rate = torch.zeros((), device=inputs.device)
    optimizer = torch.optim.AdamW(
        network.parameters(), lr=rate, weight_decay=settings.weight_decay or 0, fused=True
    )
    for epoch in range(epochs):
        shuffled = np.array([rng.permutation(own)[: size - size % batches] for own in taught])
        order = torch.from_numpy(shuffled).to(inputs.device).view(len(taught), batches, -1)
        for batch, rows in enumerate(order.unbind(dim=1)):
            done = (epoch + (batch + 0.5) / batches) / epochs
            rate.fill_(peak * min(done / _WARM_UP, math.cos(math.pi / 2 * done) ** 2))
            optimizer.zero_grad()
            torch.autograd.backward(moment_loss(network(inputs[rows], noise), targets[rows]).sum())
            optimizer.step()
        yield epoch + 1
