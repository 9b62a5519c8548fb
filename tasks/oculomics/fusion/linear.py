"""Logistic regression and the lasso. Missing values take the training mean."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import expit, logit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, lasso_path

from oculomics.fusion.crossfit import Training

PATH_LENGTH = 12
PATH_RATIO = 300
MAX_NEWTON_STEPS = 50
TOLERANCE = 1e-7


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

    @classmethod
    def restore(cls, described: dict[str, Any]) -> Self:
        """The model that `describe` gave."""
        return cls(np.array(described["coefficients"], float), described["intercept"])


def fit_logistic(training: Training) -> LinearModel:
    """A unit ridge penalty keeps collinear IDPs and rare levels finite, and changes little else."""
    learner = LogisticRegression(solver="newton-cholesky")
    learner.fit(np.nan_to_num(training.x).astype(float), training.is_case)
    return LinearModel(learner.coef_[0], float(learner.intercept_[0]))


def fit_lasso(training: Training) -> LinearModel:
    """Lower the penalty from where every coefficient is 0, until validation worsens twice."""
    x, is_case = np.nan_to_num(training.x), training.is_case
    strongest = max(float(np.abs((is_case - is_case.mean()) @ x).max()) / len(x), 1e-6)
    fit, tune = ((x[rows], is_case[rows]) for rows in training.inner[0])
    model = LinearModel(np.zeros(x.shape[1]), float(logit(is_case.mean())))
    path = []
    for penalty in np.geomspace(strongest, strongest / PATH_RATIO, PATH_LENGTH):
        model = solve_lasso(*fit, penalty, model)
        path.append((_log_loss(*tune, model), penalty, model))
        best = min(path, key=lambda point: point[0])
        if len(path) > 2 and best[1] > path[-2][1]:
            break
    return solve_lasso(x, is_case, best[1], best[2])


def solve_lasso(
    x: np.ndarray, is_case: np.ndarray, penalty: float, start: LinearModel
) -> LinearModel:
    """Minimise the mean log loss plus `penalty` times the coefficients' absolute sum.

    These are glmnet's proximal Newton steps (Friedman et al. 2010). Each reads the people once,
    where scikit-learn's logistic solvers read them hundreds of times on collinear predictors.
    """

    def objective(model: LinearModel) -> float:
        return _log_loss(x, is_case, model) + penalty * float(np.abs(model.coefficients).sum())

    model, value = start, objective(start)
    for _ in range(MAX_NEWTON_STEPS):
        coefficients, intercept = _newton_target(x, is_case, penalty, model)
        for step in 0.5 ** np.arange(10):
            trial = LinearModel(
                model.coefficients + step * (coefficients - model.coefficients),
                model.intercept + step * (intercept - model.intercept),
            )
            if (gain := value - objective(trial)) >= 0:
                model, value = trial, value - gain
                break
        if gain < TOLERANCE:
            break
    return model


def _newton_target(
    x: np.ndarray, is_case: np.ndarray, penalty: float, model: LinearModel
) -> tuple[np.ndarray, float]:
    p = expit(x @ model.coefficients.astype(x.dtype) + np.float64(model.intercept))
    weight = np.maximum(p * (1 - p), 1e-6).astype(x.dtype)
    # Centring on the weighted means takes the unpenalised intercept out of the problem.
    centre = weight @ x / weight.sum()
    centred = x - centre
    gradient = (is_case - p).astype(x.dtype) @ centred / len(x)
    centred *= np.sqrt(weight)[:, None]
    hessian = (centred.T @ centred).astype(float) / len(x)
    root = np.linalg.cholesky(
        hessian + (1e-5 * hessian.diagonal().max() + 1e-12) * np.eye(len(hessian))
    )
    response = root.T @ model.coefficients + np.linalg.solve(root, gradient)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        solved = lasso_path(
            root.T,
            response,
            alphas=[penalty / len(root)],
            coef_init=model.coefficients.copy(),
            tol=1e-7,
        )
    coefficients = solved[1][:, 0]
    shift = (is_case - p).sum() / weight.sum() - centre @ (coefficients - model.coefficients)
    return coefficients, model.intercept + float(shift)


def _log_loss(x: np.ndarray, is_case: np.ndarray, model: LinearModel) -> float:
    margin = x @ model.coefficients.astype(x.dtype) + np.float64(model.intercept)
    return float(np.logaddexp(0, np.where(is_case, -margin, margin)).mean())
