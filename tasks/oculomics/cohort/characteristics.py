"""Cases beside controls, as in a paper's first table."""

import pandas as pd

from oculomics.cohort.small_counts import MIN_PEOPLE

COLUMNS = ["variable", "level", "cases", "cases_sd", "controls", "controls_sd"]


def characterise(
    is_case: pd.Series, covariates: pd.DataFrame, evidence: pd.DataFrame
) -> pd.DataFrame:
    """Means and SDs of numbers, and shares of levels and of routes to a diagnosis.

    `is_case` and `covariates` are indexed by person. Figures about under five people are blank.
    A number with two values is given as levels, since its mean would be a count in disguise.
    """
    groups = [covariates.reindex(is_case.index[marked]) for marked in (is_case, ~is_case)]
    rows: list[tuple[object, ...]] = []

    for name, column in covariates.reindex(is_case.index).items():
        is_number = pd.api.types.is_numeric_dtype(column)
        if is_number and column.nunique() != 2:
            moments = [_moments(group[str(name)].dropna()) for group in groups]
            rows.append((name, None, *moments[0], *moments[1]))
            continue
        counts = column.value_counts().sort_index()
        cases, controls = (_level_shares(group[str(name)], counts.index) for group in groups)
        for level in counts.index[counts >= MIN_PEOPLE]:
            label = f"{level:g}" if is_number else level
            rows.append((name, label, cases.loc[level], None, controls.loc[level], None))
    of_cases = evidence[evidence["participant_id"].isin(groups[0].index)]
    for route, count in of_cases.groupby("route", sort=False)["participant_id"].nunique().items():
        share = count / len(groups[0]) if count >= MIN_PEOPLE else None
        rows.append(("route to diagnosis", route, share, None, None, None))
    table = pd.DataFrame(rows, columns=COLUMNS)
    return table.assign(position=table.index + 1)


def _moments(values: pd.Series) -> tuple[float | None, float | None]:
    """Where all but a few people share one value, the mean and SD describe those few."""
    others = len(values) - max(values.value_counts(), default=0)
    return (values.mean(), values.std()) if others >= MIN_PEOPLE else (None, None)


def _level_shares(values: pd.Series, levels: pd.Index) -> pd.Series:
    counts = values.value_counts().reindex(levels, fill_value=0)
    hidden = counts.between(1, MIN_PEOPLE - 1)
    if 0 < counts[hidden].sum() < MIN_PEOPLE and (counts >= MIN_PEOPLE).any():
        # Or the total, less the other levels, would give the small count away.
        hidden |= levels == counts[counts >= MIN_PEOPLE].idxmin()
    return (counts / len(values)).mask(hidden)
