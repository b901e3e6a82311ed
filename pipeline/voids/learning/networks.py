"""The two architectures. Each holds a whole ensemble, along the first axis of every tensor.

The members share no weight. Stacking them makes one matrix product of nine small ones.
"""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import leaky_relu_, softplus

from ...common.cores import available_cores
from ...common.errors import InputError
from .settings import LearningSettings

SLOPE = 0.2
#: Maxima and minima rest on single voids, so they start with less weight than sums and means.
_GAIN_OF_EXTREMES = 0.3
#: The most numbers in one layer's activations when nothing is being learned.
_CHUNK = 2**22


class Dense(nn.Module):
    """A linear layer for each member, on [member, ..., input]."""

    def __init__(self, members: int, inputs: int, outputs: int, generator: torch.Generator) -> None:
        super().__init__()

        def drawn(rows: int) -> nn.Parameter:
            uniform = torch.rand(members, rows, outputs, generator=generator)
            return nn.Parameter((2 * uniform - 1) / inputs**0.5)

        self.weight, self.bias = drawn(inputs), drawn(1)

    def forward(self, values: Tensor) -> Tensor:
        product = torch.baddbmm(self.bias, values.flatten(1, -2), self.weight)
        return product.view(*values.shape[:-1], -1)


class Perceptron(nn.Module):
    """Fully connected layers that end in the posterior's mean and standard deviation."""

    def __init__(
        self, members: int, sizes: list[int], dropout: float, generator: torch.Generator
    ) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Dense(members, *pair, generator) for pair in pairwise(sizes))
        self.dropout = dropout

    def forward(self, values: Tensor, noise: torch.Generator | None = None) -> Tensor:
        """[member, catalogue, 2, parameter]. Neurons drop out only when given `noise`."""
        *hidden, last = self.layers
        for layer in hidden:
            values = leaky_relu_(layer(values), SLOPE)
            if noise is not None and self.dropout:
                draws = torch.rand(values.shape, generator=noise, device=values.device)
                values = values * (draws >= self.dropout) / (1 - self.dropout)
        mean, width = last(values).chunk(2, dim=-1)
        return torch.stack([mean, softplus(width + 0.5)], dim=2)


class DeepSet(nn.Module):
    """f(sum, mean, max and min of g(void)), with three layers in g and four in f.

    Catalogues differ by a few percent of what they pool to. So f is given the difference from one
    reference catalogue, in units of its scatter at the start. That is the same family of
    functions, but it learns in tens of epochs.
    """

    reference: Tensor
    offset: Tensor
    gain: Tensor

    def __init__(self, members: int, width: int, outputs: int, generator: torch.Generator) -> None:
        super().__init__()
        self.first = Dense(members, 3, width, generator)
        self.second = Dense(members, width, width, generator)
        self.third = Dense(members, width, width, generator)
        self.head = Perceptron(members, [4 * width, width, width, width, outputs], 0, generator)
        self.register_buffer("reference", torch.empty(0))
        self.register_buffer("offset", torch.zeros(members, 1, 4 * width))
        self.register_buffer("gain", torch.ones(members, 1, 4 * width))

    def forward(self, nodes: Tensor, noise: torch.Generator | None = None) -> Tensor:
        moments: Tensor = self.head((self._contrast(nodes) - self.offset) * self.gain)
        return moments

    def pooled(self, nodes: Tensor) -> Tensor:
        """[member, catalogue, 4 width], from [member, catalogue, node, 4]."""
        counts = nodes[..., 3]
        total = counts.sum(dim=-1, keepdim=True)
        hidden = leaky_relu_(self.second(leaky_relu_(self.first(nodes[..., :3]), SLOPE)), SLOPE)
        # The last layer is linear, so it can follow the mean.
        mean = self.third(((counts / total).unsqueeze(2) @ hidden).squeeze(2))
        # An extreme depends on one node, so only that node's gradient is needed.
        weights = self.third.weight.mT.unsqueeze(1)
        with torch.no_grad():
            chosen = _places_of_extremes(weights @ hidden.mT)
        rows = hidden.gather(2, chosen.unsqueeze(-1).expand(-1, -1, -1, hidden.shape[-1]))
        extremes = (rows * weights.repeat(1, 1, 2, 1)).sum(dim=-1) + self.third.bias.repeat(1, 1, 2)
        return torch.cat([mean * total, mean, extremes], dim=-1)

    @torch.no_grad()
    def standardize(self, nodes: Tensor) -> None:
        """Take the reference and the scatter from the training set, [catalogue, node, 4]."""
        typical = nodes[nodes[..., 3].sum(dim=-1).argsort(stable=True)[len(nodes) // 2]]
        self.reference = typical[typical[:, 3] > 0]
        members, _, width = self.third.bias.shape
        parts = _parts(self, nodes.expand(members, *nodes.shape))
        contrast = torch.cat([self._contrast(part) for part in parts], dim=1)
        scatter = contrast.std(dim=1, keepdim=True).view(members, 1, 4, width)
        scatter = scatter.maximum(0.1 * scatter.mean(dim=-1, keepdim=True)).clamp(min=1e-6)
        self.offset, self.gain = contrast.mean(dim=1, keepdim=True), 1 / scatter.flatten(2)
        self.gain[..., 2 * width :] *= _GAIN_OF_EXTREMES

    def _contrast(self, nodes: Tensor) -> Tensor:
        return self.pooled(nodes) - self.pooled(self.reference.expand(len(nodes), 1, -1, -1))


Ensemble = Perceptron | DeepSet


def build(settings: LearningSettings, inputs: int, parameters: int, seed: int) -> Ensemble:
    """An untrained ensemble on the CPU, for resolved settings."""
    generator = torch.Generator().manual_seed(seed)
    members, width = settings.members, settings.width or 0
    if settings.network == "deep_sets":
        return DeepSet(members, width, 2 * parameters, generator)
    sizes = [inputs, *[width] * (settings.layers or 0), 2 * parameters]
    return Perceptron(members, sizes, settings.dropout or 0, generator)


@torch.no_grad()
def moments(network: Ensemble, inputs: Tensor) -> Tensor:
    """The network's output for [member, catalogue, ...], a few catalogues at a time."""
    return torch.cat([network(part) for part in _parts(network, inputs)], dim=1)


def chosen_device(name: str) -> torch.device:
    """For `auto`, a GPU if there is one."""
    torch.set_num_threads(min(torch.get_num_threads(), available_cores()))
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("--device cuda: PyTorch finds no GPU here. Leave the option out.")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def _places_of_extremes(values: Tensor) -> Tensor:
    """Along the last axis: of each maximum, then of each minimum. NumPy's search is vectorized."""
    if values.is_cuda:
        return torch.cat([values.argmax(-1), values.argmin(-1)], -1)
    array = values.numpy()
    return torch.from_numpy(np.concatenate([array.argmax(-1), array.argmin(-1)], -1))


def _parts(network: Ensemble, inputs: Tensor) -> tuple[Tensor, ...]:
    members, _, width = next(network.parameters()).shape
    each = members * width * max(inputs.shape[2], 2 * width)
    return torch.split(inputs, max(1, _CHUNK // each), dim=1)
