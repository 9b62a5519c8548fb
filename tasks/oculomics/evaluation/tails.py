"""Whether a score's extremes differ in disease."""

import numpy as np
from scipy.special import chdtrc


def tail_test(score: np.ndarray, is_case: np.ndarray) -> float:
    """Pearson's chi-squared p-value over the lowest 10%, the middle 80% and the highest 10%."""
    low, high = np.quantile(score, [0.1, 0.9])
    group = (score >= low).astype(int) + (score > high)
    observed = np.stack([np.bincount(group[marked], minlength=3) for marked in (is_case, ~is_case)])
    observed = observed[:, observed.any(axis=0)]
    if observed.shape[1] == 1:
        return 1.0
    expected = np.outer(observed.sum(axis=1), observed.sum(axis=0)) / len(score)
    return float(chdtrc(observed.shape[1] - 1, (np.square(observed - expected) / expected).sum()))
