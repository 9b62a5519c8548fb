"""Level 1 of REGENIE's model: one trait's block predictions, combined by cross-validated ridge.

`w` is `predictors x people`, and 0 for people without the trait. Each function returns every
chromosome's out-of-fold contribution as `chromosomes x people`, given each one's rows of `w`.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize

from oculomics.genetics.null_models import expit
from oculomics.genetics.ridge import penalties

LOGISTIC_VARIANCE = np.pi**2 / 3
CHUNK = 8192


def stack_linear(
    w: np.ndarray, y: np.ndarray, folds: Sequence[slice], rows: Sequence[slice]
) -> np.ndarray:
    """For a trait's residuals."""
    grams = np.array([w[:, f] @ w[:, f].T for f in folds], float)
    sides = np.array([w[:, f] @ y[f] for f in folds], float)
    gram, side = grams.sum(axis=0), sides.sum(axis=0)
    effects = np.array(
        [
            [cho_solve(_factor(gram - g, ridge), side - s) for ridge in penalties(len(w))]
            for g, s in zip(grams, sides, strict=True)
        ]
    )
    errors = np.vecdot(effects, effects @ grams - 2 * sides[:, None]).sum(axis=0)
    return _contributions(w, effects[:, errors.argmin()], folds, rows)


def stack_logistic(
    w: np.ndarray, y: np.ndarray, offset: np.ndarray, folds: Sequence[slice], rows: Sequence[slice]
) -> np.ndarray:
    """For 0, 1 and NaN, given the covariates' logits.

    Every fold and penalty is fitted at once by L-BFGS, scaled by the curvature under the null.
    """
    known, y = ~np.isnan(y), np.nan_to_num(y)
    ridges = penalties(len(w)) / LOGISTIC_VARIANCE
    if not folds:
        return _leave_one_out(w.astype(float), y, offset, ridges, rows)
    trains = np.tile(known, (len(folds), 1, 1))
    for number, fold in enumerate(folds):
        trains[number, :, fold] = False
    p = expit(offset)
    values, vectors = np.linalg.eigh(_gram(w, p * (1 - p)))
    scale = 1 / np.sqrt(values * (1 - 1 / len(folds)) + ridges[:, None])
    shape = len(folds), len(ridges), len(w)

    def fitted(scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        effects = scaled.reshape(shape) * scale @ vectors.T
        logit = offset + (effects.reshape(-1, len(w)).astype("f4") @ w).reshape(*shape[:2], -1)
        return effects, logit, _loss(logit, y)

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        effects, logit, loss = fitted(scaled)
        error = ((expit(logit) - y) * trains).reshape(-1, len(y)).astype("f4")
        gradient = (error @ w.T).reshape(shape) + ridges[:, None] * effects
        total = np.sum(loss * trains) + np.sum(ridges[:, None] * effects**2) / 2
        return total, (gradient @ vectors * scale).ravel()

    limits = {"gtol": 1e-3, "ftol": 1e-12, "maxiter": 200}
    best = minimize(objective, np.zeros(shape).ravel(), jac=True, method="L-BFGS-B", options=limits)
    effects, _, loss = fitted(best.x)
    held_out = (loss * (known & ~trains)).sum(axis=(0, 2))
    return _contributions(w, effects[:, held_out.argmin()], folds, rows)


def _leave_one_out(
    w: np.ndarray, y: np.ndarray, offset: np.ndarray, ridges: np.ndarray, rows: Sequence[slice]
) -> np.ndarray:
    """Each person is taken out of the full fit by one Newton step."""
    effects, candidates = np.zeros(len(w)), []
    for ridge in ridges:
        for _ in range(50):
            p = expit(offset + effects @ w)
            factor = _factor(_gram(w, p * (1 - p)), ridge)
            step = cho_solve(factor, w @ (y - p) - ridge * effects)
            if (largest := np.abs(step @ w).max()) < 1e-4:
                break
            effects = effects + step / max(1, largest / 4)
        influence = cho_solve(factor, w) * w
        terms = effects[:, None] * w - influence * (y - p) / (1 - p * (1 - p) * influence.sum(0))
        candidates.append(np.array([terms[own].sum(axis=0) for own in rows]))
    return min(candidates, key=lambda parts: _loss(offset + parts.sum(axis=0), y).sum())


def _loss(logit: np.ndarray, y: np.ndarray) -> np.ndarray:
    loss: np.ndarray = np.log1p(np.exp(np.minimum(logit * (1 - 2 * y), 80)))
    return loss


def _gram(w: np.ndarray, weight: np.ndarray) -> np.ndarray:
    gram, root = np.zeros((len(w), len(w))), np.sqrt(weight).astype(w.dtype)
    for first in range(0, len(weight), CHUNK):
        scaled = w[:, first : first + CHUNK] * root[first : first + CHUNK]
        gram += scaled @ scaled.T
    return gram


def _factor(gram: np.ndarray, ridge: float) -> tuple[np.ndarray, bool]:
    """The penalty never falls below the rounding in sums of float32 products."""
    gram.flat[:: len(gram) + 1] += max(ridge, 2e-6 * gram.max())
    factor: tuple[np.ndarray, bool] = cho_factor(gram.T, overwrite_a=True, check_finite=False)
    return factor


def _contributions(
    w: np.ndarray, effects: np.ndarray, folds: Sequence[slice], rows: Sequence[slice]
) -> np.ndarray:
    by_fold = [
        [own[r] @ w[r, fold] for r in rows]
        for own, fold in zip(effects.astype("f4"), folds, strict=True)
    ]
    return np.concatenate(by_fold, axis=1)
