"""Deep sets beside a plain padded PyTorch version of the same width: time per epoch, and accuracy.

    python benchmarks/deep_sets.py [--device cuda] [--width 64] [--epochs 30] [--json]

The catalogues are made up, with about 11,000 voids each and roughly the distributions of GIGANTES.
Three parameters move those by about ten times their sampling noise. Every version trains one
network on batches of 6, with the same loss, optimizer and schedule, and is scored on catalogues
that it never saw. On a CPU the time is that of one thread. `--epochs 2` suffices for the times.
"""

import json
import math
import time
from itertools import pairwise

import click
import numpy as np
import torch
from torch import nn

from darkforest.pipeline.voids.learning.calibration import r_squared
from darkforest.pipeline.voids.learning.features import encoded, input_scaling
from darkforest.pipeline.voids.learning.fitting import descend, moment_loss
from darkforest.pipeline.voids.learning.networks import SLOPE, build, moments
from darkforest.pipeline.voids.learning.settings import LearningSettings

VOIDS, PARAMETERS, BATCH = 11_000, 3, 6


def mock(count, rng):
    params = rng.uniform(-1, 1, (count, PARAMETERS))
    catalogues = []
    for a, b, c in params:
        n = rng.poisson(VOIDS * np.exp(0.1 * a + 0.03 * rng.normal()))
        size = rng.normal(size=n)
        radius = 20 * np.exp((0.4 + 0.015 * c) * size)
        ellipticity = rng.gamma(6, 0.025 * np.exp(-0.15 * size + 0.03 * a)).clip(0, 1)
        contrast = np.exp(rng.exponential(0.2 * np.exp(0.45 * size + 0.08 * b)))
        catalogues.append(np.column_stack([radius, ellipticity, contrast]).astype(np.float32))
    return catalogues, (params * 3**0.5).astype(np.float32)


def layers(*sizes):
    parts = []
    for inputs, outputs in pairwise(sizes):
        parts += [nn.Linear(inputs, outputs), nn.LeakyReLU(SLOPE)]
    return nn.Sequential(*parts[:-1])


class Padded(nn.Module):
    """Without the batch normalization, which costs next to nothing, it learns far more slowly."""

    def __init__(self, width):
        super().__init__()
        self.g = layers(3, width, width, width)
        self.norm = nn.BatchNorm1d(4 * width, eps=1e-9)
        self.f = layers(4 * width, width, width, width, 2 * PARAMETERS)

    def forward(self, sets):
        voids = nn.utils.rnn.pad_sequence(sets, batch_first=True)
        count = torch.tensor([len(each) for each in sets], device=voids.device)[:, None]
        padding = (torch.arange(voids.shape[1], device=voids.device) >= count)[..., None]
        values = self.g(voids)
        total = values.masked_fill(padding, 0).sum(dim=1)
        largest = values.masked_fill(padding, -math.inf).max(dim=1).values
        least = values.masked_fill(padding, math.inf).min(dim=1).values
        pooled = torch.cat([total, total / count, largest, least], dim=1)
        mean, width = self.f(self.norm(pooled)).chunk(2, dim=1)
        return torch.stack([mean, nn.functional.softplus(width + 0.5)], dim=1)


def plain(catalogues, targets, taught, settings, device):
    """The epochs, and a function that predicts the rest of the catalogues."""
    scaling = input_scaling(catalogues[:taught], "deep_sets")
    whole = encoded(catalogues, scaling, settings.model_copy(update={"cell_size": 0}))
    sets = [torch.from_numpy(each[each[:, 3] > 0, :3]).to(device) for each in whole]
    torch.manual_seed(settings.seed)
    network = Padded(settings.width).to(device)
    rate, steps = settings.learning_rate, settings.epochs * (taught // BATCH)
    optimizer = torch.optim.AdamW(network.parameters(), rate, weight_decay=settings.weight_decay)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda i: min((i + 0.5) / steps / 0.05, math.cos(math.pi / 2 * i / steps) ** 2)
    )

    def epochs():
        for epoch in range(settings.epochs):
            for rows in torch.randperm(taught)[: taught // BATCH * BATCH].view(-1, BATCH).tolist():
                optimizer.zero_grad()
                moment_loss(network([sets[row] for row in rows]), targets[rows]).sum().backward()
                optimizer.step()
                schedule.step()
            yield epoch

    return epochs(), lambda: torch.cat([network.eval()([each]) for each in sets[taught:]])


def ours(catalogues, targets, taught, settings, device):
    scaling = input_scaling(catalogues[:taught], "deep_sets")
    inputs = torch.from_numpy(encoded(catalogues, scaling, settings)).to(device)
    network = build(settings, 4, PARAMETERS, settings.seed).to(device)
    network.standardize(inputs[:taught])
    epochs = descend(network, inputs, targets, np.full(taught, -1), settings)
    return epochs, lambda: moments(network, inputs[None, taught:])[0]


def measured(version, catalogues, params, taught, settings, device):
    def now():
        if device == "cpu":
            return time.process_time()
        torch.cuda.synchronize()
        return time.perf_counter()

    start = now()
    targets = torch.from_numpy(params).to(device)
    epochs, predict = version(catalogues, targets, taught, settings, device)
    marks = [now(), *(now() for _ in epochs)]
    with torch.no_grad():
        mean = predict()[:, 0].cpu().numpy()
    return {
        "setup_s": marks[0] - start,
        "epoch_s": float(np.median(np.diff(marks)[1:])),
        "r2": r_squared(params[taught:], mean).tolist(),
    }


@click.command(help=__doc__)
@click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu")
@click.option("--width", default=64)
@click.option("--epochs", type=click.IntRange(2), default=30)
@click.option("--catalogues", "taught", default=120, help="Trained on; 200 more are held out.")
@click.option("--learning-rate", default=3e-3)
@click.option("--json", "as_json", is_flag=True)
def main(device, taught, as_json, **options):
    torch.set_num_threads(1)
    catalogues, params = mock(taught + 200, np.random.default_rng(0))
    settings = LearningSettings(members=1, batch_size=BATCH, **options).resolved(taught)
    versions = {
        "padded": (plain, settings),
        "every_void": (ours, settings.model_copy(update={"cell_size": 0})),
        "default": (ours, settings),
    }
    found = {
        name: measured(version, catalogues, params, taught, own, device)
        for name, (version, own) in versions.items()
    }
    for each in found.values():
        each["gain"] = found["padded"]["epoch_s"] / each["epoch_s"]
    if as_json:
        click.echo(json.dumps({"device": device, "catalogues": taught, **options, **found}))
        return
    click.echo("| Version | Set-up | Epoch | Gain (target 3x) | Held-out R^2 |")
    click.echo("|---|---|---|---|---|")
    for name, each in found.items():
        cells = "{setup_s:.1f} s | {epoch_s:.3g} s | {gain:.1f}x".format(**each)
        click.echo(f"| {name} | {cells} | {', '.join(f'{r2:.3f}' for r2 in each['r2'])} |")


if __name__ == "__main__":
    main()
