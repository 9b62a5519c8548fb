"""SNP heritability by LD score regression (Bulik-Sullivan et al. 2015), for many traits at once."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from oculomics import threads
from oculomics.genetics.banded import BandedLd
from oculomics.genetics.stored import Sumstats

JACKKNIFE_BLOCKS = 200
FREE_INTERCEPT_VARIANTS = 200_000
"""With fewer, the intercept and the slope cannot be told apart, so the intercept is fixed at 1."""


@dataclass(frozen=True)
class Heritability:
    """For each test. A binary trait's is on the scale of the sample size that was given."""

    h2: np.ndarray
    se: np.ndarray
    """By block jackknife."""
    variants: np.ndarray
    """Those with a result, which are the ones that h2 covers."""


def estimate_heritability(chromosomes: Sequence[tuple[Sumstats, BandedLd]]) -> Heritability:
    """Fit E[z2] = a + n h2 l / M, where l is a variant's LD score."""
    scores = np.maximum(np.concatenate([ld.scores for _, ld in chromosomes]), 1)

    def fit(test: int) -> tuple[float, float, int]:
        z = np.concatenate([s.beta[:, test] / s.se[:, test] for s, _ in chromosomes])
        n = np.concatenate([np.broadcast_to(s.n[:, test], len(s.beta)) for s, _ in chromosomes])
        tested = ~np.isnan(z)
        if tested.sum() < 3:
            return np.nan, np.nan, tested.sum()
        return *_regress(np.square(z[tested], dtype=float), scores[tested], n[tested]), tested.sum()

    fits = threads.in_order(fit, range(chromosomes[0][0].beta.shape[1]))
    return Heritability(*map(np.array, zip(*fits, strict=True)))


def _regress(chi2: np.ndarray, scores: np.ndarray, n: np.ndarray) -> tuple[float, float]:
    m, excess = len(chi2), chi2 - 1
    starts = np.unique(np.linspace(0, m, JACKKNIFE_BLOCKS, endpoint=False).astype(int))
    x = np.array([n * scores / m, np.ones(m)][: 1 + (m >= FREE_INTERCEPT_VARIANTS)])
    h2 = excess.sum() / x[0].sum()
    for _ in range(2):
        # Against counting linked variants twice, and against large statistics' variance.
        weighted = x / (scores * (1 + np.clip(h2, 0, 1) * x[0]) ** 2)
        xx = np.add.reduceat(weighted[:, None] * x, starts, axis=2).T
        xy = np.add.reduceat(weighted * excess, starts, axis=1).T[..., None]
        h2 = np.linalg.solve(xx.sum(axis=0), xy.sum(axis=0))[0, 0]
    without_block = np.linalg.solve(xx.sum(axis=0) - xx, xy.sum(axis=0) - xy)[:, 0, 0]
    return h2, np.sqrt((len(starts) - 1) * without_block.var())
