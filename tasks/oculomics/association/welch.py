"""Welch's test of every feature between the two groups of every outcome."""

import numpy as np
import pandas as pd
from scipy import special

from oculomics.association import frames


def welch_scan(
    features: pd.DataFrame, groups: pd.DataFrame, *, min_per_group: int = 30
) -> pd.DataFrame:
    """The mean of group 1 less that of group 0. NaN in `groups` leaves a person out."""
    x, labels, _ = frames.aligned(features, groups)
    frames.require_binary(labels, groups.columns)
    members = np.stack([labels == 0, labels == 1]).astype(float)
    n = ~np.isnan(x.T) @ members
    x = frames.centred(x)
    sums, squares = x.T @ members, x.T**2 @ members
    with np.errstate(all="ignore"):
        means = sums / n
        spread = np.maximum(squares - sums * means, 0)
        variances = spread / (n - 1) / n
        estimate, error = means[1] - means[0], np.sqrt(variances.sum(axis=0))
        df = error**4 / (variances**2 / (n - 1)).sum(axis=0)
        p = 2 * special.stdtr(df, -np.abs(estimate / error))
    is_constant = spread.sum(axis=0) <= frames.NEGLIGIBLE * squares.sum(axis=0)
    is_few = n.min(axis=0) < max(min_per_group, 2)
    status = np.select([is_few, is_constant], [frames.TOO_FEW, frames.CONSTANT], frames.OK)
    return frames.scan_rows(
        features.columns, groups.columns, status, n.sum(axis=0), n[1],
        estimate=estimate, standard_error=error, p_value=p,
    )  # fmt: skip
