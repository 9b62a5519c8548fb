"""Fitting a learner once per paired fold, so that nobody is scored by a model that saw them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
import pandas as pd

from oculomics.cohort.folds import PAIRED, model_of
from oculomics.fusion.encoding import Encoding


class Model(Protocol):
    """A fitted learner."""

    def margin(self, x: np.ndarray) -> np.ndarray:
        """Log odds for each row."""

    def describe(self) -> dict[str, object]:
        """The whole model, as JSON."""


M = TypeVar("M", bound=Model)


@dataclass(frozen=True)
class Training:
    """All that a learner is shown."""

    x: np.ndarray
    is_case: np.ndarray
    sources: list[str]
    """The predictor behind each column."""
    inner: list[tuple[np.ndarray, np.ndarray]]
    """Rows to fit and rows to validate on, for each training fold in turn."""


@dataclass(frozen=True)
class CrossFit(Generic[M]):
    """Five models, and each pass's log odds from the one it belongs to."""

    models: list[tuple[Encoding, M]]
    margin: np.ndarray

    def describe(self) -> list[dict[str, object]]:
        """Every model, as JSON."""
        return [
            {"encoding": asdict(encoding)} | model.describe() for encoding, model in self.models
        ]


def cross_fit(
    fit: Callable[[Training], M], predictors: pd.DataFrame, passes: pd.DataFrame
) -> CrossFit[M]:
    """Both frames have a row for each pass. `passes` has `fold`, `is_test` and `is_case`."""
    owner = model_of(passes["fold"].to_numpy(), PAIRED)
    is_test, is_case = passes["is_test"].to_numpy(), passes["is_case"].to_numpy()
    models = []
    for number in range(PAIRED):
        rows = ~is_test & (owner != number)
        frame = predictors[rows]
        encoding = Encoding.fit(frame)
        turns = [owner[rows] == (number + turn) % PAIRED for turn in range(1, PAIRED)]
        inner = [(np.flatnonzero(~tune), np.flatnonzero(tune)) for tune in turns]
        model = fit(Training(encoding.apply(frame), is_case[rows], encoding.sources, inner))
        models.append((encoding, model))
    return _applied(models, predictors, passes)


def cross_apply(
    restore: Callable[[dict[str, Any]], M],
    described: list[dict[str, Any]],
    predictors: pd.DataFrame,
    passes: pd.DataFrame,
) -> CrossFit[M]:
    """The same with the models that `CrossFit.describe` gave. `passes` needs only `fold`."""
    models = [(Encoding(**each["encoding"]), restore(each)) for each in described]
    return _applied(models, predictors, passes)


def _applied(
    models: list[tuple[Encoding, M]], predictors: pd.DataFrame, passes: pd.DataFrame
) -> CrossFit[M]:
    owner, margin = model_of(passes["fold"].to_numpy(), PAIRED), np.empty(len(passes))
    for number, (encoding, model) in enumerate(models):
        if (rows := owner == number).any():
            margin[rows] = model.margin(encoding.apply(predictors[rows]))
    return CrossFit(models, margin)
