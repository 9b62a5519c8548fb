"""Fitting one of the study's learners to one combination of predictors."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from oculomics.fusion import boosting, linear
from oculomics.fusion.crossfit import CrossFit, Model, Training, cross_fit
from oculomics.fusion.options import Boosting, Learner
from oculomics.studies.risk.features import RISK_SCORES


def fit_combination(
    features: str,
    frames: Mapping[str, pd.DataFrame],
    passes: pd.DataFrame,
    learner: Learner,
    options: Boosting | None,
    seed: int,
) -> tuple[pd.DataFrame, CrossFit[Any]]:
    """The predictors' columns side by side, and the five models of them."""

    def fit(rows: Training) -> Model:
        if learner == "xgboost" and options:
            rising = [f"{name}:{name}" for name in RISK_SCORES]
            return boosting.fit_boosted(rows, options, seed, increasing=rising)
        return linear.fit_lasso(rows) if learner == "lasso" else linear.fit_logistic(rows)

    frame = pd.concat([frames[name] for name in features.split("+")], axis=1)
    return frame, cross_fit(fit, frame, passes)
