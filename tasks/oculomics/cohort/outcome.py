"""Who is a case, by which route, and since when."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from oculomics.cohort.options import Criterion


def find_evidence(records: pd.DataFrame, criteria: Sequence[Criterion]) -> pd.DataFrame:
    """The records that qualify: `participant_id`, `route`, `date` and `is_onset`."""
    parts = [records.iloc[:0][["participant_id", "date", "is_onset"]].assign(route="")]
    for criterion in criteria:
        candidates = records[records["field"] == criterion.field]
        listed = candidates["code"].isin([*filter(criterion.matches, candidates["code"].unique())])
        found = candidates.loc[listed, ["participant_id", "date", "is_onset"]]
        parts.append(found.assign(route=criterion.route))
    return pd.concat(parts, ignore_index=True)


def time_cases(evidence: pd.DataFrame, index_date: pd.Series) -> pd.Series:
    """`prevalent`, `incident` or `undated` for each case, against dates indexed by person.

    A case is incident only if all its evidence is dated, and the earliest gives an onset. A visit
    at which it was reported shows only that it had begun by then.
    """
    by_person = evidence.groupby("participant_id")["date"]
    first = by_person.min()
    index = index_date.reindex(first.index)
    all_dated = by_person.count() == by_person.size()
    onset = (
        evidence["date"].where(evidence["is_onset"] == 1).groupby(evidence["participant_id"]).min()
    )
    timing = np.select(
        [first <= index, (first > index) & (first == onset) & all_dated],
        ["prevalent", "incident"],
        "undated",
    )
    return pd.Series(timing, index=first.index, dtype="str")
