"""XGBoost, tuned on inner folds and then refitted on all its training people."""

import itertools
import json
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xgboost as xgb

from oculomics.fusion.crossfit import Training
from oculomics.fusion.linear import LinearModel, fit_logistic
from oculomics.fusion.options import Boosting


@dataclass(frozen=True)
class BoostedModel:
    """Trees, added to a linear model's log odds if they started from one."""

    booster: xgb.Booster
    chosen: dict[str, float]
    start: LinearModel | None

    def margin(self, x: np.ndarray) -> np.ndarray:
        """Log odds for each row."""
        return self.booster.predict(_matrix(x, self.start), output_margin=True)

    def contributions(self, x: np.ndarray) -> np.ndarray:
        """`rows x columns` SHAP values of the trees, in log odds."""
        return self.booster.predict(_matrix(x, self.start), pred_contribs=True)[:, :-1]

    def describe(self) -> dict[str, object]:
        """The whole model, as JSON."""
        return {
            "chosen": self.chosen,
            "start": self.start and self.start.describe(),
            "booster": json.loads(self.booster.save_raw("json")),
        }

    @classmethod
    def restore(cls, described: dict[str, Any]) -> Self:
        """The model that `describe` gave."""
        booster = xgb.Booster(model_file=bytearray(json.dumps(described["booster"]).encode()))
        start = described["start"] and LinearModel.restore(described["start"])
        return cls(booster, described["chosen"], start)


def fit_boosted(
    training: Training,
    options: Boosting,
    seed: int,
    *,
    increasing: Collection[str] = (),
    start: LinearModel | None = None,
) -> BoostedModel:
    """Risk may only rise with the predictors in `increasing`, which steadies a small sample."""
    matrix = _matrix(training.x, start, training.is_case)
    rising = [int(source in increasing) for source in training.sources]
    fixed: dict[str, Any] = {
        "objective": "binary:logistic",
        "eta": options.learning_rate,
        "alpha": options.l1,
        "lambda": options.l2,
        "subsample": options.subsample,
        "max_bin": 64,
        "seed": seed,
    } | ({"monotone_constraints": str(tuple(rising)).replace(",)", ")")} if any(rising) else {})
    inner = [(matrix.slice(fit), matrix.slice(tune)) for fit, tune in training.inner]
    trials = []
    for depth, weight in itertools.product(options.max_depth, options.min_child_weight):
        candidate = {"max_depth": depth, "min_child_weight": weight}
        loss, rounds = _tune(fixed | candidate, inner[: options.inner_folds], options)
        trials.append((loss, rounds, candidate))
    _, rounds, best = min(trials, key=lambda trial: trial[0])
    booster = xgb.train(fixed | best, matrix, num_boost_round=rounds)
    return BoostedModel(booster, best | {"rounds": rounds}, start)


def fit_boosted_mean(training: Training, options: Boosting, seed: int) -> BoostedModel:
    """Boost from a logistic model of the columns' mean, for columns that estimate one thing.

    Trees alone would round a single column into steps, and lose to a plain average of many.
    """
    mean = training.x.mean(axis=1, keepdims=True)
    line = fit_logistic(Training(mean, training.is_case, ["mean"], training.inner))
    width = training.x.shape[1]
    start = LinearModel(np.repeat(line.coefficients / width, width), line.intercept)
    return fit_boosted(training, options, seed, start=start)


def _tune(
    parameters: dict[str, Any], inner: list[tuple[xgb.DMatrix, xgb.DMatrix]], options: Boosting
) -> tuple[float, int]:
    """The best mean validation loss, and the rounds that reach it.

    `xgboost.cv` does the same, but also scores the training rows in every round.
    """
    boosters = [xgb.Booster(parameters, pair) for pair in inner]
    best = np.inf, 0
    for done in range(options.rounds):
        loss = 0.0
        for booster, (fit, tune) in zip(boosters, inner, strict=True):
            booster.update(fit, done)
            loss += float(booster.eval(tune).rpartition(":")[2]) / len(inner)
        best = min(best, (loss, done + 1))
        if done + 1 - best[1] >= options.patience_rounds:
            break
    return best


def _matrix(
    x: np.ndarray, start: LinearModel | None, is_case: np.ndarray | None = None
) -> xgb.DMatrix:
    return xgb.DMatrix(x, label=is_case, base_margin=start.margin(x) if start else None)
