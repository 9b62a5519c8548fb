"""Tables that describe one modality's embeddings, and the people who have them."""

import numpy as np
import pandas as pd

from oculomics.association.groups import compare_groups
from oculomics.cohort.characteristics import characterise
from oculomics.cohort.small_counts import MIN_PEOPLE

CLOSE = 0.5
SKEWED, HEAVY = 1, 3
GROUPS = {"cases": "imaged", "controls": "not_imaged"}
GROUPS |= {f"{old}_sd": f"{new}_sd" for old, new in GROUPS.items()}
COMPARISON = ["position", "variable", "level", *GROUPS.values(), "test", "p_value", "n", "n_imaged"]


def pairs(values: pd.DataFrame) -> pd.DataFrame:
    """The correlation of each pair of columns, once."""
    first, second = np.triu_indices(values.shape[1], 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        matrix = np.atleast_2d(np.corrcoef(values, rowvar=False))
    names = {"embedding": values.columns[first], "other": values.columns[second]}
    return pd.DataFrame(names | {"correlation": matrix[first, second]})


def imaged_against_others(known: pd.DataFrame, imaged: pd.Index) -> pd.DataFrame:
    """Each variable in both groups, with a test of the difference. `known` is indexed by person."""
    is_imaged, known = (
        pd.Series(known.index.isin(imaged), known.index),
        known.dropna(axis=1, how="all"),
    )
    if (~is_imaged).sum() < MIN_PEOPLE or known.empty:
        return pd.DataFrame(columns=COMPARISON)
    no_routes = pd.DataFrame(columns=["participant_id", "route"])
    table = characterise(is_imaged, known, no_routes).rename(columns=GROUPS)
    tests = compare_groups(known, is_imaged)[["variable", "test", "p_value"]]
    table = table.merge(tests, how="left").assign(n=len(known), n_imaged=is_imaged.sum())
    return table[COMPARISON]


def warnings(checks: pd.DataFrame, modality: str) -> list[str]:
    """Where the embeddings are not the independent, normal variables that the prior asks for."""
    found = []
    if (checks["correlation"].abs() > CLOSE).any():
        found.append(
            f"Some {modality} embeddings are strongly correlated with one another, so several hits "
            "may be one finding."
        )
    if ((checks["skewness"].abs() > SKEWED) | (checks["kurtosis"] > HEAVY)).any():
        found.append(
            f"Some {modality} embeddings are far from normal, so a few unusual images may drive "
            "their results."
        )
    return found
