"""Cut-offs that turn a probability into a referral."""

import numpy as np


def threshold_for(score: np.ndarray, is_case: np.ndarray, specificity: float) -> float:
    """The lowest cut-off that at least this share of the controls do not exceed."""
    return float(np.quantile(score[~is_case], specificity, method="inverted_cdf"))


def rates_at(score: np.ndarray, is_case: np.ndarray, threshold: float) -> tuple[float, float]:
    """Sensitivity and specificity, if everyone above the cut-off is referred."""
    return float(np.mean(score[is_case] > threshold)), float(np.mean(score[~is_case] <= threshold))
