"""Effects and errors from a block's sums, with each variant's uncalled people left out."""

import numpy as np

from oculomics.genetics.blocks import Block
from oculomics.genetics.null_models import Panel
from oculomics.kernels import kernel

FIELDS = BETA, SE, N, FREQUENCY, DF = range(5)
ERROR = 1e-3
"""What may remain of the covariates' effect on a variant with missing calls, as a share."""
MAX_TERMS = 500


class Tester:
    """One panel's tests. `exact` makes linear ones least squares, and not score tests."""

    def __init__(self, panel: Panel, min_mac: float, *, exact: bool) -> None:
        self.panel, self.min_mac, self.exact = panel, float(min_mac), exact and panel.is_linear
        self.totals = panel.columns.sum(axis=0, dtype=float)
        self.total_squares = np.square(panel.residuals).sum(axis=0, dtype=float)

    def test(self, block: Block, out: np.ndarray, places: np.ndarray) -> None:
        """Fill `fields x variants x tests`, where `places` says which test each trait is."""
        panel = self.panel
        s = block.sums(panel.columns, panel.weights)
        _test(
            np.ascontiguousarray(s.products), np.ascontiguousarray(s.squares), s.mean, s.sign,
            s.shift, s.uncalled, s.uncalled_counts, panel.columns, panel.bounds, panel.test_bounds,
            self.totals, self.total_squares, panel.is_linear, self.exact, self.min_mac,
            places[panel.traits], out,
        )  # fmt: skip


@kernel(fastmath={"reassoc", "contract", "arcp"}, error_model="numpy")
def _test(
    products: np.ndarray,
    squares: np.ndarray,
    mean: np.ndarray,
    sign: np.ndarray,
    shift: np.ndarray,
    uncalled: np.ndarray,
    uncalled_counts: np.ndarray,
    columns: np.ndarray,
    bounds: np.ndarray,
    test_bounds: np.ndarray,
    totals: np.ndarray,
    total_squares: np.ndarray,
    is_linear: bool,
    exact: bool,
    min_mac: float,
    places: np.ndarray,
    out: np.ndarray,
) -> None:
    designs, first_test = len(bounds) - 1, bounds[-1]
    first_mask, first_weight = first_test + len(places), columns.shape[1] - designs
    called, centred, left = np.empty_like(totals), np.empty_like(totals), np.empty_like(totals)
    explained, work, start = np.empty(designs), np.empty((2, first_test)), 0
    for j in range(len(products)):
        lost = uncalled[start : start + uncalled_counts[j]]
        start += len(lost)
        _sum_rows(columns, lost, called, left)
        for k in range(len(totals)):
            called[k] = totals[k] - called[k]
            centred[k] = products[j, k] - shift[j] * called[k]
        _project(columns, lost, bounds, test_bounds, centred, explained, work)
        for d in range(designs):
            n, w = np.rint(called[first_mask + d]), first_weight + d
            alleles = n * mean[j] + sign[j] * centred[first_mask + d]
            spread = squares[j, d] - shift[j] * (products[j, w] + centred[w])
            v, df = spread - explained[d], n - (bounds[d + 1] - bounds[d]) - exact
            # What is left of a variant that does not vary is float32 rounding.
            varies = v > 1e-4 * max(spread, squares[j, d], 1e-2) and df > 0
            is_tested = varies and min(alleles, 2 * n - alleles) > min_mac - 0.01
            for t in range(test_bounds[d], test_bounds[d + 1]):
                u, variance, place = centred[first_test + t], 1.0, places[t]
                if is_linear:
                    rest = total_squares[t] - left[first_test + t] - exact * u * u / v
                    variance = max(rest, 1e-12 * total_squares[t]) / df
                blank = 0.0 if is_tested and total_squares[t] > 0 else np.nan
                out[BETA, j, place] = sign[j] * u / v + blank
                out[SE, j, place] = np.sqrt(variance / v) + blank
                out[N, j, place] = n
                out[FREQUENCY, j, place] = min(max(alleles / (2 * n), 0), 1) if n else np.nan
                out[DF, j, place] = df if exact else np.inf


@kernel(fastmath=True, forceinline=True)
def _sum_rows(columns: np.ndarray, rows: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> None:
    sums[:], squares[:] = 0, 0
    for person in rows:
        row = columns[person]
        for k in range(len(row)):
            sums[k] += row[k]
            squares[k] += row[k] * row[k]


@kernel(fastmath=True, forceinline=True)
def _project(
    columns: np.ndarray,
    lost: np.ndarray,
    bounds: np.ndarray,
    test_bounds: np.ndarray,
    centred: np.ndarray,
    explained: np.ndarray,
    work: np.ndarray,
) -> None:
    """Find what the covariates explain of a variant, and amend its products with the residuals.

    Leaving out a person with no call equals giving them the genotype that their covariates predict.
    That touches only the missing cells. It is a series, whose terms shrink by about their share.
    """
    first_weight = columns.shape[1] - len(explained)
    for d in range(len(explained)):
        low, high = bounds[d], bounds[d + 1]
        first, last = bounds[-1] + test_bounds[d], bounds[-1] + test_bounds[d + 1]
        a, scores = centred[low:high], centred[first:last]
        term, following = work[0, : len(a)], work[1, : len(a)]
        whole = 0.0
        for k in range(len(a)):
            following[k] = a[k]
            whole += a[k] * a[k]
        explained[d] = size = whole
        for _ in range(MAX_TERMS if len(lost) and whole else 0):
            for k in range(len(a)):
                term[k], following[k] = following[k], 0
            for person in lost:
                weight = columns[person, first_weight + d]
                if weight > 0:
                    basis, predicted = columns[person, low:high], 0.0
                    for k in range(len(a)):
                        predicted += basis[k] * term[k]
                    predicted /= weight
                    for k in range(len(a)):
                        following[k] += basis[k] * predicted
                    residuals = columns[person, first:last]
                    for t in range(len(scores)):
                        scores[t] += predicted * residuals[t]
            size, previous = 0.0, size
            for k in range(len(a)):
                explained[d] += a[k] * following[k]
                size += following[k] * following[k]
            ratio = min(np.sqrt(size / previous), 0.99)
            if np.sqrt(size / whole) * ratio <= ERROR * (1 - ratio):
                break
