import numpy as np
import pytest
import torch
from torch.nn.functional import leaky_relu

from darkforest.pipeline.voids.learning.features import (
    condensed,
    encoded,
    histograms,
    input_scaling,
)
from darkforest.pipeline.voids.learning.fitting import moment_loss
from darkforest.pipeline.voids.learning.networks import build
from darkforest.pipeline.voids.learning.settings import LearningSettings

from .suites import suite

EXACT = LearningSettings(members=2, width=8, cell_size=0).resolved(20)


def nodes_of(catalogues, settings):
    nodes = encoded(catalogues, input_scaling(catalogues, "deep_sets"), settings)
    return torch.from_numpy(nodes).expand(settings.members, *nodes.shape)


def by_definition(network, member, voids):
    for layer in (network.first, network.second, network.third):
        voids = voids @ layer.weight[member] + layer.bias[member]
        voids = voids if layer is network.third else leaky_relu(voids, 0.2)
    return torch.cat([voids.sum(0), voids.mean(0), voids.amax(0), voids.amin(0)])


def test_pooling_and_its_gradient_are_those_of_the_definition():
    catalogues = suite(5, 0, voids=(1, 50)).catalogues
    nodes, network = nodes_of(catalogues, EXACT).double(), build(EXACT, 4, 3, seed=1).double()
    ours = network.pooled(nodes)
    plain = [
        by_definition(network, member, nodes[member, row, : len(each), :3])
        for member in range(2)
        for row, each in enumerate(catalogues)
    ]
    plain = torch.stack(plain).view_as(ours)
    torch.testing.assert_close(ours, plain)
    weights = list(network.parameters())[:6]
    torch.testing.assert_close(
        *(torch.autograd.grad(y.sin().sum(), weights) for y in (ours, plain))
    )


def test_condensing_a_large_catalogue_hardly_changes_what_it_pools_to():
    catalogues = suite(12, 0, voids=(11_000, 11_000)).catalogues
    network = build(EXACT, 4, 3, seed=1)
    coarse = nodes_of(catalogues, EXACT.model_copy(update={"cell_size": 0.5}))
    assert coarse.shape[2] < 1500
    assert (coarse[..., 3].sum(dim=-1) == 11_000).all()
    exact, near = (
        network.pooled(each).view(2, 12, 4, 8) for each in (nodes_of(catalogues, EXACT), coarse)
    )
    error = (near - exact).std(dim=1) / exact.std(dim=1)
    assert error[:, :2].mean() < 0.01
    assert error[:, 2:].mean() < 0.15


def test_cells_keep_the_centroid_and_the_count():
    points = np.array([[0.1, 0.1, 0.1], [-0.1, 0.1, 0.1], [0.3, 0.2, 0.4]])
    np.testing.assert_allclose(condensed(points, 0.5), [[-0.1, 0.1, 0.1, 1], [0.2, 0.15, 0.25, 2]])


def test_histograms_are_the_papers_with_an_open_last_bin():
    voids = np.array([[9, 0.0, 1.0], [9, 0.06, 1.12], [9, 0.52, 2.95], [9, 1.0, 80]], np.float32)
    both = histograms(voids, "histograms")
    assert len(both) == 36
    assert {int(i): both[i] for i in np.flatnonzero(both)} == {
        **dict.fromkeys([0, 1, 9, 17, 18, 19], 0.25),
        35: 0.5,
    }
    np.testing.assert_array_equal(histograms(voids, "ellipticity"), both[:18])
    np.testing.assert_array_equal(histograms(voids, "contrast"), both[18:])


def test_one_void_in_a_bin_that_was_always_empty_counts_for_one_deviation():
    catalogues = suite(20, 0).catalogues
    odd = catalogues[0].copy()
    odd[0, 1] = 0.01
    settings = LearningSettings(network="ellipticity")
    assert encoded([odd], input_scaling(catalogues, "ellipticity"), settings)[0, 0] == 1


def test_the_loss_is_stationary_at_the_moments_of_a_skewed_posterior():
    truth = torch.tensor([[0.0, 10], [0, 20], [0, 20], [4, 90]], dtype=torch.double)
    best = torch.stack([truth.mean(0), truth.std(0, correction=0)]).requires_grad_()
    loss = moment_loss(best.expand(4, 2, 2), truth).sum()
    errors = (truth - truth.mean(0)).numpy() ** 2
    assert loss.item() == pytest.approx(np.log(errors.mean(0) * errors.var(0)).sum())
    assert torch.autograd.grad(loss, best)[0].abs().max() < 1e-12
