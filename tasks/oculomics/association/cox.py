"""Cox models of many outcomes, each on one feature at a time beside the covariates."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from oculomics import threads
from oculomics.association import frames
from oculomics.association.partial_likelihood import Fit, RiskSets, maximise
from oculomics.errors import BadInputError


class _Test(NamedTuple):
    n: int = 0
    n_cases: int = 0
    status: str = frames.TOO_FEW
    estimate: float = np.nan
    standard_error: float = np.nan
    hazards_p: float = np.nan


def cox_scan(
    features: pd.DataFrame,
    times: pd.DataFrame,
    events: pd.DataFrame,
    covariates: pd.DataFrame | None,
    *,
    min_per_group: int = 30,
    min_censored: int | None = None,
) -> pd.DataFrame:
    """Log hazard ratios per unit of each feature, with Efron's ties and Wald's test.

    `times` and `events` have a column per outcome, and NaN for those outside its analysis. The
    groups are the cases and the censored, unless `min_censored` sets the latter apart.
    """
    wanted = np.ones((features.shape[1], times.shape[1]), bool)
    least = min_per_group, min_per_group if min_censored is None else min_censored
    found = _scan(features, times, events, covariates, wanted, least)
    estimate, error = found["estimate"], found["standard_error"]
    return frames.scan_rows(
        features.columns, times.columns, found["status"], found["n"], found["n_cases"],
        estimate=estimate, standard_error=error, p_value=special.chdtrc(1, (estimate / error) ** 2),
    )  # fmt: skip


def check_hazards(
    features: pd.DataFrame,
    times: pd.DataFrame,
    events: pd.DataFrame,
    covariates: pd.DataFrame | None,
    pairs: pd.DataFrame,
) -> np.ndarray:
    """For each row's `feature` and `outcome`, the p-value that the hazard ratio is constant.

    This is Grambsch and Therneau's (1994) test of the scaled Schoenfeld residuals against the rank
    of time. It is NaN where the model cannot be fitted, or every event is at one time.
    """
    (rows, used), (columns, outcomes) = (pairs[name].factorize() for name in ("feature", "outcome"))
    wanted = np.zeros((len(used), len(outcomes)), bool)
    wanted[rows, columns] = True
    found = _scan(features[used], times[outcomes], events, covariates, wanted, (1, 0))
    return np.asarray(found["hazards_p"][rows, columns])


def _scan(
    features: pd.DataFrame,
    times: pd.DataFrame,
    events: pd.DataFrame,
    covariates: pd.DataFrame | None,
    wanted: np.ndarray,
    least: tuple[int, int],
) -> np.ndarray:
    """A record of `_Test` for each feature and outcome."""
    x, time, event, c = frames.aligned(
        features, times, events[times.columns], covariates=covariates
    )
    frames.require_binary(event, times.columns)
    if len(bad := times.columns[((time < 0) & ~np.isnan(event)).any(axis=0)]):
        raise BadInputError(
            f"Negative times are in {', '.join(map(str, bad))}. Leave the time blank for anyone "
            "who had the event before follow-up began."
        )
    x = np.asfortranarray(x)
    patterns = list(frames.patterns(x))
    found = np.empty(wanted.shape, list(zip(_Test._fields, "iiOddd", strict=True)))
    found[:] = _Test()

    def scan_outcome(o: int) -> None:
        is_followed = ~np.isnan(time[:, o] + event[:, o])
        for is_present, alike in patterns:
            if not (chosen := [f for f in alike if wanted[f, o]]):
                continue
            people = np.flatnonzero(is_followed & is_present)
            n, cases = len(people), int(event[people, o].sum())
            if cases < max(least[0], 1) or n - cases < least[1]:
                found[chosen, o] = _Test(n, cases)
                continue
            sets = RiskSets.of(people, time[:, o], event[:, o])
            tests = _tests([x[:, f] for f in chosen], c, sets, _Test(n, cases))
            found[chosen, o] = list(tests)

    list(threads.in_order(scan_outcome, range(times.shape[1])))
    return found


def _tests(
    features: list[np.ndarray], covariates: np.ndarray, sets: RiskSets, counted: _Test
) -> Iterator[_Test]:
    """Every fit starts from that of the covariates alone, which leaves it three or four steps."""
    n, ranks = len(sets.people), sets.ranks()
    z = np.ascontiguousarray(frames.basis(covariates[sets.people]).T * np.sqrt(n))
    null = maximise(z[1:], sets.cuts, np.zeros(len(z) - 1))
    for feature in features:
        # The feature takes the constant's row, and changing it by covariates keeps its coefficient.
        x = feature[sets.people]
        x -= x[0]
        x -= x.mean()
        squares = x @ x
        x -= (z[1:] @ x / n) @ z[1:]
        if x @ x <= frames.NEGLIGIBLE * squares:
            yield counted._replace(status=frames.CONSTANT)
            continue
        np.divide(x, sd := np.sqrt(x @ x / n), out=z[0])
        fit = null and maximise(z, sets.cuts, np.r_[0, null.beta])
        if fit and fit.is_determined[0]:
            error = np.sqrt(fit.covariance[0, 0]) / sd
            yield _Test(*counted[:2], frames.OK, fit.beta[0] / sd, error, _hazards_p(fit, ranks))
        else:
            yield counted._replace(status=frames.NOT_CONVERGED)


def _hazards_p(fit: Fit, ranks: np.ndarray) -> float:
    g = ranks - ranks.mean()
    trend = fit.covariance[0] @ fit.schoenfeld @ g
    variance = fit.covariance[0, 0] * (g @ g) / len(g)
    return float(special.chdtrc(1, trend**2 / variance)) if variance else np.nan
