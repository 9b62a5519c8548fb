"""How much of a boosted model's output each modality accounts for."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from oculomics.cohort.folds import PAIRED, model_of
from oculomics.fusion.boosting import BoostedModel
from oculomics.fusion.crossfit import CrossFit

MAX_ROWS = 20_000


def shap_shares(
    fitted: CrossFit[BoostedModel],
    predictors: pd.DataFrame,
    passes: pd.DataFrame,
    modality_of: Mapping[str, str],
) -> pd.Series:
    """Each predictor's mean absolute SHAP value on test people, summed by modality, as shares."""
    owner = model_of(passes["fold"].to_numpy(), PAIRED)
    total = pd.Series(0.0, index=predictors.columns)
    for number, (encoding, model) in enumerate(fitted.models):
        rows = np.flatnonzero(passes["is_test"] & (owner == number))
        rows = rows[:: -(-len(rows) // MAX_ROWS)]
        values = model.contributions(encoding.apply(predictors.iloc[rows]))
        by_column = pd.DataFrame(values.T[: len(encoding.sources)], index=encoding.sources)
        total = total.add(by_column.groupby(level=0).sum().abs().mean(axis=1), fill_value=0)
    by_modality = total.groupby(modality_of.get).sum()
    return by_modality / (by_modality.sum() or 1)
