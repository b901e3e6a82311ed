"""What a running simulation is given, and how it is stopped and watched."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Control:
    """`memory_mb` is per node. Once `should_stop` is true, the run checkpoints and returns."""

    nodes: int = 1
    ranks: int = 1
    threads: int = 1
    memory_mb: int | None = None
    seconds_left: Callable[[], float | None] = lambda: None
    should_stop: Callable[[], bool] = lambda: False
    progress: Callable[[float], None] = lambda z: None
