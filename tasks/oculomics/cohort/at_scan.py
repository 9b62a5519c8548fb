"""What was measured at visits, as of one scan each.

`scans` is indexed by person, with `visit` and `date`. `visits` has `participant_id`, `visit`,
`date` and `age`.
"""

import pandas as pd

from oculomics.cohort.follow_up import years_between

ID = "participant_id"
KEYS = [ID, "visit"]


def nearest(values: pd.DataFrame, visits: pd.DataFrame, scans: pd.DataFrame) -> pd.DataFrame:
    """Each column's value at the scan's visit, or else at the nearest visit that has one.

    Nearness is by date where both are known, and otherwise by the visits' numbers. A tie goes to
    the earlier visit.
    """
    order = _by_nearness(values[KEYS].merge(visits, how="left", on=KEYS), scans).index
    return values.iloc[order].drop(columns="visit").groupby(ID).first().reindex(scans.index)


def age(visits: pd.DataFrame, scans: pd.DataFrame) -> pd.Series:
    """Years at the scan: as given at the nearest visit, plus the time since that visit."""
    rows = _by_nearness(visits, scans)
    elapsed = rows["years"].mask(rows["years"].isna() & (rows["visits_apart"] == 0), 0)
    return (rows["age"] + elapsed).groupby(rows[ID]).first().reindex(scans.index)


def _by_nearness(visits: pd.DataFrame, scans: pd.DataFrame) -> pd.DataFrame:
    rows = visits.join(scans[["visit", "date"]].add_suffix("_scanned"), on=ID, how="inner")
    rows["years"] = years_between(rows["date"], rows["date_scanned"])
    rows["visits_apart"] = (rows["visit_scanned"] - rows["visit"]).abs()
    rows["is_other"], rows["years_apart"] = rows["visits_apart"] > 0, rows["years"].abs()
    return rows.sort_values(["is_other", "years_apart", "visits_apart", "visit"])
