"""Numbers as a report writes them."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

ABSENT = "\N{EN DASH}"


def number(value: Any, pattern: str = ".3f") -> str:
    """A value, or a dash where there is none."""
    return ABSENT if pd.isna(value) else format(value, pattern)


def interval(
    row: Mapping[Any, Any] | pd.Series, column: str = "value", pattern: str = ".3f"
) -> str:
    """A value with its `ci_low` and `ci_high`."""
    if pd.isna(row[column]):
        return ABSENT
    return f"{row[column]:{pattern}} ({row['ci_low']:{pattern}} to {row['ci_high']:{pattern}})"


def p_value(value: Any) -> str:
    """Two significant figures, down to where a float underflows."""
    return "< 1e-300" if value == 0 else number(value, ".2g")
