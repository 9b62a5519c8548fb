"""Level 0 of REGENIE's model: out-of-fold ridge predictions from one block of variants."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from oculomics.genetics.ld import standardised

HERITABILITIES = 0.01, 0.25, 0.5, 0.75, 0.99
"""Each implies a penalty, at both levels."""


def penalties(predictors: int) -> np.ndarray:
    """For standardised predictors that share each heritability evenly."""
    return np.array([predictors * (1 - h2) / h2 for h2 in HERITABILITIES])


def predict_block(
    centred: np.ndarray, basis: np.ndarray, y: np.ndarray, folds: Sequence[slice], variants: int
) -> np.ndarray:
    """`traits x penalties x people`, from `variants x people` and residuals as `people x traits`.

    One system of equations serves every trait. With no folds, each person is left out in turn.
    """
    x = standardised(centred, basis)
    ridges = penalties(variants) / (len(basis) - basis.shape[1])
    if not folds:
        return _leave_one_out(x, y, ridges)
    grams, sides = [x[:, f] @ x[:, f].T for f in folds], [x[:, f] @ y[f] for f in folds]
    gram, side = np.sum(grams, axis=0), np.sum(sides, axis=0)
    out = np.empty((y.shape[1] * len(ridges), len(y)), np.float32)
    for fold, own_gram, own_side in zip(folds, grams, sides, strict=True):
        effects = [_solve(gram - own_gram, side - own_side, ridge).T for ridge in ridges]
        np.matmul(np.stack(effects, axis=1).reshape(len(out), -1), x[:, fold], out=out[:, fold])
    return out.reshape(y.shape[1], len(ridges), -1)


def _solve(gram: np.ndarray, side: np.ndarray, ridge: float) -> np.ndarray:
    """Float32 will do, unless a tiny penalty meets variants that are copies of each other."""
    gram.flat[:: len(gram) + 1] += ridge
    _, effects, failed = lapack.sposv(gram.T, side, lower=True)
    solved: np.ndarray = np.linalg.solve(gram, side) if failed else effects
    return solved


def _leave_one_out(x: np.ndarray, y: np.ndarray, ridges: np.ndarray) -> np.ndarray:
    values, vectors = np.linalg.eigh(x @ x.T)
    rotated = vectors.T @ x
    side, shrink = rotated @ y, (1 / (values + ridges[:, None])).astype(np.float32)
    leverage = shrink @ np.square(rotated)
    fitted = (side.T[:, None] * shrink) @ rotated
    predictions: np.ndarray = (fitted - leverage * y.T[:, None]) / (1 - leverage)
    return predictions
