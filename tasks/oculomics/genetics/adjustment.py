"""Taking ancestry out of polygenic scores' mean and spread (Khan et al. 2022)."""

import numpy as np

from oculomics.errors import BadInputError
from oculomics.genetics.null_models import with_intercept

PEOPLE_PER_COMPONENT = 20


def adjust_for_ancestry(
    scores: np.ndarray, components: np.ndarray, fitted_on: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """`people x scores` z-scores, given `people x components`, with models fitted on some people.

    The mean is linear in the components, and so is the log of the variance.
    """
    design = with_intercept(components)
    if len(design[fitted_on]) < PEOPLE_PER_COMPONENT * design.shape[1]:
        raise BadInputError(
            f"{len(design[fitted_on]):,} people are too few to adjust for {design.shape[1] - 1} "
            f"components. Use at least {PEOPLE_PER_COMPONENT} for each, and for the mean."
        )
    solver = np.linalg.pinv(design[fitted_on])
    residuals = scores - design @ (solver @ scores[fitted_on])
    residuals *= np.ptp(scores[fitted_on], axis=0) > 0
    squares = np.square(residuals[fitted_on]) + 1e-300
    effects = np.zeros((design.shape[1], scores.shape[1]))
    effects[0] = np.log(squares.mean(axis=0))
    for _ in range(100):  # Fisher scoring for a gamma model, whose weights are constant.
        step = solver @ (squares * np.exp(-design[fitted_on] @ effects) - 1)
        effects += step / np.maximum(np.abs(design[fitted_on] @ step).max(axis=0), 1)
        if np.abs(step).max() < 1e-6:
            break
    adjusted: np.ndarray = residuals * np.exp(-design @ effects / 2)
    return adjusted
