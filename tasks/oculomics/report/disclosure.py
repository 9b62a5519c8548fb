"""The parts of each study's rules for what may leave the secure environment.

Counts are rounded, and shares are worked out again from the rounded counts. An estimate keeps few
enough digits not to betray the counts under it. A table or a column that has no rule is dropped.
"""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pandas as pd

from oculomics.cohort.sentences import screened
from oculomics.cohort.small_counts import BASE, MIN_PEOPLE, rounded

Tables = Mapping[str, pd.DataFrame]
Rule = Callable[[pd.DataFrame, Tables], pd.DataFrame]
"""From a table, and the exact ones beside it."""

COUNTS = ["n", "n_cases"]
DECIMALS = 3
FEWEST_IN_SHARE = BASE
"""From here up, rounding moves a count by less than its own sampling error, on average."""


def apply_rules(tables: Tables, rules: Mapping[str, Rule]) -> dict[str, pd.DataFrame]:
    """One release's tables, as they may be shown. Parts of a table are named `table/part`."""
    own = {name: rules.get(name.partition("/")[0]) for name in tables}
    return {
        name: rule(tables[name].reset_index(drop=True), tables).reset_index(drop=True)
        for name, rule in own.items()
        if rule
    }


def rounded_counts(counts: pd.Series) -> pd.Series:
    """To the nearest ten, or blank."""
    whole = counts.astype(float).round()
    return whole.map({count: rounded(count) for count in whole.dropna().unique()}).astype("Int64")


def has_enough(table: pd.DataFrame, prefix: str = "") -> pd.Series:
    """Five people, and where cases are counted, five of them and five controls."""
    n, cases = (table[prefix + name].astype(float) for name in COUNTS)
    return (n >= MIN_PEOPLE) & (cases.isna() | (np.minimum(cases, n - cases) >= MIN_PEOPLE))


def told_counts(table: pd.DataFrame, prefix: str = "") -> dict[str, pd.Series]:
    """`n` and `n_cases`, rounded or withheld."""
    n, cases = (prefix + name for name in COUNTS)
    return {
        n: rounded_counts(table[n]),
        cases: rounded_counts(table[cases]).where(has_enough(table, prefix)),
    }


def told_share(share: pd.Series, whole: pd.Series) -> pd.Series:
    """The nearest that rounded counts give."""
    whole = whole.astype(float)
    part = (share.astype(float) * whole).round()
    told = rounded_counts(part).astype(float) / rounded_counts(whole).astype(float)
    return significant(told, 3).where(np.minimum(part, whole - part) >= FEWEST_IN_SHARE)


def to_decimals(values: pd.Series, decimals: pd.Series) -> pd.Series:
    """Each value to its own number of decimals."""
    each = zip(values.astype(float), decimals.fillna(0), strict=True)
    # Adding zero turns -0.0 into 0.0.
    return pd.Series([round(v, int(d)) + 0.0 for v, d in each], values.index, float)


def significant(values: pd.Series, figures: int = 2) -> pd.Series:
    """To so many significant figures."""
    return values.astype(float).map(lambda value: float(f"{value:.{figures}g}")).astype(float)


def as_it_is(*columns: str) -> Rule:
    """For columns that count no people."""
    return lambda table, _: table[list(columns)]


def with_figures(labels: Sequence[str], figures: Sequence[str]) -> Rule:
    """For labels, and estimates that rest on many people."""
    return lambda table, _: table[list(labels)].join(
        table[list(figures)].astype(float).round(DECIMALS)
    )


def counted(*labels: str) -> Rule:
    """For labels, `n` and `n_cases`."""
    return lambda table, _: table[list(labels)].assign(**told_counts(table))


def described(table: pd.DataFrame, sizes: Mapping[str, float]) -> pd.DataFrame:
    """Groups' means and SDs of numbers, and shares of levels, given each group's size."""
    told, is_number = table[["variable", "level"]].copy(), table["level"].isna()
    for group, size in sizes.items():
        mean, sd = (table[name].astype(float) for name in (group, f"{group}_sd"))
        # No finer than one person can move the mean, or than three figures of the SD.
        step = sd.where(sd > 0) * max(2 / max(size, 1), 10**-DECIMALS)
        # The mean of a flag is a share. Releases published earlier may hold one as a number.
        step = step.mask((sd**2 / (mean * (1 - mean))).between(1, 1.25))
        decimals = pd.Series(-np.ceil(np.log10(step)))
        shares = told_share(mean.mask(is_number), pd.Series(size, table.index))
        told[group] = to_decimals(mean, decimals).where(step.notna()).where(is_number, shares)
        told[f"{group}_sd"] = to_decimals(sd, decimals).where(step.notna()).replace(0, np.nan)
    told = told.loc[table.sort_values("position").index]
    told = told.dropna(subset=list(sizes), how="all").reset_index(drop=True)
    return told.assign(position=told.index + 1)


def _warnings(table: pd.DataFrame, _: Tables) -> pd.DataFrame:
    return table[["position"]].assign(message=table["message"].map(screened))


SHARED: dict[str, Rule] = {"cohort_flow": counted("position", "stage"), "warnings": _warnings}
