"""Threads over ranges of work. Results come back in order, whatever the number of threads."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self, TypeVar

from threadpoolctl import threadpool_limits

Result = TypeVar("Result")


class Workers(ThreadPoolExecutor):
    """A pool whose threads start no BLAS threads of their own, and stop soon after an error."""

    def __init__(self, threads: int) -> None:
        super().__init__(threads)
        self.threads = threads

    def __enter__(self) -> Self:
        self._blas = threadpool_limits(1, user_api="blas")
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown(cancel_futures=True)
        self._blas.restore_original_limits()

    def over(
        self, kernel: Callable[..., Result], count: int, chunk: int, *arguments: Any
    ) -> Iterator[Result]:
        """`kernel(first, last, *arguments)` for each `chunk` of `count` items."""
        pending: deque[Future[Result]] = deque()
        for first in range(0, count, chunk):
            last = min(first + chunk, count)
            if self.threads == 1 or count <= chunk:
                yield kernel(first, last, *arguments)
                continue
            pending.append(self.submit(kernel, first, last, *arguments))
            if len(pending) > 4 * self.threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    def run(self, kernel: Callable[..., None], count: int, chunk: int, *arguments: Any) -> None:
        """`over`, for a kernel that writes its own part of an array."""
        deque(self.over(kernel, count, chunk, *arguments), maxlen=0)
