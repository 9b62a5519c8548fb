"""Taking ancestry out of polygenic scores' mean and spread (Khan et al. 2022)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from oculomics.errors import BadInputError
from oculomics.genetics.stored import StoredArrays

PEOPLE_PER_COMPONENT = 20


@dataclass(frozen=True)
class Adjustment(StoredArrays):
    """Each score's mean is linear in the components, and so is the log of its variance."""

    centre: np.ndarray
    scale: np.ndarray
    """With `centre`, it standardises the components."""
    mean: np.ndarray
    """`(1 + components) x scores`."""
    log_variance: np.ndarray
    """The same shape."""
    varies: np.ndarray
    """A score that does not is 0 for everyone."""

    @classmethod
    def fit(cls, scores: np.ndarray, components: np.ndarray) -> Self:
        """From `people x scores` and `people x components`."""
        centre, sd = components.mean(axis=0), components.std(axis=0)
        if len(scores) < PEOPLE_PER_COMPONENT * (1 + (count := np.count_nonzero(sd))):
            raise BadInputError(
                f"{len(scores):,} people are too few to adjust for {count} components. Use at "
                f"least {PEOPLE_PER_COMPONENT} for each, and for the mean."
            )
        scale = np.where(sd > 0, sd, np.inf)
        design, varies = _design(components, centre, scale), np.ptp(scores, axis=0) > 0
        solver = np.linalg.pinv(design)
        mean = solver @ scores
        squares = np.square((scores - design @ mean) * varies) + 1e-300
        effects = np.zeros_like(mean)
        effects[0] = np.log(squares.mean(axis=0))
        for _ in range(100):  # Fisher scoring for a gamma model, whose weights are constant.
            step = solver @ (squares * np.exp(-design @ effects) - 1)
            effects += step / np.maximum(np.abs(design @ step).max(axis=0), 1)
            if np.abs(step).max() < 1e-6:
                break
        return cls(centre, scale, mean, effects, varies)

    def apply(self, scores: np.ndarray, components: np.ndarray) -> np.ndarray:
        """`people x scores` z-scores."""
        design = _design(components, self.centre, self.scale)
        residuals = (scores - design @ self.mean) * self.varies
        adjusted: np.ndarray = residuals * np.exp(-design @ self.log_variance / 2)
        return adjusted


def adjust_for_ancestry(
    scores: np.ndarray, components: np.ndarray, fitted_on: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """`people x scores` z-scores, given `people x components`, by models of some of the people."""
    return Adjustment.fit(scores[fitted_on], components[fitted_on]).apply(scores, components)


def _design(components: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    return np.column_stack([np.ones(len(components)), (components - centre) / scale])
