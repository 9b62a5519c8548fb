"""How much of a boosted model's output each modality accounts for."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy.special import expit, logit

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


def contributions(
    fitted: CrossFit[BoostedModel],
    predictors: pd.DataFrame,
    passes: pd.DataFrame,
    modality_of: Mapping[str, str],
) -> tuple[pd.Series, pd.DataFrame]:
    """Each person's baseline and each modality's part, which add up to their score's log odds.

    A score is the mean of its passes' probabilities, so the mean of their SHAP values would not add
    up. Each pass's are scaled to probabilities, averaged, and scaled back, which is DeepLIFT's
    rescale rule. For a person with one pass they are the SHAP values themselves.
    """
    owner = model_of(passes["fold"].to_numpy(), PAIRED)
    modalities = pd.Index(dict.fromkeys(modality_of.values()))
    parts = np.zeros((len(passes), len(modalities)))
    for number, (encoding, model) in enumerate(fitted.models):
        if (rows := owner == number).any():
            values = model.contributions(encoding.apply(predictors[rows]))
            own = modalities.get_indexer(pd.Index([modality_of[s] for s in encoding.sources]))
            parts[rows] = values[:, : len(own)] @ np.eye(len(modalities))[own]
    start = fitted.margin - parts.sum(axis=1)
    columns = expit(start), expit(fitted.margin), parts * _slope(start, fitted.margin)[:, None]
    mean = (
        pd.DataFrame(np.column_stack(columns)).groupby(passes["participant_id"], sort=False).mean()
    )
    baseline, log_odds = logit(mean.to_numpy()[:, :2]).T
    scaled = mean.iloc[:, 2:].div(_slope(baseline, log_odds), axis=0)
    return pd.Series(baseline, mean.index), scaled.set_axis(modalities, axis=1)


def _slope(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Of the probability between two log odds, in a form that holds when they are equal."""
    half = (end - start) / 2
    ratio = np.divide(np.sinh(half), half, out=np.ones_like(half), where=half != 0)
    slope: np.ndarray = ratio / (4 * np.cosh(start / 2) * np.cosh(end / 2))
    return slope
