"""The correlations that LD gives to genes' statistics, when no variant has an effect."""

import numpy as np


class GeneCorrelations:
    """Takes a chromosome's genes in order of their starts, and holds only the nearby ones.

    Two sums of squared z-scores have a covariance of twice the sum of r2 between their variants.
    """

    def __init__(self, start: np.ndarray, end: np.ndarray, reach: int, df: int) -> None:
        """`df` is the reference's people, less one for the mean and each covariate."""
        self._is_near = (start[:, None] - end <= reach) & (start - end[:, None] <= reach)
        self._covariance, self._df = np.zeros(self._is_near.shape), df
        self._held: list[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]] = []

    def add(self, genes: np.ndarray, components: list[np.ndarray]) -> None:
        """A gene's principal components are rows whose squared lengths are its eigenvalues."""
        firsts = np.cumsum([0, *map(len, components[:-1])])
        rows = np.concatenate(components)
        variance = np.add.reduceat(np.vecdot(rows, rows), firsts, dtype=float)
        self._held = [held for held in self._held if self._is_near[genes[0], held[0]].any()]
        self._held.append((genes, rows, firsts, variance))
        for others, their_rows, their_firsts, their_variance in self._held:
            squares = np.add.reduceat(np.square(rows @ their_rows.T), firsts, dtype=float)
            squares = np.add.reduceat(squares, their_firsts, axis=1)
            # Even unlinked variants have an r2 of 1 / df in the reference.
            squares -= np.outer(variance, their_variance) / self._df
            self._covariance[np.ix_(genes, others)] = squares
            self._covariance[np.ix_(others, genes)] = squares.T

    def among(self, genes: np.ndarray) -> np.ndarray:
        """Their matrix. It is singular if two have the same variants."""
        covariance = (self._covariance * self._is_near)[np.ix_(genes, genes)]
        sd = np.sqrt(covariance.diagonal())
        correlations: np.ndarray = (covariance / np.outer(sd, sd)).astype(np.float32)
        return correlations
