"""Numbers as a report writes them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from oculomics.cohort.small_counts import MIN_PEOPLE, in_words

ABSENT = "\N{EN DASH}"


def number(value: Any, pattern: str = ".3f") -> str:
    """A value, or a dash where there is none."""
    return ABSENT if pd.isna(value) else format(value, pattern)


def people(count: Any) -> str:
    """A rounded count, for a table. A blank one was too small to tell."""
    return f"<{MIN_PEOPLE}" if pd.isna(count) else f"{count:,.0f}"


def about(count: Any) -> str:
    """The same, for a sentence."""
    return in_words(0 if pd.isna(count) else count)


def figure(row: Mapping[Any, Any] | pd.Series, column: str = "value", sign: str = "") -> str:
    """One of a row's values, to the row's `decimals` if it was rounded."""
    return number(row[column], f"{sign}.{int(row.get('decimals', 3))}f")


def interval(row: Mapping[Any, Any] | pd.Series, column: str = "value", sign: str = "") -> str:
    """A value, with its `ci_low` and `ci_high` if it has them."""
    value, low, high = (figure(row, name, sign) for name in (column, "ci_low", "ci_high"))
    return value if ABSENT in (value, low, high) else f"{value} ({low} to {high})"


def p_value(value: Any) -> str:
    """Two significant figures, down to where a float underflows."""
    return "< 1e-300" if pd.notna(value) and value == 0 else number(value, ".2g")
