"""Single variants' correlations with their neighbours, computed when they are first asked for."""

from collections import OrderedDict
from collections.abc import Iterable

import numpy as np

from oculomics import threads
from oculomics.genetics.genotypes import DENSE_CELLS, Genotypes
from oculomics.genetics.ld import standardised
from oculomics.genetics.null_models import orthonormal_basis

CACHE_BYTES = 2**28
LEAD_CELLS = 2**25
"""Genotypes held of the variants whose columns one pass computes."""
TASK_VARIANTS = 4096


class LdColumns:
    """Variant j's column covers `first[j]:stop[j]`. Variants must be in order of position."""

    def __init__(self, reference: Genotypes, window_bp: int, covariates: np.ndarray | None) -> None:
        position = reference.variants["position"].to_numpy()
        self.first = np.searchsorted(position, position - window_bp)
        self.stop = np.searchsorted(position, position + window_bp, side="right")
        covariates = np.empty((reference.n_people, 0)) if covariates is None else covariates
        self._reference, self._basis = reference, orthonormal_basis(covariates).astype(np.float32)
        self._cache: OrderedDict[int, np.ndarray] = OrderedDict()
        self._bytes = 0

    def of(self, variants: Iterable[int]) -> dict[int, np.ndarray]:
        """Ask for many at once, since neighbours share one read of the genotypes."""
        wanted = sorted(set(variants))
        absent = np.array([j for j in wanted if j not in self._cache], int)
        step = 1 + LEAD_CELLS // self._reference.n_people
        for start in range(0, len(absent), step):
            leads = absent[start : start + step]
            for j, column in zip(leads.tolist(), self._compute(leads), strict=True):
                self._cache[j] = column
                self._bytes += column.nbytes
        for j in wanted:
            self._cache.move_to_end(j)
        columns = {j: self._cache[j] for j in wanted}
        while self._bytes > CACHE_BYTES:
            self._bytes -= self._cache.popitem(last=False)[1].nbytes
        return columns

    def _compute(self, leads: np.ndarray) -> list[np.ndarray]:
        held = standardised(self._reference[leads].read().centred(), self._basis)
        first, stop = self.first[leads], self.stop[leads]
        columns = [np.empty(size, np.float32) for size in stop - first]

        def fill(span: slice) -> None:
            width = max(DENSE_CELLS // self._reference.n_people, 32)
            for part, block in self._reference[span].blocks(width):
                rows = standardised(block.centred(), self._basis)
                low = span.start + part.start
                high = low + len(rows)
                near = slice(np.searchsorted(stop, low, "right"), np.searchsorted(first, high))
                for k, r in enumerate(held[near] @ rows.T, near.start):
                    a, b = max(first[k], low), min(stop[k], high)
                    columns[k][a - first[k] : b - first[k]] = r[a - low : b - low]

        is_apart = first[1:] > stop[:-1]
        runs = zip(first[np.r_[True, is_apart]], stop[np.r_[is_apart, True]], strict=True)
        spans = (
            slice(start, min(start + TASK_VARIANTS, high))
            for low, high in runs
            for start in range(low, high, TASK_VARIANTS)
        )
        list(threads.in_order(fill, spans))
        return columns
