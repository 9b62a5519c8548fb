"""Sparse partial least squares in mixOmics' canonical mode (Le Cao et al. 2009).

Everything is computed from cross-products, so people are visited once for each dealing of folds.
"""

from itertools import product

import numpy as np
import pandas as pd
from scipy import special

from oculomics.association import frames
from oculomics.association.modes import Modes, prepare, tabulate
from oculomics.association.options import SparsePls

MAX_ITERATIONS = 500
MIN_PER_FOLD = 5
TOLERANCE, TUNING_TOLERANCE = 1e-9, 1e-4


def sparse_modes(
    x: pd.DataFrame,
    y: pd.DataFrame,
    covariates: pd.DataFrame | None,
    options: SparsePls,
    rng: np.random.Generator,
) -> Modes:
    """Components in turn, each as sparse as gives the best mean correlation in held-out folds.

    That mean is `validated`. Weights have length 1, and apply to what earlier components leave of
    the variables. `unadjusted` is from a second fit, as sparse, without covariates.
    """
    prepared = prepare(x, y, covariates, options)
    if not prepared or len(prepared[2]) < MIN_PER_FOLD * options.folds:
        return Modes.none()
    left, right, _ = prepared
    data, p, q = np.hstack([left.adjusted, right.adjusted]), len(left.names), len(right.names)
    grid = np.unique(np.minimum(list(product(options.keep_x, options.keep_y)), [p, q]), axis=0)
    whole = _Pls(_products(data), p)
    raw = _Pls(_products(np.hstack([left.unadjusted, right.unadjusted])), p)
    folds = []
    for _ in range(options.repeats):
        for people in np.array_split(rng.permutation(len(data)), options.folds):
            held_out, total = _products(data[people]), data[people].sum(axis=0)
            between = np.outer(total, total) * (1 / len(people) + 1 / (len(data) - len(people)))
            folds.append((_Pls(whole.products - held_out - between, p), held_out))

    found: list[tuple[np.ndarray, ...]] = []
    while len(found) < options.components and not whole.is_spent():
        tried = [model.weights(grid, TUNING_TOLERANCE) for model, _ in folds]
        scores = np.mean(
            [m.correlations(w, held_out) for (m, held_out), w in zip(folds, tried, strict=True)],
            axis=0,
        )
        best = [int(scores.argmax())]
        for (model, _), weights in zip(folds, tried, strict=True):
            model.deflate(weights[:, best])
        ours, theirs = whole.weights(grid[best]), raw.weights(grid[best])
        figures = whole.correlations(ours), raw.correlations(theirs), scores[best]
        found.append((ours, whole.rotation @ ours, np.stack(figures)))
        whole.deflate(ours)
        raw.deflate(theirs)
    if not found:
        return Modes.none()

    weights, rotated, (r, unadjusted, validated) = map(np.hstack, zip(*found, strict=True))
    # Two folds each train the other's model, which doubles the variance by chance, to about 2 / n.
    by_chance = -special.ndtri(options.alpha / len(grid)) * np.sqrt(2 / len(data))
    return tabulate(
        (left, right),
        [left.adjusted @ rotated[:p], right.adjusted @ rotated[p:]],
        [weights[:p], weights[p:]],
        validated > by_chance,
        correlation=r,
        unadjusted=unadjusted,
        validated=validated,
    )


def _products(data: np.ndarray) -> np.ndarray:
    data = data - data.mean(axis=0)
    return np.asarray(data.T @ data)


class _Pls:
    """A fit in progress. Vectors run over x's `p` variables, and then over y's."""

    def __init__(self, products: np.ndarray, p: int) -> None:
        self.products, self.x, self.y = products, np.s_[:p], np.s_[p:]
        self.rotation = np.eye(len(products))
        """Takes the variables to what the components so far have left of them."""
        self.cross = products[self.x, self.y]

    def is_spent(self) -> bool:
        """Whether the two sides have nothing left in common."""
        return bool(np.abs(self.cross).max() <= frames.NEGLIGIBLE * self.products.max())

    def weights(self, keeps: np.ndarray, tolerance: float = TOLERANCE) -> np.ndarray:
        """The next component, as a column for each pair of numbers of variables to keep."""
        v = np.linalg.eigh(self.cross.T @ self.cross)[1][:, [-1] * len(keeps)]
        for _ in range(MAX_ITERATIONS):
            u = _shrunk(self.cross @ v, keeps[:, 0])
            v, before = _shrunk(self.cross.T @ u, keeps[:, 1]), v
            if np.abs(v - before).max() < tolerance:
                break
        return np.vstack([u, v])

    def correlations(self, weights: np.ndarray, products: np.ndarray | None = None) -> np.ndarray:
        """Between the two variates, among the training people or those with other products."""
        w, s, x, y = self.rotation @ weights, products, self.x, self.y
        s = self.products if s is None else s
        xy, xx, yy = ((w[i] * (s[i, j] @ w[j])).sum(axis=0) for i, j in ((x, y), (x, x), (y, y)))
        return np.asarray(xy / np.sqrt(np.where(xx * yy > 0, xx * yy, np.inf)))

    def deflate(self, weights: np.ndarray) -> None:
        """Regress each side on its own variate."""
        for side in self.x, self.y:
            rotation = self.rotation[side, side]
            w = rotation @ weights[side, 0]
            covariances = self.products[side, side] @ w
            if (squares := w @ covariances) > 0:
                rotation -= np.outer(w, covariances @ rotation / squares)
        x, y = self.x, self.y
        self.cross = self.rotation[x, x].T @ self.products[x, y] @ self.rotation[y, y]


def _shrunk(weights: np.ndarray, keep: np.ndarray) -> np.ndarray:
    """Soft-threshold each column by the largest weight that it drops. Ties are kept together."""
    sizes = np.abs(weights)
    least = np.sort(sizes, axis=0)[-keep, np.arange(len(keep))] * (1 - frames.NEGLIGIBLE)
    threshold = np.where(sizes < least, sizes, 0).max(axis=0)
    weights = np.sign(weights) * np.maximum(sizes - threshold, 0)
    lengths = np.linalg.norm(weights, axis=0)
    return np.asarray(weights / np.where(lengths > 0, lengths, 1))
