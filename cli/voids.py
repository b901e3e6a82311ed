"""`voids`: the second probe. Its finder needs no PyTorch."""

import click


@click.group()
def voids() -> None:
    """Find cosmic voids, and infer cosmology from them."""
