"""How far a long loop has got: a bar on a terminal, and an occasional line in a log."""

import logging
import math
import os
import sys
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger(__name__)

Item = TypeVar("Item")

#: Lines are a tenth of the time so far apart, within these limits.
_LEAST_PAUSE_S, _MOST_PAUSE_S = 5.0, 600.0
_REDRAW_S = 0.1
_on_terminal = ContextVar("on_terminal", default=False)


class Advance(Protocol):
    def __call__(self, done: float, total: float, note: str = "") -> None:
        """`total` may change from call to call. A `note` replaces "done of total"."""


def log_to_stderr() -> None:
    """Send darkforest's log to stderr: with bars on a terminal, and with full dates elsewhere."""
    _on_terminal.set(terminal := sys.stderr.isatty() and os.environ.get("TERM") != "dumb")
    handler = _Lines()
    stamp = "%H:%M:%S" if terminal else "%Y-%m-%d %H:%M:%S"
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", stamp))
    logger = logging.getLogger("darkforest")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)


@contextmanager
def progress(title: str) -> Iterator[Advance]:
    """Yield the function to call as the work goes on."""
    with (_bar if _on_terminal.get() else _logged)(title) as show:
        yield lambda done, total, note="": show(done, total, note or f"{done:.0f} of {total:.0f}")


def tracked(items: Collection[Item], title: str) -> Iterator[Item]:
    """The items in turn, with their progress."""
    with progress(title) as advance:
        for done, item in enumerate(items):
            advance(done, len(items))
            yield item
        advance(len(items), len(items))


@contextmanager
def _logged(title: str) -> Iterator[Callable[[float, float, str], None]]:
    """Work that ends within the first pause says nothing."""
    started = spoke = time.monotonic()
    said = ""

    def show(done: float, total: float, note: str) -> None:
        nonlocal spoke, said
        now = time.monotonic()
        pause_s = min(max((now - started) / 10, _LEAST_PAUSE_S), _MOST_PAUSE_S)
        if note != said and (now - spoke >= pause_s or (said and done >= total)):
            log.info("%s: %s", title, note)
            spoke, said = now, note

    yield show


@contextmanager
def _bar(title: str) -> Iterator[Callable[[float, float, str], None]]:
    bars, drawn = _bars(), -math.inf
    task = bars.add_task(title, total=None, note="")

    def show(done: float, total: float, note: str) -> None:
        nonlocal drawn
        if due := time.monotonic() - drawn > _REDRAW_S or done >= total:
            drawn = time.monotonic()
        bars.update(task, completed=done, total=total, note=note, refresh=due)

    try:
        bars.start()
        yield show
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()


@cache
def _bars() -> "Progress":
    """Drawn by the caller, since a thread of its own would make forking unsafe."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        TimeElapsedColumn(),
        console=Console(stderr=True, soft_wrap=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
    )


class _Lines(logging.StreamHandler):  # type: ignore[type-arg]
    """Follows sys.stderr, which rich replaces so as to print above its bars."""

    def emit(self, record: logging.LogRecord) -> None:
        self.stream = sys.stderr
        super().emit(record)
