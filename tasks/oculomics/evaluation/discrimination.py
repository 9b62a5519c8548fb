"""The AUC, with DeLong's variance (DeLong et al. 1988), and ROC curves."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit, ndtr

from oculomics.evaluation.estimate import Z95, Estimate


@dataclass(frozen=True)
class Placements:
    """For each case, the share of controls it outscores, and the reverse. Ties count a half."""

    cases: np.ndarray
    controls: np.ndarray

    @classmethod
    def of(cls, score: np.ndarray, is_case: np.ndarray) -> Self:
        """Needs at least two cases and two controls."""
        cases, controls = score[is_case], score[~is_case]
        return cls(_share_below(cases, controls), 1 - _share_below(controls, cases))

    @property
    def error(self) -> float:
        """The standard error of their mean."""
        return float(np.sqrt(sum(p.var(ddof=1) / len(p) for p in (self.cases, self.controls))))

    def auc(self) -> Estimate:
        """The interval is symmetric in log odds, so it stays within 0 and 1."""
        value = float(self.cases.mean())
        if value in (0, 1):
            # DeLong's variance vanishes here. Bound the misranked share by the rarer class instead.
            bound = 0.025 ** (1 / min(len(self.cases), len(self.controls)))
            return Estimate(1.0, bound, 1.0) if value else Estimate(0.0, 0.0, 1 - bound)
        reach = Z95 * self.error / (value * (1 - value))
        return Estimate(
            value, float(expit(logit(value) - reach)), float(expit(logit(value) + reach))
        )

    def versus(self, other: Self) -> tuple[Estimate, float]:
        """The gain in AUC over another score of the same people, and its two-sided p-value."""
        paired = Placements(self.cases - other.cases, self.controls - other.controls)
        gain, error = float(paired.cases.mean()), paired.error
        p_value = float(2 * ndtr(-abs(gain) / error)) if error else float(gain == 0)
        return Estimate.normal(gain, error), p_value


def auc(score: np.ndarray, is_case: np.ndarray) -> Estimate:
    """The area under the ROC curve."""
    return Placements.of(score, is_case).auc()


def roc_curve(
    score: np.ndarray, is_case: np.ndarray, false_positive_rate: np.ndarray
) -> np.ndarray:
    """Sensitivity on a fixed grid, which shows no single person's step."""
    _, level = np.unique(-score, return_inverse=True)
    false, true = (
        np.bincount(level, marked).cumsum() / marked.sum() for marked in (~is_case, is_case)
    )
    curve: np.ndarray = np.interp(false_positive_rate, [0, *false], [0, *true])
    curve[false_positive_rate == 0] = 0
    return curve


def _share_below(values: np.ndarray, others: np.ndarray) -> np.ndarray:
    others = np.sort(others)
    ranks = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
    return ranks / (2 * len(others))
