"""What a study may set about its learners."""

from dataclasses import dataclass
from typing import Annotated, Literal

from oculomics.limits import Limits

Learner = Literal["xgboost", "logistic", "lasso"]
InnerFolds = Annotated[int, Limits(ge=1, le=4)]


@dataclass(frozen=True)
class Boosting:
    """XGBoost. Every pairing of depth and child weight is tried on the inner validation folds."""

    max_depth: Annotated[tuple[Annotated[int, Limits(gt=0)], ...], Limits(min_length=1)] = (
        1,
        2,
        3,
        5,
    )
    """Candidate depths of tree."""
    min_child_weight: Annotated[
        tuple[Annotated[float, Limits(ge=0)], ...], Limits(min_length=1)
    ] = (1.0, 10.0)
    """Candidate least weights of a leaf."""
    learning_rate: Annotated[float, Limits(gt=0, le=1)] = 0.05
    """Shrinkage of each tree."""
    rounds: Annotated[int, Limits(gt=0)] = 2_000
    """At most."""
    patience_rounds: Annotated[int, Limits(gt=0)] = 30
    """Boosting stops after this many rounds without a better validation log loss."""
    l1: Annotated[float, Limits(ge=0)] = 0.1
    """Penalty on the leaves' absolute values."""
    l2: Annotated[float, Limits(ge=0)] = 0.5
    """Penalty on their squares."""
    subsample: Annotated[float, Limits(gt=0, le=1)] = 0.7
    """Share of people that each tree sees."""
    inner_folds: InnerFolds = 4
    """How many of a model's four training folds take a turn at validation."""
