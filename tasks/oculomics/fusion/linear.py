"""Logistic regression and the lasso. Missing values take the training mean."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from oculomics.fusion.crossfit import Training

PATH_LENGTH = 12
PATH_RATIO = 300


@dataclass(frozen=True)
class LinearModel:
    """Log odds that are linear in the encoded predictors."""

    coefficients: np.ndarray
    intercept: float

    def margin(self, x: np.ndarray) -> np.ndarray:
        """Log odds for each row."""
        margin: np.ndarray = np.nan_to_num(x) @ self.coefficients + self.intercept
        return margin

    def describe(self) -> dict[str, object]:
        """The whole model, as JSON."""
        return {"coefficients": self.coefficients.tolist(), "intercept": self.intercept}


def fit_logistic(training: Training) -> LinearModel:
    """A unit ridge penalty keeps collinear IDPs and rare levels finite, and changes little else."""
    return _fit(LogisticRegression(solver="newton-cholesky"), training.x, training.is_case)


def fit_lasso(training: Training) -> LinearModel:
    """Follow the penalty down from where every coefficient is 0, until validation worsens twice."""
    x, is_case = np.nan_to_num(training.x), training.is_case
    strongest = max(float(np.abs((is_case - is_case.mean()) @ x).max()) / len(x), 1e-6)
    fit, tune = training.inner[0]
    losses: dict[float, float] = {}
    for penalty in np.geomspace(strongest, strongest / PATH_RATIO, PATH_LENGTH):
        margin = _lasso(x[fit], is_case[fit], penalty).margin(x[tune])
        losses[penalty] = log_loss(is_case[tune], expit(margin), labels=[False, True])
        if len(losses) - np.argmin(list(losses.values())) > 2:
            break
    return _lasso(x, is_case, min(losses, key=losses.__getitem__))


def _lasso(x: np.ndarray, is_case: np.ndarray, penalty: float) -> LinearModel:
    # liblinear penalises the intercept too, unless its column is scaled up.
    learner = LogisticRegression(
        C=1 / (penalty * len(x)),
        l1_ratio=1,
        solver="liblinear",
        intercept_scaling=100,
        tol=1e-4,
        max_iter=1_000,
        random_state=0,
    )
    return _fit(learner, x, is_case)


def _fit(learner: LogisticRegression, x: np.ndarray, is_case: np.ndarray) -> LinearModel:
    learner.fit(np.nan_to_num(x).astype(float), is_case)
    return LinearModel(learner.coef_[0], float(learner.intercept_[0]))
