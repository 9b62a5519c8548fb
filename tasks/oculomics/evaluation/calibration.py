"""Whether predicted probabilities can be taken at face value."""

import numpy as np
import pandas as pd

from oculomics.evaluation.estimate import Estimate

MAX_BINS = 10
MIN_BIN = 20


def brier(probability: np.ndarray, is_case: np.ndarray) -> Estimate:
    """The mean squared error."""
    errors = np.square(probability - is_case)
    value, low, high = Estimate.normal(errors.mean(), errors.std(ddof=1) / np.sqrt(len(errors)))
    return Estimate(value, max(low, 0), min(high, 1))


def observed_to_expected(probability: np.ndarray, is_case: np.ndarray) -> Estimate:
    """Cases seen over cases predicted."""
    return ratio_with_interval(is_case.sum() / probability.sum(), len(is_case), is_case.sum())


def ratio_with_interval(ratio: float, n: int, n_cases: int) -> Estimate:
    """For a ratio of cases seen to cases predicted. It is symmetric on the log scale."""
    error = np.sqrt((1 - n_cases / n) / n_cases)
    return Estimate(*np.exp(Estimate.normal(np.log(ratio), error)))


def calibration_bins(probability: np.ndarray, is_case: np.ndarray) -> pd.DataFrame:
    """Mean `predicted` and `observed` risk in bins of about equal size. Ties share a bin."""
    bins = int(np.clip(len(probability) // MIN_BIN, 1, MAX_BINS))
    people = pd.DataFrame({"predicted": probability, "observed": is_case.astype(float)})
    number = ((people["predicted"].rank(method="min") - 1) * bins // len(people)).astype(int)
    # Ties can leave a bin with a person or two, whose outcomes it would publish.
    large = number.where(number.groupby(number).transform("size") >= MIN_BIN // 2)
    number = large.loc[people["predicted"].sort_values().index].ffill().bfill().fillna(0)
    grouped = people.groupby(number.astype(int).rename("bin"))
    return grouped.mean().assign(n=grouped.size()).reset_index()
