"""Correcting a scan's p-values for their number."""

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from oculomics.association.frames import OK


def correct(results: pd.DataFrame, alpha: float = 0.05) -> pd.DataFrame:
    """Add `p_bonferroni` within each feature, Benjamini and Hochberg's `q_value`, and `is_hit`.

    Only `ok` rows count as tests, and a hit is below `alpha` by both.
    """
    p = results["p_value"].astype(float).where(results["status"] == OK)
    tests = p.groupby(results["feature"].to_numpy()).transform("count")
    bonferroni = np.minimum(p.to_numpy() * tests.to_numpy(), 1)
    q = np.full(len(p), np.nan)
    q[p.notna()] = false_discovery_control(p.dropna().to_numpy())
    is_hit = (bonferroni < alpha) & (q < alpha)
    return results.assign(p_bonferroni=bonferroni, q_value=q, is_hit=is_hit)
