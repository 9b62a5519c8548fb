"""SNP heritability by LD score regression (Bulik-Sullivan et al. 2015), for many traits at once."""

import numpy as np

JACKKNIFE_BLOCKS = 200


def estimate_heritability(
    z: np.ndarray, ld_scores: np.ndarray, n: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each test's h2 and its block-jackknife error, from `variants x tests` z-scores.

    The model is E[z2] = 1 + n h2 l / M. Its intercept is fixed, which assumes that covariates have
    removed stratification. A binary trait's h2 is on the scale of its effective sample size.
    """
    m = len(ld_scores)
    starts = np.unique(np.linspace(0, m, JACKKNIFE_BLOCKS, endpoint=False).astype(int))
    ld = np.maximum(ld_scores, 1)
    h2, se = np.full((2, z.shape[1]), np.nan)
    for test in range(z.shape[1]):
        excess = np.square(z[:, test], dtype=float) - 1
        tested = ~np.isnan(excess)
        if tested.sum() < 2:
            continue
        excess[~tested] = 0
        x = n[test] * ld / m * tested
        estimate = excess.sum() / x.sum()
        for _ in range(2):
            # Against counting linked variants twice, and against large statistics' variance.
            weight = 1 / (ld * (1 + np.clip(estimate, 0, 1) * x) ** 2)
            xy, xx = (np.add.reduceat(weight * x * other, starts) for other in (excess, x))
            estimate = xy.sum() / xx.sum()
        without_block = (xy.sum() - xy) / (xx.sum() - xx)
        h2[test], se[test] = estimate, np.sqrt((len(starts) - 1) * without_block.var())
    return h2, se
