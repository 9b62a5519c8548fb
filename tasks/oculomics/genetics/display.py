"""One GWAS, thinned to what Manhattan and QQ plots can show."""

import numpy as np
import pandas as pd
from scipy.special import log_ndtr

POINTS = 20_000
NULL_MEDIAN = 0.4549364231195724
"""Of chi-squared with one degree of freedom."""


def log10_p(z: np.ndarray) -> np.ndarray:
    """Minus the logarithm of the two-sided p-value, which cannot underflow."""
    strength: np.ndarray = -(log_ndtr(-np.abs(z.astype(float))) + np.log(2)) / np.log(10)
    return strength


def manhattan(variants: pd.DataFrame, z: np.ndarray) -> pd.DataFrame:
    """The strongest results, and an even sample of the rest."""
    points = variants[["chromosome", "position"]].assign(log10_p=log10_p(z)).dropna()
    strongest = points["log10_p"].rank(ascending=False, method="first") <= POINTS
    strongest.iloc[:: max(1, len(points) // POINTS)] = True
    return points[strongest]


def qq(z: np.ndarray) -> pd.DataFrame:
    """`expected` against `observed`, with the genomic `inflation` on every row."""
    z = z[~np.isnan(z)]
    ranks = np.unique(np.geomspace(1, len(z), 1_000).astype(int))
    return pd.DataFrame(
        {
            "expected": -np.log10((ranks - 0.5) / len(z)),
            "observed": np.sort(log10_p(z))[-ranks],
            "inflation": np.median(np.square(z)) / NULL_MEDIAN,
        }
    )
