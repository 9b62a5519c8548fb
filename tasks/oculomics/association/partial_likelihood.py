"""One Cox model: Efron's partial likelihood, and Newton's method on it."""

import math
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from oculomics.association.frames import NEGLIGIBLE
from oculomics.kernels import kernel

MAX_EVALUATIONS = 100
TOLERANCE = 1e-7
"""The last step, per standard deviation of each predictor."""
TAYLOR = tuple(1 / math.factorial(power) for power in range(12, -1, -1))


class RiskSets(NamedTuple):
    """People from the latest time to the earliest, so that every risk set is a prefix.

    For the k-th distinct time of an event, `cuts[2k]:cuts[2k + 1]` are the censored who join the
    risk set, and `cuts[2k + 1]:cuts[2k + 2]` have the event.
    """

    people: np.ndarray
    """Without those censored before the first event, who bear on nothing."""
    cuts: np.ndarray

    @classmethod
    def of(cls, people: np.ndarray, time: np.ndarray, event: np.ndarray) -> Self:
        """For some rows of `time` and `event`, among which there is an event."""
        people = people[np.lexsort((event[people], -time[people]))]
        cases = np.flatnonzero(event[people])
        _, firsts, tied = np.unique(-time[people[cases]], return_index=True, return_counts=True)
        cuts = np.r_[0, np.column_stack([cases[firsts], cases[firsts] + tied]).ravel()]
        return cls(people[: cuts[-1]], cuts.astype(np.uint64))

    def ranks(self) -> np.ndarray:
        """Each event's rank among the events, from the latest. Ties share their mean rank."""
        tied = np.diff(self.cuts)[1::2].astype(int)
        return np.repeat(np.cumsum(tied) - (tied - 1) / 2, tied)


@dataclass(frozen=True)
class Fit:
    """A maximum, or the limit that the likelihood rises to as some coefficients run away."""

    beta: np.ndarray
    covariance: np.ndarray
    is_determined: np.ndarray
    """For each coefficient: it neither ran away, nor can others stand in for it."""
    schoenfeld: np.ndarray
    """Residuals, as `predictors x events`."""


def maximise(z: np.ndarray, cuts: np.ndarray, start: np.ndarray) -> Fit | None:
    """Newton's method with step halving, for standardised `predictors x people`. None on failure.

    A direction is left alone once the likelihood is flat along it. So when only men have a
    disease, women's hazard goes to nothing, and the other coefficients are those among men.
    """
    beta, step, best = start, np.zeros_like(start), -np.inf
    events = int(np.diff(cuts)[1::2].sum())
    floor = NEGLIGIBLE * events
    for _ in range(MAX_EVALUATIONS):
        likelihood, residuals, information = _evaluate(z, beta + step, cuts, events)
        is_finite = np.isfinite(likelihood + information.sum())
        if not (is_finite and likelihood >= best - floor):
            step = step / 2
            continue
        beta, best = beta + step, likelihood
        curvature, axes = np.linalg.eigh(information)
        slope = residuals.sum(axis=1) @ axes
        is_flat = (curvature < floor) & (np.abs(slope) < 100 * floor)
        inverse = np.where(is_flat, 0, 1 / np.maximum(curvature, floor))
        step = axes @ (slope * inverse)
        # Not the gain in likelihood, which also vanishes while a coefficient is running away.
        if np.abs(step).max(initial=0) < TOLERANCE:
            is_determined = axes**2 @ is_flat < NEGLIGIBLE
            return Fit(beta + step, (axes * inverse) @ axes.T, is_determined, residuals)
    return None


@kernel(fastmath={"contract"}, forceinline=True)
def _exp(x: float) -> float:
    """Without a call to the C library, a loop over this is vectorised."""
    x = min(max(x, -709.0), 710.0)
    twos = np.floor(x * (1 / math.log(2)) + 0.5)
    rest, series = x - twos * math.log(2), 0.0
    for coefficient in TAYLOR:
        series = series * rest + coefficient
    return series * np.int64((np.int32(twos) + 1023) << 52).view(np.float64)


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def _evaluate(
    z: np.ndarray, beta: np.ndarray, cuts: np.ndarray, events: int
) -> tuple[float, np.ndarray, np.ndarray]:
    """The log likelihood, the Schoenfeld residuals and the information.

    Efron's sums lie on a line between the running sums before and after the tied events. The
    second moments are summed over people, each weighted by their expected number of events.
    """
    p, n = z.shape
    w = np.zeros(n)
    for j in range(p):
        coefficient = beta[j]
        for i in range(n):
            w[i] += coefficient * z[j, i]
    likelihood = 0.0
    for k in range(1, len(cuts), 2):
        for i in range(cuts[k], cuts[k + 1]):
            likelihood += w[i]
    for i in range(n):
        w[i] = _exp(w[i])

    running = np.zeros((len(cuts), p + 1))
    for k in range(1, len(cuts)):
        total = 0.0
        for i in range(cuts[k - 1], cuts[k]):
            total += w[i]
        running[k, p] = running[k - 1, p] + total
        for j in range(p):
            total = 0.0
            for i in range(cuts[k - 1], cuts[k]):
                total += w[i] * z[j, i]
            running[k, j] = running[k - 1, j] + total

    means, residuals, hazard = np.empty((p, events)), np.empty((p, events)), np.zeros(len(cuts))
    event = 0
    for k in range(1, len(cuts), 2):
        for i in range(cuts[k], cuts[k + 1]):
            gone = (i - cuts[k]) / (cuts[k + 1] - cuts[k])
            share = 1 / (gone * running[k, p] + (1 - gone) * running[k + 1, p])
            likelihood += np.log(share)
            hazard[k] += gone * share
            hazard[k + 1] += (1 - gone) * share
            for j in range(p):
                means[j, event] = (gone * running[k, j] + (1 - gone) * running[k + 1, j]) * share
                residuals[j, event] = z[j, i] - means[j, event]
            event += 1

    cumulative = 0.0
    for k in range(len(cuts) - 1, 0, -1):
        cumulative += hazard[k]
        for i in range(cuts[k - 1], cuts[k]):
            w[i] *= cumulative
    information = np.empty((p, p))
    for j in range(p):
        for m in range(j + 1):
            total = 0.0
            for i in range(n):
                total += w[i] * z[j, i] * z[m, i]
            for event in range(events):
                total -= means[j, event] * means[m, event]
            information[j, m] = information[m, j] = total
    return likelihood, residuals, information
