"""Who had each disease at a scan, and how long the others stayed free of it."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from oculomics.cohort.outcome import time_cases

YEAR_DAYS = 365.25


class Course(NamedTuple):
    """Each is indexed by person, and has a column for each disease."""

    prevalent: pd.DataFrame
    """1 if diagnosed by the day of the scan, 0 if later or never, and blank if that is unknown."""
    times: pd.DataFrame
    """Years from the scan to the diagnosis or the end of follow-up, for those at risk."""
    events: pd.DataFrame
    """1 if that time ends in the diagnosis. It is blank wherever the time is."""


def years_between(start: pd.Series, end: pd.Series) -> pd.Series:
    """Negative if the end comes first."""
    days: pd.Series = (end - start).dt.days
    return days / YEAR_DAYS


def end_of_follow_up(exits: pd.DataFrame, censoring_date: pd.Timestamp) -> pd.Series:
    """The earliest of each person's `death_date`, their `lost_date` and the censoring date."""
    return exits[["death_date", "lost_date"]].assign(censored=censoring_date).min(axis=1)


def follow(
    diagnoses: pd.DataFrame,
    start: pd.Series,
    end: pd.Series,
    *,
    listed: Sequence[str],
    dated: Collection[str],
) -> Course:
    """Follow people from `start` to `end`, which are dates indexed by person.

    `diagnoses` has `participant_id`, `disease`, `date` and `is_known`. A disease that is not
    `dated` was recorded as present at the scan, and has no times. A diagnosis on the last day of
    follow-up is an event, as one from a death certificate must be.
    """
    end = end.reindex(start.index)
    prevalent, times, events = {}, {}, {}
    for disease in listed:
        rows = diagnoses[diagnoses["disease"] == disease]
        if disease not in dated:
            present = rows.groupby("participant_id")["is_known"].max().replace(0, np.nan)
            prevalent[disease] = present.reindex(start.index, fill_value=0)
            continue
        timing = time_cases(rows.assign(is_onset=1), start).reindex(start.index)
        prevalent[disease] = (timing == "prevalent").astype(float).mask(timing == "undated")
        onset = rows.groupby("participant_id")["date"].min().reindex(start.index)
        at_risk, is_event = (prevalent[disease] == 0) & (end > start), onset <= end
        times[disease] = years_between(start, onset.where(is_event, end)).where(at_risk)
        events[disease] = is_event.astype(float).where(at_risk)
    return Course(*(pd.DataFrame(each, start.index) for each in (prevalent, times, events)))
