"""Imputed dosages as float32, with -9 where there is none."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oculomics.genetics.blocks import Sums
from oculomics.kernels import kernel


@dataclass(frozen=True)
class Dosages:
    """A `blocks.Block`."""

    values: np.ndarray

    def of_people(self, people: np.ndarray) -> Self:
        """The people at these indices."""
        if np.array_equal(people, np.arange(self.values.shape[1])):
            return self
        return type(self)(self.values.take(people, axis=1))

    def means(self) -> np.ndarray:
        """Each variant's mean over the people with a dosage."""
        return _count(self.values)[0]

    def centred(self, variants: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Dosages less their mean, and 0 where there is none."""
        values = self.values[variants]
        return _centre(values, _count(values)[0], np.empty_like(values))

    def dosages(self) -> np.ndarray:
        """The values themselves."""
        return self.values

    def sums(self, columns: np.ndarray, weights: np.ndarray) -> Sums:
        """The dosages are centred first."""
        mean, lost = _count(self.values)
        x = _centre(self.values, mean, np.empty_like(self.values))
        return Sums(
            products=(x @ columns).astype(float),
            squares=(np.square(x, out=x) @ weights).astype(float),
            mean=mean,
            sign=np.ones_like(mean),
            shift=np.zeros_like(mean),
            uncalled=_uncalled(self.values, lost),
            uncalled_counts=lost,
        )

    def scores(self, weights: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """`people x scores`: weighted sums of dosages less `mean`, where there are dosages."""
        x = _centre(self.values, mean.astype(float), np.empty_like(self.values))
        sums: np.ndarray = x.T @ np.ascontiguousarray(weights, np.float32)
        return sums


@kernel(fastmath=True)
def _count(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean, lost = np.empty(len(values)), np.empty(len(values), np.int64)
    for v in range(len(values)):
        row, total, absent = values[v], 0.0, 0
        for k in range(len(row)):
            total += row[k]
            absent += row[k] < 0
        mean[v], lost[v] = (total + 9 * absent) / max(len(row) - absent, 1), absent
    return mean, lost


@kernel(fastmath=True)
def _centre(values: np.ndarray, mean: np.ndarray, out: np.ndarray) -> np.ndarray:
    for v in range(len(values)):
        row, target, centre = values[v], out[v], np.float32(mean[v])
        for k in range(len(row)):
            target[k] = row[k] - centre if row[k] >= 0 else np.float32(0)
    return out


@kernel()
def _uncalled(values: np.ndarray, lost: np.ndarray) -> np.ndarray:
    people, found = np.empty(lost.sum(), np.int32), 0
    for v in range(len(values)):
        for k in range(values.shape[1] if lost[v] else 0):
            if values[v, k] < 0:
                people[found] = k
                found += 1
    return people
