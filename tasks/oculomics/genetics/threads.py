"""Spreading work over the cores that the process was given."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import numba
from threadpoolctl import threadpool_limits

Item = TypeVar("Item")
Result = TypeVar("Result")


def count() -> int:
    """`NUMBA_NUM_THREADS`, or else the cores that this process may run on."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on threads. It runs only a little ahead of its reader, so memory stays bounded."""
    pending: deque[Future[Result]] = deque()
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(count()) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > count():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
