"""Grouping traits that go together, to arrange a report by theme."""

import numpy as np
import pandas as pd
from sklearn.cluster import HDBSCAN
from sklearn.metrics import pairwise_distances
from sklearn.preprocessing import robust_scale

from oculomics.association import frames

MIN_PEOPLE = 30
MIN_COVERAGE = 2 / 3


def group_traits(traits: pd.DataFrame, min_cluster_size: int) -> pd.Series:
    """Each trait's cluster from 0, or -1, by HDBSCAN's leaves on robustly scaled values.

    Only the traits that most of the best-measured people have are clustered, on those people. The
    blanks that remain count as medians.
    """
    labels = np.full(traits.shape[1], -1)
    values, _ = frames.aligned(traits)
    values = values[_best_measured(~np.isnan(values))]
    is_shared = (~np.isnan(values)).sum(axis=0) >= max(MIN_PEOPLE, MIN_COVERAGE * len(values))
    is_shared &= frames.varies(values)
    if is_shared.sum() >= (size := max(min_cluster_size, 2)):
        points = np.nan_to_num(robust_scale(values[:, is_shared])).T
        model = HDBSCAN(size, metric="precomputed", cluster_selection_method="leaf", copy=True)
        labels[is_shared] = model.fit_predict(pairwise_distances(points))
    return pd.Series(labels, index=traits.columns, name="cluster")


def _best_measured(present: np.ndarray) -> np.ndarray:
    """Those who have the trait that overlaps most, and nearly as many as their top tenth have."""
    if not present.any():
        return np.zeros(len(present), bool)
    counts = present.sum(axis=1)
    has_anchor = present[:, np.einsum("i,it->t", counts, present).argmax()]
    top = np.sort(counts[has_anchor])[-max(MIN_PEOPLE, has_anchor.sum() // 10) :]
    return np.asarray(has_anchor & (counts >= 0.9 * top[0]))
