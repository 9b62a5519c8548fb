"""Tables of traits and covariates, keyed by `participant_id` or by plink's `FID IID`."""

import re
from collections.abc import Callable, Collection
from pathlib import Path

import numpy as np
import pandas as pd

from oculomics.errors import BadInputError
from oculomics.release.problems import Problem, list_rows
from oculomics.release.request import tidy
from oculomics.release.sheet import OUTCOME_REMEDY, TRUTHS, Sheet
from oculomics.release.tabular import require_header

ID = re.compile("participant_id|#?iid")
PEDIGREE = re.compile("#?(fid|iid|sid)|participant_id")
PARENTS = {"pat", "mat"}
MAX_LEVELS = 500
PLINK_MISSING = -9

Reader = Callable[[Sheet, str], pd.Series | pd.DataFrame]


def read_traits(path: Path, *, quantitative: bool = False) -> pd.DataFrame:
    """Floats by participant, under the file's own names. Binary traits are 0 and 1.

    Yes and no, and plink's 1 and 2, count as binary, unless every trait is said to be quantitative.
    """

    def read(sheet: Sheet, column: str) -> pd.Series:
        if not sheet.looks_numeric(column):
            return sheet.choices(column, TRUTHS, f"Write numbers. {OUTCOME_REMEDY}").astype(float)
        values = sheet.numbers(column)
        seen = set(np.unique(values.dropna())) if values.max() in (1, 2) else {np.inf}
        if quantitative or not seen <= {PLINK_MISSING, 0, 1, 2}:
            return _without_codes(sheet, column, values)
        if seen >= {0, 1, 2} and "iid" in sheet.id_place.rpartition(" ")[2]:
            fault = "0, 1 and 2 could be a count, or plink's codes with 0 for unknown"
            remedy = "Write NA for unknown, or pass --quantitative."
            sheet.problems.append(Problem(sheet.place(column), fault, remedy))
        return values.mask(values == PLINK_MISSING) - (0 not in seen and 2 in seen)

    return _read(path, read)


def read_covariates(path: Path, categorical: Collection[str] = ()) -> pd.DataFrame:
    """Floats by participant. Text, and any column said to be categorical, becomes indicators."""
    unseen = {tidy(name) for name in categorical}

    def read(sheet: Sheet, column: str) -> pd.Series | pd.DataFrame:
        if column not in unseen and sheet.looks_numeric(column):
            return _without_codes(sheet, column, sheet.numbers(column))
        unseen.discard(column)
        labels = sheet.text(column).str.normalize("NFKC").str.lower()
        if not 0 < labels.nunique() <= min(MAX_LEVELS, len(labels) // 2):
            fault = f"{labels.nunique():,} categories"
            remedy = f"Remove the column, or group its values into 1 to {MAX_LEVELS}."
            sheet.problems.append(Problem(sheet.place(column), fault, remedy))
            return pd.DataFrame(index=labels.index)
        indicators = pd.get_dummies(labels, dtype=float)
        return indicators.iloc[:, int(indicators.shape[1] > 1) :].mask(labels.isna(), axis=0)

    table = _read(path, read)
    if unseen:
        raise BadInputError(f"{path.name} has no column {', '.join(sorted(unseen))}.")
    return table


def _without_codes(sheet: Sheet, column: str, values: pd.Series) -> pd.Series:
    """Plink reads -9 as unknown, and REGENIE as a number. It is refused if it stands apart."""
    if len(rows := np.flatnonzero(values == PLINK_MISSING)):
        near = values[values.between(-11, -7) & (values != PLINK_MISSING)].value_counts()
        if len(rows) > 5 + 3 * near.max() if len(near) else values.min() == PLINK_MISSING:
            sheet.complain(column, rows, "-9, which may mean unknown,", "Write NA for unknown.")
    return values


def _read(path: Path, read: Reader) -> pd.DataFrame:
    problems: list[Problem] = []
    header = require_header(path, ID.fullmatch, "participant_id or IID")
    parents = PARENTS if PARENTS.issubset(header.names) else ()
    sheet = Sheet(header, lambda name: not (PEDIGREE.fullmatch(name) or name in parents), problems)
    if not (sheet.columns and len(sheet.ids)):
        raise BadInputError(f"{path.name} has no values beside its ids.")
    columns = {header.as_written(column): read(sheet, column) for column in sheet.columns}
    sheet.check_ids()
    if problems:
        raise BadInputError("\n".join(map(str, problems)), details=list_rows(problems))
    return (
        pd.concat(columns.values(), axis=1)
        .set_axis(sheet.ids)
        .set_axis(
            [name for name, part in columns.items() for _ in range(part.size // len(part))], axis=1
        )
    )
