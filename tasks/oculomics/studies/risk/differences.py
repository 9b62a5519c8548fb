"""How a release's cohort, scores and metrics differ from the previous release's."""

import pandas as pd

from oculomics.studies.risk.results import MODEL

ID = "participant_id"
COLUMNS = {
    "cohort_changes": ["position", "change", "n", "n_cases"],
    "score_shifts": [
        *MODEL[:3],
        *("n", "previous_mean", "mean", "mean_absolute_change", "correlation"),
    ],
    "metric_shifts": [
        *MODEL,
        *("metric", "previous", "value", "change", "previous_n", "previous_n_cases"),
        *("n", "n_cases"),
    ],
}


def cohort_changes(
    then: pd.DataFrame, splits_then: pd.DataFrame, now: pd.DataFrame
) -> pd.DataFrame:
    """From two cohorts' `participant_id`, `is_case` and `population`.

    The earlier totals come from its splits, so people purged from `then` still count as lost.
    """
    both = then.merge(now, on=ID, suffixes=("_then", ""))
    added = now["is_case"][~now[ID].isin(both[ID])]
    n, n_cases = splits_then[["n", "n_cases"]].sum()
    was_case, is_case = both["is_case_then"], both["is_case"]
    was_imaged, is_imaged = (both[name] == "imaged" for name in ("population_then", "population"))
    rows = [
        ("in the previous release", n, n_cases),
        ("lost", n - len(both), n_cases - was_case.sum()),
        ("added", len(added), added.sum()),
        ("became cases", (is_case & ~was_case).sum(), None),
        ("no longer cases", (was_case & ~is_case).sum(), None),
        ("newly imaged", (is_imaged & ~was_imaged).sum(), None),
        ("no longer imaged", (was_imaged & ~is_imaged).sum(), None),
        ("in this release", len(now), now["is_case"].sum()),
    ]
    numbered = [(position, *row) for position, row in enumerate(rows, 1)]
    return pd.DataFrame(numbered, columns=COLUMNS["cohort_changes"]).astype({"n_cases": "Int64"})


def score_shifts(then: pd.DataFrame, now: pd.DataFrame) -> pd.DataFrame:
    """From `participant_id, population, features, learner, score`.

    Someone who changed population passed through another model, and is left out.
    """
    rows = []
    both = then.merge(now, on=[ID, *MODEL[:3]], suffixes=("_then", ""))
    for model, own in both.sort_values(ID).groupby(MODEL[:3]):
        old, new = own["score_then"], own["score"]
        correlation = old.corr(new) if min(old.nunique(), new.nunique()) > 1 else float("nan")
        rows.append(
            (*model, len(own), old.mean(), new.mean(), (new - old).abs().mean(), correlation)
        )
    return pd.DataFrame(rows, columns=COLUMNS["score_shifts"])


def metric_shifts(then: pd.DataFrame, now: pd.DataFrame) -> pd.DataFrame:
    """From two tables of model metrics, for the models that both have."""
    names = {"value": "previous", "n": "previous_n", "n_cases": "previous_n_cases"}
    both = now.merge(then.rename(columns=names), on=[*MODEL, "metric"])
    return both.assign(change=both["value"] - both["previous"])[COLUMNS["metric_shifts"]]
