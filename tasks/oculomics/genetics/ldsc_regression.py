"""The weighted line that LD score regression fits, with its block jackknife."""

from dataclasses import dataclass, replace

import numpy as np

from oculomics.kernels import kernel

BLOCKS = 200
FITS = 3
"""Each takes its weights from the one before."""
TWO_STEP_CHI2 = 30
MIN_INTERCEPT = 0.01
"""In the weights only. A chi-squared's expected value must be positive."""


@dataclass(frozen=True)
class Design:
    """For each variant, in order along the genome."""

    n: np.ndarray
    x: np.ndarray
    """n l / M, where l is its LD score."""
    floored: np.ndarray
    """The same with l at least 1, as a true score is. Variances are taken from this."""
    share: np.ndarray
    """How much it counts: less, if its neighbours repeat it."""

    @classmethod
    def of(cls, n: np.ndarray, scores: np.ndarray, weight_scores: np.ndarray, m: float) -> "Design":
        """`m` is the number of variants that the slope is to cover."""
        per_variant = np.divide(n, m, dtype=float)
        share = 1 / np.maximum(weight_scores, 1)
        return cls(n, per_variant * scores, per_variant * np.maximum(scores, 1), share)


@dataclass(frozen=True)
class Line:
    """Each holds the estimate, and then its value without each block in turn."""

    slope: np.ndarray
    intercept: np.ndarray

    def expected_chi2(self, design: Design) -> np.ndarray:
        """For each variant, with the line held to possible values."""
        slope, intercept = np.clip(self.slope[0], 0, 1), max(self.intercept[0], MIN_INTERCEPT)
        expected: np.ndarray = intercept + slope * design.floored
        return expected


def with_error(values: np.ndarray) -> tuple[float, float]:
    """An estimate and its standard error, from values laid out as a `Line`'s are."""
    return values[0], np.sqrt((len(values) - 2) * values[1:].var())


def fit_heritability(
    chi2: np.ndarray, design: Design, *, two_step: bool = False, intercept: float | None = None
) -> Line:
    """Fit E[chi2] = a + h2 x (Bulik-Sullivan et al. 2015, Nat Genet 47:291), unless a is given.

    In two steps, a comes from the small statistics alone, so that a few large effects cannot
    sway it.
    """
    start = (chi2.mean() - 1) / design.x.mean(), 1.0
    if not two_step or intercept is not None:
        return _fit(chi2, design, _edges(len(chi2)), start, intercept=intercept)
    is_small = chi2 < TWO_STEP_CHI2
    small = np.flatnonzero(is_small)
    edges = np.concatenate([[0], small[_edges(len(small))[1:-1]], [len(chi2)]])
    # LDSC's first step discounts a larger sample once more. Any weights are valid, and these
    # reproduce its intercepts when n varies.
    floored = design.floored * (design.n / design.n.mean(dtype=float))
    first = _fit(
        chi2, replace(design, floored=floored, share=design.share * is_small), edges, start
    )
    second = _fit(chi2, design, edges, start, intercept=first.intercept[0])
    # An error in the intercept moves the second step's slope by this much, the other way.
    _, x, xx, _, _ = _sums(chi2, design, edges, start, None).sum(axis=0)
    return Line(second.slope - x / xx * (first.intercept - first.intercept[0]), first.intercept)


def fit_covariance(products: np.ndarray, design: Design, variances: np.ndarray) -> Line:
    """Fit E[z1 z2] = a + rho x (Bulik-Sullivan et al. 2015, Nat Genet 47:1236).

    The design's n is sqrt(n1 n2), and `variances` is the product of the two expected chi2.
    """
    start = products.mean() / design.x.mean(), 0.0
    return _fit(products, design, _edges(len(products)), start, variances)


def _edges(count: int) -> np.ndarray:
    return np.linspace(0, count, min(BLOCKS, count) + 1).astype(np.int64)


def _fit(
    y: np.ndarray,
    design: Design,
    edges: np.ndarray,
    line: tuple[float, float],
    variances: np.ndarray | None = None,
    intercept: float | None = None,
) -> Line:
    for _ in range(FITS):
        blocks = _sums(y, design, edges, line, variances)
        w, wx, wxx, wy, wxy = (blocks.sum(axis=0) - np.vstack([np.zeros(5), blocks])).T
        if intercept is None:
            intercepts = (wxx * wy - wx * wxy) / (w * wxx - wx**2)
        else:
            intercepts = np.full(len(w), intercept)
        slopes = (wxy - intercepts * wx) / wxx
        line = slopes[0], intercepts[0]
    return Line(slopes, intercepts)


def _sums(
    y: np.ndarray,
    design: Design,
    edges: np.ndarray,
    line: tuple[float, float],
    variances: np.ndarray | None,
) -> np.ndarray:
    """Weighted against y's variance under a line: E[y]^2, plus `variances` for two traits."""
    lowest = (0, MIN_INTERCEPT) if variances is None else (-1, -np.inf)
    slope, intercept = np.clip(line, lowest, (1, np.inf))
    return _block_sums(
        y, design.x, design.floored, design.share, variances, slope, intercept, edges
    )


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def _block_sums(
    y: np.ndarray,
    x: np.ndarray,
    floored: np.ndarray,
    share: np.ndarray,
    variances: np.ndarray | None,
    slope: float,
    intercept: float,
    edges: np.ndarray,
) -> np.ndarray:
    """`blocks x 5`: the sums of w, wx, wxx, wy and wxy."""
    sums = np.empty((len(edges) - 1, 5))
    for block in range(len(sums)):
        w = wx = wxx = wy = wxy = 0.0
        # Unsigned indices need no check for wrapping, which lets the loop be vectorised.
        for j in range(np.uint64(edges[block]), np.uint64(edges[block + 1])):
            variance = (intercept + slope * floored[j]) ** 2
            if variances is not None:
                variance += variances[j]
            weight = share[j] / variance
            w += weight
            wx += weight * x[j]
            wxx += weight * x[j] * x[j]
            wy += weight * y[j]
            wxy += weight * x[j] * y[j]
        sums[block] = w, wx, wxx, wy, wxy
    return sums
