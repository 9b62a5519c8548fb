"""Coded diagnoses, drugs, procedures and answers, each with the best date there is."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from oculomics.release.ukb.export import RAW, Export
from oculomics.release.ukb.fields import AGE, DATED_BY, ONSET_AGE, ONSET_YEAR, VISIT_DATE

DAYS_PER_YEAR = 365.25


def dating_fields(fields: Iterable[int]) -> set[int]:
    """The other fields that `read_records` uses where the project has them."""
    partners = DATED_BY | ONSET_YEAR | {field: age for (field, _), age in ONSET_AGE.items()}
    return {VISIT_DATE, AGE} | {partners[field] for field in fields if field in partners}


def read_records(export: Export, field: int) -> pd.DataFrame:
    """One field's codes. What was said at a visit is dated by its onset, or else by the visit."""
    codes = export.codes(field)
    if field in DATED_BY:
        date = _paired(export, codes, DATED_BY[field], export.sheet.dates, "datetime64[ms]")
    else:
        date = visit = _at_visit(codes, lambda instance: export.dates(VISIT_DATE, instance))
        onset = pd.Series(pd.NaT, index=codes.index, dtype="datetime64[ms]")
        if field in ONSET_YEAR:
            year = _paired(
                export, codes, ONSET_YEAR[field], lambda c: export.sheet.numbers(c, RAW), "float64"
            )
            onset = pd.Timestamp("1970") + _years(year.where(year > 0) - 1970)
        for (answered, answer), age_field in ONSET_AGE.items():
            if answered == field:
                ago = _at_visit(codes, lambda i, f=age_field: _years_ago(export, f, i))
                onset = visit - _years(ago.where(codes["code"] == answer))
        date = onset.mask(onset.isna() | (visit < onset), visit)
    participant_id = export.sheet.ids.array.take(codes["row"].to_numpy())
    return pd.DataFrame(
        {"participant_id": participant_id, "field": field, "code": codes["code"], "date": date}
    )


def _years_ago(export: Export, age_field: int, instance: int) -> pd.Series:
    age_then = export.numbers(age_field, instance)
    return export.numbers(AGE, instance) - age_then.where(age_then >= 0)


def _years(count: pd.Series) -> pd.Series:
    return pd.to_timedelta((count * DAYS_PER_YEAR).round(), unit="D")


def _at_visit(codes: pd.DataFrame, values_at: Callable[..., pd.Series]) -> pd.Series:
    parts = [
        values_at(instance).iloc[group["row"]].set_axis(group.index)
        for instance, group in codes.groupby("instance")
    ]
    return pd.concat(parts).sort_index() if parts else values_at(0).iloc[:0]


def _paired(
    export: Export, codes: pd.DataFrame, field: int, parse: Callable[[str], pd.Series], dtype: str
) -> pd.Series:
    """For each code, the value at the same position of another field."""
    paired = np.full(len(codes), None, dtype=dtype)
    positions = codes.groupby(["instance", "array"]).indices
    for slot, column in export.columns(field).items():
        values = parse(column)
        here = positions.get((slot.instance, slot.array), [])
        rows = codes["row"].to_numpy()[here]
        paired[here] = values.to_numpy()[rows]
        unpaired = values.notna()
        unpaired.iloc[rows] = False
        remedy = "Export the codes and their dates together, and do not sort or trim the lists."
        export.sheet.complain(column, unpaired, "a date with no code at its position", remedy)
    return pd.Series(paired)
