"""Spreading work over the cores that the process was given."""

from collections.abc import Callable, Iterable, Iterator

import numba
from threadpoolctl import threadpool_limits

from oculomics.ahead import Item, Result, map_ahead


def count() -> int:
    """`NUMBA_NUM_THREADS`, or else the cores that this process may run on."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on threads. It runs only a little ahead of its reader, so memory stays bounded."""
    with threadpool_limits(1, "blas"):
        yield from map_ahead(work, items, count())
