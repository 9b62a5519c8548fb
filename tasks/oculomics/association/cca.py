"""Canonical correlations, with the permutation test of Winkler et al. (2020, NeuroImage 220)."""

import numpy as np
import pandas as pd
from scipy.linalg import lapack

from oculomics import threads
from oculomics.association import frames
from oculomics.association.modes import Modes, prepare, tabulate
from oculomics.association.options import Canonical


def canonical_modes(
    x: pd.DataFrame,
    y: pd.DataFrame,
    covariates: pd.DataFrame | None,
    options: Canonical,
    rng: np.random.Generator,
) -> Modes:
    """The leading modes, or none unless people outnumber the variables and covariates together.

    Weights apply to the standardised variables, give a variate of variance 1, and are the shortest
    that do so if variables are collinear. `unadjusted` is from a second fit, without covariates.
    """
    if not (prepared := prepare(x, y, covariates, options)):
        return Modes.none()
    left, right, basis = prepared
    if len(basis) <= basis.shape[1] + len(left.names) + len(right.names):
        return Modes.none()
    a, r, b = _fit(left.adjusted, right.adjusted)
    unadjusted = _fit(left.unadjusted, right.unadjusted)[1]
    count = min(options.modes, len(r), len(unadjusted))
    u, v = left.adjusted @ a, right.adjusted @ b
    null, p = _permute(
        _exchangeable(u, basis), _exchangeable(v, basis), r[:count], options.permutations, rng
    )
    return tabulate(
        (left, right),
        [u[:, :count], v[:, :count]],
        [each[:, :count] * np.sqrt(len(u) - 1) for each in (a, b)],
        p < options.alpha,
        correlation=r[:count],
        unadjusted=unadjusted[:count],
        null_correlation=null,
        p_value=p,
    )


def _fit(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights and correlations. The wider side's weights go on to span the whole of it."""
    white_x, white_y = frames.whitener(x), frames.whitener(y)
    a, r, b = np.linalg.svd(white_x.T @ (x.T @ y) @ white_y)
    return white_x @ a, np.minimum(r, 1), white_y @ b.T


def _exchangeable(residuals: np.ndarray, basis: np.ndarray) -> np.ndarray:
    """Theil's residuals: a row fewer for each covariate, uncorrelated, with the same products."""
    k = basis.shape[1]
    u, s, vt = np.linalg.svd(basis[:k])
    correction = basis[k:] @ ((vt.T / (1 + s)) @ u.T @ residuals[:k])
    return np.ascontiguousarray(residuals[k:] - correction, np.float32)


def _permute(
    u: np.ndarray, v: np.ndarray, r: np.ndarray, permutations: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Each mode's mean correlation by chance, and its p-value, which never falls with the mode.

    Shuffled variates are still orthonormal, so their product's singular values are the canonical
    correlations. A mode is set against the largest that is left without the earlier variates.
    """

    def shuffled(order: np.ndarray) -> np.ndarray:
        product = (u.T @ v.take(order, axis=0)).astype(float)
        squares = product.T @ product
        chance = np.sqrt(np.abs(np.linalg.eigvalsh(squares)[::-1][: len(r)]))
        is_reached = np.zeros(len(r))
        for j in range(len(r)):
            # This has a Cholesky factor only if every eigenvalue is lower, and that is quicker.
            gap = r[j] ** 2 * np.eye(len(squares)) - squares
            is_reached[j] = lapack.dpotrf(gap.T, overwrite_a=True, clean=False)[1] != 0
            squares = squares[1:, 1:] - np.outer(product[j, j + 1 :], product[j, j + 1 :])
        return np.stack([chance, is_reached])

    orders = (rng.permutation(len(v)) for _ in range(permutations))
    chance, reached = np.sum(list(threads.in_order(shuffled, orders)), axis=0)
    return chance / permutations, np.maximum.accumulate((1 + reached) / (1 + permutations))
