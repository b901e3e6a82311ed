"""`voids`: the second probe. Its finder needs no PyTorch."""

import click

from .voids_find import find
from .voids_learning import evaluate, gather, infer, train


@click.group(commands=(find, gather, train, infer, evaluate))
def voids() -> None:
    """Find cosmic voids, and infer cosmology from them."""
