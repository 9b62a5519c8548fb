"""Diagnoses, drugs, procedures and answers that meet a study's criteria, with their dates."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from oculomics.cohort.options import Criterion
from oculomics.release.problems import Problem
from oculomics.release.ukb.dictionary import DATES
from oculomics.release.ukb.export import Export
from oculomics.release.ukb.fields import AGE, DATED_BY, ONSET_AGE, ONSET_YEAR, VISIT_DATE

DAYS_PER_YEAR = 365.25
OCCURRED = "1"
"""The code of a record that is only a date."""


def dating_fields(fields: Iterable[int]) -> set[int]:
    """The other fields that `read_records` uses where the project has them."""
    partners = DATED_BY | ONSET_YEAR | {field: age for (field, _), age in ONSET_AGE.items()}
    return {VISIT_DATE, AGE} | {partners[field] for field in fields if field in partners}


def read_records(export: Export, field: int, criteria: Sequence[Criterion]) -> pd.DataFrame:
    """Check a whole field, and keep the items that meet one of its criteria."""
    is_date = export.dictionary.field(field).value_type in DATES
    if any(criterion.is_open != is_date for criterion in criteria):
        kind, remedy = ("dates", "Remove its") if is_date else ("codes", "List its")
        fault = f"holds {kind}, as far as the dictionary knows"
        remedy += " codes or prefixes under `outcome.criteria`."
        export.sheet.problems.append(Problem(f"Field {field}", fault, remedy))
    if is_date:
        items = export.dates(field)
        items = items.assign(date=items["value"], value=OCCURRED)
    else:
        items = _dated_codes(export, field, criteria)
    participant_id = export.sheet.ids.array.take(items["row"].to_numpy())
    columns = {
        "participant_id": participant_id,
        "field": field,
        "code": items["value"].astype("str"),
    }
    return pd.DataFrame(
        columns
        | {"date": items["date"].astype("datetime64[ms]"), "is_onset": items.get("is_onset", True)}
    )


def _dated_codes(export: Export, field: int, criteria: Sequence[Criterion]) -> pd.DataFrame:
    """What was said at a visit is dated by its onset, or else by the visit."""

    def qualifies(code: str) -> bool:
        return any(criterion.matches(code) for criterion in criteria)

    items = export.codes(field)
    shared = export.dictionary.coding(field).codes_of.values() if field in export.labelled else ()
    for codes in (codes for codes in shared if len(set(map(qualifies, codes))) > 1):
        fault = f"codes {' and '.join(codes)} have one label, and only some of them qualify"
        export.sheet.problems.append(
            Problem(f"Field {field}", fault, "List all, or export raw codes.")
        )
    kept = items[items["value"].isin([*filter(qualifies, items["value"].cat.categories)])]
    if field in DATED_BY:
        return kept.assign(
            date=_paired(export, items, kept, export.dates(DATED_BY[field]), DATED_BY[field])
        )
    onset = pd.Series(pd.NaT, index=kept.index, dtype="datetime64[ms]")
    if not export.dictionary.field(field).by_visit:
        return kept.assign(date=onset)
    visit = _look_up(kept, export.dates(VISIT_DATE), by_position=False)
    if field in ONSET_YEAR:
        year = _paired(export, items, kept, export.numbers(ONSET_YEAR[field]), ONSET_YEAR[field])
        onset = pd.Timestamp("1970") + _years(year - 1970)
    for (answered, answer), age_field in ONSET_AGE.items():
        if answered == field:
            now, then = (
                _look_up(kept, export.numbers(f), by_position=False) for f in (AGE, age_field)
            )
            onset = visit - _years((now - then).where(kept["value"] == answer))
    return kept.assign(
        date=onset.mask(onset.isna() | (visit < onset), visit), is_onset=onset.notna()
    )


def _years(count: pd.Series) -> pd.Series:
    return pd.to_timedelta((count.where(count.abs() < 200) * DAYS_PER_YEAR).round(), unit="D")


def _keys(items: pd.DataFrame, *, by_position: bool) -> np.ndarray:
    row, instance, array = (items[name].to_numpy(np.int64) for name in ("row", "instance", "array"))
    keys: np.ndarray = row << 32 | instance << 16 | array * by_position
    return keys


def _look_up(items: pd.DataFrame, other: pd.DataFrame, *, by_position: bool) -> pd.Series:
    """For each item, another field's value for the same person and visit."""
    wanted = _keys(items, by_position=by_position)
    found = pd.Series(other["value"].to_numpy(), _keys(other, by_position=by_position))
    found = found[found.index.isin(wanted)]
    return found[~found.index.duplicated()].reindex(wanted).set_axis(items.index)


def _paired(
    export: Export, codes: pd.DataFrame, kept: pd.DataFrame, dates: pd.DataFrame, date_field: int
) -> pd.Series:
    """The dates of the kept codes, once the two lists are seen to line up."""
    remedy = "Export the codes and their dates together, and do not sort or trim the lists."
    code_keys, date_keys = (_keys(items, by_position=True) for items in (codes, dates))
    unpaired = np.setxor1d(code_keys, date_keys, assume_unique=True)
    lone, lacking = (pd.Index(keys).isin(unpaired) for keys in (date_keys, code_keys))
    export.complain(dates[lone], "a date with no code at its position", remedy)
    if slots := export.columns(date_field):
        last = max(*(slot.array for slot in slots), dates["array"].to_numpy().max(initial=0))
        export.complain(codes[codes["array"] > last], "more codes than there are dates", remedy)
    found = _look_up(kept, dates, by_position=True)
    # A short list of dates does not say which of its codes it skipped.
    unsure = np.isin(_keys(kept, by_position=False), _keys(codes[lacking], by_position=False))
    if slots and (people := kept["row"][unsure].nunique()):
        export.warnings.append(
            f"{people:,} cases have fewer dates in field {date_field} than they have codes, so "
            "none of those dates is used."
        )
    return found.mask(unsure)
