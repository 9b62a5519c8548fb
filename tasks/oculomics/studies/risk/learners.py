"""One of the study's learners on combinations of predictors, whether fitted now or frozen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from scipy.special import expit

from oculomics.fusion import attribution, boosting, linear
from oculomics.fusion.crossfit import CrossFit, Model, Training, cross_apply, cross_fit
from oculomics.fusion.options import Boosting, Learner
from oculomics.studies.risk.features import (
    EMBEDDINGS,
    EXTERNAL,
    HEADLINE_LEARNER,
    RISK_SCORES,
    fullest,
)
from oculomics.studies.risk.passes import per_person

Models = Callable[[str, pd.DataFrame, pd.DataFrame], CrossFit[Any]]
"""From a combination's name, its columns and the passes, to its five models and their log odds."""


@dataclass(frozen=True)
class Fused:
    """What one learner makes of one population."""

    scores: pd.DataFrame
    """`participant_id`, `population`, `learner`, and a probability for each combination."""
    shares: pd.DataFrame
    """Of SHAP values, for the headline model alone."""
    models: dict[str, CrossFit[Any]]


def fitting(learner: Learner, options: Boosting | None, seed: int) -> Models:
    """Models that are fitted to the development people's passes."""

    def fit(rows: Training) -> Model:
        if learner == "xgboost" and options:
            rising = [f"{name}:{name}" for name in RISK_SCORES]
            return boosting.fit_boosted(rows, options, seed, increasing=rising)
        return linear.fit_lasso(rows) if learner == "lasso" else linear.fit_logistic(rows)

    return lambda _, frame, passes: cross_fit(fit, frame, passes)


def frozen(learner: Learner, described: Mapping[str, list[dict[str, Any]]]) -> Models:
    """Models as an earlier fit described them, by combination."""
    kind = boosting.BoostedModel if learner == "xgboost" else linear.LinearModel
    return lambda name, frame, passes: cross_apply(kind.restore, described[name], frame, passes)


def fuse(
    models: Models,
    modelled: Sequence[str],
    frames: Mapping[str, pd.DataFrame],
    passes: pd.DataFrame,
    population: str,
    learner: Learner,
) -> Fused:
    """Score each person under each combination, averaging the probabilities of their passes."""
    risks, fitted, shares = {}, {}, pd.DataFrame(columns=["features", "modality", "share"])
    for features in modelled:
        frame = pd.concat([frames[name] for name in features.split("+")], axis=1)
        own = fitted[features] = models(features, frame, passes)
        risks[features] = per_person(passes, expit(own.margin))
        if features in (EXTERNAL, "fundus", EMBEDDINGS):
            # Scoring people who have none would make it look worse than it is.
            is_lacking = per_person(passes, frame.isna().all(axis=1).to_numpy()) > 0
            risks[features] = risks[features].mask(is_lacking)
        if learner == HEADLINE_LEARNER and features == fullest(population, modelled):
            modality_of = {column: column.partition(":")[0] for column in frame.columns}
            share = attribution.shap_shares(own, frame, passes, modality_of)
            shares = pd.DataFrame(
                {"features": features, "modality": share.index, "share": share.array}
            )
    scores = pd.DataFrame(risks).rename_axis("participant_id").reset_index()
    return Fused(
        scores.assign(population=population, learner=learner),
        shares.assign(population=population),
        fitted,
    )
