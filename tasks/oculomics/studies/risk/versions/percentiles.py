"""Where a score lies among the training release's, from quantiles that name nobody."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from oculomics.studies.risk.features import HEADLINE_LEARNER
from oculomics.studies.risk.results import models_in

LEVELS = (np.arange(100) + 0.5) / 100
TIE = 1e-6
"""Trees give many people one score, which must not be ranked by its rounding."""


def quantiles(cohort: pd.DataFrame, scores: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """`population, features, split, level, score`, for the headline learner's models.

    The splits are kept apart because a mean over all folds varies less than one fold's score.
    """
    rows = []
    for table in scores:
        people = table[table["learner"] == HEADLINE_LEARNER].merge(cohort)
        for (population, split), own in people.groupby(["population", "split"]):
            for features in models_in(table):
                if len(known := own[features].dropna()):
                    points = zip(LEVELS, np.quantile(known, LEVELS), strict=True)
                    rows += [(population, features, split, *point) for point in points]
    return pd.DataFrame(rows, columns=["population", "features", "split", "level", "score"])


def percentile(scores: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """The percentage of the rising quantiles that lie below each score. A tie counts as half."""
    if not len(reference):
        return np.full(len(scores), np.nan)
    below, up_to = (np.searchsorted(reference, scores * (1 + gap)) for gap in (-TIE, TIE))
    ranks: np.ndarray = 50 * (below + up_to) / len(reference)
    return ranks
