"""One GWAS, thinned to what Manhattan and QQ plots can show."""

import numpy as np
import pandas as pd

from oculomics.genetics.significance import log10_p

POINTS = 20_000
NULL_MEDIAN = 0.4549364231195724
"""Of chi-squared with one degree of freedom."""


def _strength(z: np.ndarray) -> np.ndarray:
    strength: np.ndarray = log10_p(z.astype(np.float32), np.full(len(z), np.inf, np.float32))
    return strength


def manhattan(variants: pd.DataFrame, z: np.ndarray) -> pd.DataFrame:
    """The strongest results, and an even sample of the rest."""
    points = variants[["chromosome", "position"]].assign(log10_p=_strength(z)).dropna()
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
            "observed": np.sort(_strength(z))[-ranks],
            "inflation": np.median(np.square(z)) / NULL_MEDIAN,
        }
    )
