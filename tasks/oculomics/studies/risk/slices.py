"""From the networks' logits for each slice to one score for each person scanned."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from oculomics.cohort.folds import PAIRED, cross_fitted
from oculomics.fusion.boosting import BoostedModel, fit_boosted_mean
from oculomics.fusion.crossfit import CrossFit, cross_apply, cross_fit
from oculomics.fusion.options import Boosting
from oculomics.studies.risk.passes import passes_of


@dataclass(frozen=True)
class Aggregated:
    """Both tables have a row for each pass."""

    scores: pd.DataFrame
    slices: pd.DataFrame
    """Standardised."""
    scalers: pd.DataFrame
    fitted: CrossFit[BoostedModel]

    def describe(self) -> dict[str, object]:
        """All that was fitted, as JSON."""
        return {"scalers": self.scalers.to_dict("list"), "models": self.fitted.describe()}


def fit(
    cohort: pd.DataFrame,
    logits: pd.DataFrame,
    name: str,
    positions: Sequence[int],
    options: Boosting,
    seed: int,
) -> Aggregated:
    """Standardise the slices, and boost them."""

    def models(slices: pd.DataFrame, passes: pd.DataFrame) -> CrossFit[BoostedModel]:
        return cross_fit(lambda rows: fit_boosted_mean(rows, options, seed), slices, passes)

    return _aggregate(cohort, logits, name, list(map(str, positions)), None, models)


def apply(
    cohort: pd.DataFrame, logits: pd.DataFrame, name: str, described: dict[str, Any]
) -> Aggregated:
    """The same, with what an earlier fit described."""

    def models(slices: pd.DataFrame, passes: pd.DataFrame) -> CrossFit[BoostedModel]:
        return cross_apply(BoostedModel.restore, described["models"], slices, passes)

    scalers = pd.DataFrame(described["scalers"])
    return _aggregate(cohort, logits, name, scalers["name"].unique().tolist(), scalers, models)


def _aggregate(
    cohort: pd.DataFrame,
    logits: pd.DataFrame,
    name: str,
    positions: list[str],
    scalers: pd.DataFrame | None,
    models: Callable[[pd.DataFrame, pd.DataFrame], CrossFit[BoostedModel]],
) -> Aggregated:
    people = cohort[cohort["participant_id"].isin(logits["participant_id"])]
    raw = np.full((len(people), PAIRED, len(positions)), np.nan, np.float32)
    person = pd.Index(people["participant_id"]).get_indexer(pd.Index(logits["participant_id"]))
    raw[person, logits["model"]] = logits.filter(like="slice_")
    slices, scalers = cross_fitted(people, raw, positions, scalers)
    passes = passes_of(people)
    fitted = models(slices[positions], passes)
    scores = passes[["participant_id", "fold"]].assign(**{name: fitted.margin})
    return Aggregated(scores, slices, scalers, fitted)
