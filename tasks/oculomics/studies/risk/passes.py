"""Predictors' tables lined up with a population's passes through the fold models.

A predictor's table has `participant_id` and its columns. A cross-fitted one also has `fold`, with a
row for each pass.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from oculomics.cohort import folds


def passes_of(people: pd.DataFrame) -> pd.DataFrame:
    """`participant_id`, `fold`, `is_test` and `is_case`, for each of these people's passes."""
    person, through = folds.passes(people["fold"].to_numpy())
    rows = people.iloc[person].reset_index(drop=True)
    return rows[["participant_id", "is_case"]].assign(
        is_test=rows["fold"] == folds.TEST, fold=through
    )


def line_up(passes: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """A predictor's columns, with a row for each pass."""
    keys = [key for key in ("participant_id", "fold") if key in table]
    return passes[keys].merge(table, how="left", on=keys, validate="m:1").drop(columns=keys)


def lined_up(passes: pd.DataFrame, tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The same for every predictor, with their columns kept apart."""
    return {name: line_up(passes, table).add_prefix(f"{name}:") for name, table in tables.items()}


def available(passes: pd.DataFrame, tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The predictors that development people have any values for, lined up."""
    frames = lined_up(passes, tables)
    return {n: f for n, f in frames.items() if f[~passes["is_test"]].notna().to_numpy().any()}


def per_person(passes: pd.DataFrame, values: np.ndarray) -> pd.Series:
    """The mean over each person's passes."""
    return pd.Series(values).groupby(passes["participant_id"], sort=False).mean()
