"""How the members of a group, such as the imaged, differ from everyone else."""

import numpy as np
import pandas as pd
from pandas.api.types import is_any_real_numeric_dtype
from scipy import stats


def compare_groups(table: pd.DataFrame, is_member: pd.Series) -> pd.DataFrame:
    """The Kruskal-Wallis test of each column of numbers, and the chi-squared test of any other.

    A two-by-two table has Yates's correction. The statistic is NaN if there is nothing to compare.
    """
    table, is_member = table.align(is_member.dropna().astype(bool), join="inner", axis=0)
    rows = []
    for name, column in table.items():
        values, inside = column.dropna(), is_member[column.notna()].to_numpy()
        is_number = is_any_real_numeric_dtype(values)
        if values.nunique() < 2 or inside.all() or not inside.any():
            found = np.nan, np.nan
        elif is_number:
            found = stats.kruskal(values[inside].to_numpy(float), values[~inside].to_numpy(float))
        else:
            found = stats.chi2_contingency(pd.crosstab(values.factorize()[0], inside))[:2]
        rows.append((name, "kruskal_wallis" if is_number else "chi_squared", *found, len(values)))
    kinds = {"variable": "str", "test": "str", "statistic": "float", "p_value": "float", "n": "int"}
    return pd.DataFrame(rows, columns=list(kinds)).astype(kinds)
