"""Partial correlations of every feature with every trait, each among the people who have both.

A blank is a zero and a mask, so every pair's sums over its own people come from matrix products.
"""

import numpy as np
import pandas as pd
from scipy import special

from oculomics.association import frames

TRAITS_AT_ONCE = 128


def pearson_scan(
    features: pd.DataFrame,
    traits: pd.DataFrame,
    covariates: pd.DataFrame | None,
    *,
    outlier_sd: float | None = 2.5,
    min_people: int = 30,
) -> pd.DataFrame:
    """Pearson's r given the covariates, and as `unadjusted` without them, among the same people.

    A trait's values beyond `outlier_sd` from its mean are dropped first. The standard error is the
    one that the t-test implies.
    """
    x, y, c = frames.aligned(features, traits, covariates=covariates)
    patterns = list(frames.patterns(x))
    x, c = frames.centred(x), frames.basis(c) * np.sqrt(len(c))
    n, rank, r, unadjusted = found = np.zeros((4, x.shape[1], y.shape[1]))
    for first in range(0, y.shape[1] if len(y) else 0, TRAITS_AT_ONCE):
        block = np.s_[..., first : first + TRAITS_AT_ONCE]
        values = y[block] if outlier_sd is None else _trimmed(y[block], outlier_sd)
        found[block] = _correlate(x, patterns, values, c)
    df = n - rank - 1
    is_few = (n < min_people) | (df < 1)
    status = np.select([is_few, np.isnan(r)], [frames.TOO_FEW, frames.CONSTANT], frames.OK)
    with np.errstate(all="ignore"):
        error = np.sqrt((1 - r**2) / df)
        p = 2 * special.stdtr(df, -np.abs(r / error))
    return frames.scan_rows(
        features.columns, traits.columns, status, n, None,
        estimate=r, standard_error=error, p_value=p, unadjusted=unadjusted,
    )  # fmt: skip


def _trimmed(y: np.ndarray, outlier_sd: float) -> np.ndarray:
    squares = frames.centred(y) ** 2
    variance = squares.sum(axis=0) / np.maximum((~np.isnan(y)).sum(axis=0) - 1, 1)
    return np.where(squares > outlier_sd**2 * variance, np.nan, y)


def _correlate(
    x: np.ndarray, patterns: list[tuple[np.ndarray, list[int]]], y: np.ndarray, c: np.ndarray
) -> np.ndarray:
    """The count, the covariates' rank, and the two correlations, as `4 x features x traits`."""
    rows = np.flatnonzero(~np.isnan(y).all(axis=1))
    if len(rows) < len(y):
        x, y, c = x[rows], y[rows], c[rows]
    mask, y = (~np.isnan(y)).astype(float), frames.centred(y)
    xx, xy = (x**2).T @ mask, x.T @ y
    xc = np.stack([x.T @ (mask * column[:, None]) for column in c.T], axis=-1)

    def trait_sums(people: np.ndarray | slice) -> tuple[np.ndarray, ...]:
        m, v, b = mask[people], y[people], c[people]
        cc = np.stack([m.T @ (b * column[:, None]) for column in b.T], axis=-1)
        return m.sum(axis=0), np.einsum("it,it->t", v, v), v.T @ b, cc

    totals, found = trait_sums(np.s_[:]), np.empty((4, *xy.shape))
    for is_present, f in patterns:
        has = is_present[rows]
        if 2 * has.sum() < len(has):
            n, yy, yc, cc = trait_sums(has)
        else:
            n, yy, yc, cc = map(np.subtract, totals, trait_sums(~has))
        for place, k in (3, 1), (2, c.shape[1]):
            squares, axes = np.linalg.eigh(cc[:, :k, :k])
            kept = squares > frames.NEGLIGIBLE * np.maximum(squares[:, -1:], 1)
            axes = axes / np.sqrt(np.where(kept, squares, np.inf))[:, None]
            a, b = (np.einsum("...tk,tkj->...tj", each[..., :k], axes) for each in (xc[f], yc))
            left, right = xx[f] - (a**2).sum(axis=-1), yy - (b**2).sum(axis=-1)
            both_vary = (left > frames.NEGLIGIBLE * xx[f]) & (right > frames.NEGLIGIBLE * yy)
            scale = np.sqrt(np.where(both_vary, left * right, np.nan))
            found[place, f] = np.clip((xy[f] - (a * b).sum(axis=-1)) / scale, -1, 1)
        found[0, f], found[1, f] = n, kept.sum(axis=1)
    return found
