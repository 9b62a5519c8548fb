"""A chromosome's LD as it is stored, and the products that LDpred takes with it."""

from dataclasses import dataclass

import numpy as np

from oculomics.genetics.stored import StoredArrays
from oculomics.kernels import kernel

ROWS = 64
UNIT = 32767
"""A correlation of 1. Half the bytes of float32 make a sweep twice as fast."""
F = np.float32


@dataclass(frozen=True)
class BandedLd(StoredArrays):
    """A symmetric matrix, as rectangles of `ROWS` rows that are 0 outside the window.

    Rectangle b is `values[offsets[b]:offsets[b + 1]]`, and its first column is `first[b]`.
    """

    values: np.ndarray
    offsets: np.ndarray
    first: np.ndarray
    scores: np.ndarray
    """Each variant's LD score: its sum of r2, corrected for sampling noise."""

    def __len__(self) -> int:
        return len(self.scores)

    def __matmul__(self, vector: np.ndarray) -> np.ndarray:
        product: np.ndarray = _times(self.values, self.offsets, self.first, vector.astype(F))
        return product


@kernel(fastmath=True)
def _times(values: np.ndarray, offsets: np.ndarray, first: np.ndarray, x: np.ndarray) -> np.ndarray:
    out = np.empty_like(x)
    for b in range(len(first)):
        rows, band = values[offsets[b] : offsets[b + 1]].reshape(ROWS, -1), x[first[b] :]
        for i in range(min(ROWS, len(x) - b * ROWS)):
            row, total = rows[i], F(0)
            for k in range(len(row)):
                total += F(row[k]) * band[k]
            out[b * ROWS + i] = total / UNIT
    return out
