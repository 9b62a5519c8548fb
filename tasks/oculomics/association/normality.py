"""How near the features are to independent normal variables."""

import numpy as np
import pandas as pd
from scipy import stats

from oculomics.association.pearson import pearson_scan

MIN_PEOPLE = 20


def describe(features: pd.DataFrame) -> pd.DataFrame:
    """Each feature's moments, D'Agostino and Pearson's test, and its most correlated other.

    Kurtosis is the excess over the normal's. `closest` goes by size, and `correlation` keeps its
    sign. Whatever too few people or a constant feature leave undefined is NaN.
    """
    features = features.astype(float)
    shapes = np.full((features.shape[1], 3), np.nan)
    for row, (_, column) in zip(shapes, features.items(), strict=True):
        if len(values := column.dropna().to_numpy()) >= MIN_PEOPLE and np.ptp(values):
            row[:] = stats.skew(values), stats.kurtosis(values), stats.normaltest(values).pvalue
    pairs = pearson_scan(features, features, None, outlier_sd=None, min_people=3)
    pairs = pairs[(pairs["feature"] != pairs["outcome"]) & pairs["estimate"].notna()]
    closest = pairs.sort_values("estimate", key=np.abs, ascending=False, kind="stable")
    closest = closest.drop_duplicates("feature").set_index("feature")
    described = pd.DataFrame({"mean": features.mean(), "sd": features.std()})
    described[["skewness", "kurtosis", "normality_p"]] = shapes
    return described.assign(
        closest=closest["outcome"], correlation=closest["estimate"], n=features.count()
    ).reset_index(names="feature")
