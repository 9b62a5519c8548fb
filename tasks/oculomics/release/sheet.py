"""Text columns turned into numbers, dates and labels, with every failure noted."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oculomics.release.problems import Problem, describe_rows, refusal
from oculomics.release.tabular import Header, read_columns

TRUTHS = dict.fromkeys(("1", "1.0", "true", "t", "yes", "y", "case"), 1.0) | dict.fromkeys(
    ("0", "0.0", "false", "f", "no", "n", "control"), 0.0
)
DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y"),
    *("%m-%d-%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d, %Y", "%B %d, %Y"),
)
NUMBER = "[-+\N{MINUS SIGN}]?[0-9.,]+([eE][-+]?[0-9]+)?"
TIME_OF_DAY = r"[T ]\d{1,2}:\d\d.*$"

T = TypeVar("T")


class Sheet:
    """One or more tables with the same rows. Every column comes back in that row order."""

    def __init__(
        self, header: Header, wanted: Callable[[str], object], problems: list[Problem]
    ) -> None:
        table = read_columns(header, wanted)
        self.name = header.path.name
        self.problems = problems
        self.ids: pd.Series = table[header.id_column].to_pandas()
        self.id_place = f"{self.name}, column {header.id_column}"
        self._columns: dict[str, Any] = dict(zip(table.column_names, table.columns, strict=True))
        self._headers = dict.fromkeys(self._columns, header)
        del self._columns[header.id_column]

    @property
    def columns(self) -> list[str]:
        """Names of the columns that were read, other than the id."""
        return list(self._columns)

    def place(self, column: str) -> str:
        """A column as the user knows it."""
        return f"{self._headers[column].path.name}, column {column}"

    def drop(self, participant_ids: set[str]) -> int:
        """Remove some people's rows, and count them."""
        dropped = self.ids.isin(participant_ids)
        if dropped.any():
            self._take(np.flatnonzero(~dropped))
        return int(dropped.sum())

    def join(self, other: "Sheet") -> None:
        """Add another table's columns. A person missing from one would read as healthy."""
        faults = [
            Problem(sheet.id_place, fault, remedy, describe_rows(ids, ids))
            for sheet, peer in ((self, other), (other, self))
            for ids, fault, remedy in (
                (sheet.ids[sheet.ids.duplicated()], "duplicate ids", "Keep one row per person."),
                (sheet.ids[~sheet.ids.isin(peer.ids)], f"ids that {peer.name} lacks", "Export "
                 "every table for the same people."),
            )
            if len(ids)
        ]  # fmt: skip
        if faults:
            raise refusal(faults)
        other._take(pd.Index(other.ids).get_indexer(pd.Index(self.ids)))
        for name, column in other._columns.items():
            if not self._columns.setdefault(name, column).equals(column):
                fault = f"differs from the same column in {other.name}"
                self.problems.append(Problem(self.place(name), fault, "Keep only one of the two."))
            self._headers.setdefault(name, other._headers[name])

    def text(self, column: str) -> pd.Series:
        """The column as it was written."""
        series: pd.Series = self._columns[column].to_pandas()
        return series

    def numbers(self, column: str, remedy: str = "Write a number or leave it blank.") -> pd.Series:
        """Floats. Decimal commas are read unless they could be thousands separators."""
        try:
            values: pd.Series = pc.cast(self._columns[column], pa.float64()).to_pandas()
        except pa.ArrowInvalid:
            text = self.text(column).str.replace("\N{MINUS SIGN}", "-")
            commas = text[text.str.contains(",", na=False)]
            grouped = commas.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all()
            has_points = text.str.contains(".", regex=False, na=False).any()
            if has_points or (grouped and self._headers[column].delimiter != ";"):
                if len(commas):
                    remedy = "Use one decimal mark, and no thousands separators."
            else:
                text = text.str.replace(",", ".")
            values = pd.to_numeric(text, errors="coerce").astype(float)
        return self._checked(column, values.where(np.isfinite(values)), "not a number", remedy)

    def dates(self, column: str) -> pd.Series:
        """Days. One spelling must fit the whole column, and fit it in only one way."""
        try:
            days = pc.cast(self._columns[column], pa.date32()).cast(pa.timestamp("ms"))
            return pd.Series(days.to_numpy())
        except pa.ArrowInvalid:
            text = self.text(column).str.replace(TIME_OF_DAY, "", regex=True)
        readings = [
            pd.to_datetime(text, format=spelling, errors="coerce").dt.as_unit("ms")
            for spelling in DATE_FORMATS
        ]
        best = max(readings, key=lambda reading: reading.count())
        remedy = "Write dates as YYYY-MM-DD."
        if any(other.count() == best.count() and not other.equals(best) for other in readings):
            fault = "the dates could be day-first or month-first"
            self.problems.append(Problem(self.place(column), fault, remedy))
        return self._checked(column, best, "not a date", remedy)

    def choices(self, column: str, meanings: Mapping[str, T], remedy: str) -> pd.Series:
        """Each cell's meaning, whatever its letter case."""
        values = self.text(column).str.lower().map(meanings)
        return self._checked(column, values, "an unknown value", remedy)

    def looks_numeric(self, column: str) -> bool:
        """Whether most of the filled cells are written as numbers."""
        return bool(self.text(column).dropna().str.fullmatch(NUMBER).mean() > 0.5)

    def complain(self, column: str, is_bad: pd.Series, fault: str, remedy: str) -> None:
        """Note a fault in the marked rows, if there are any."""
        if is_bad.any():
            rows = describe_rows(self.ids[is_bad], self.text(column)[is_bad])
            self.problems.append(Problem(self.place(column), fault, remedy, rows))

    def _checked(self, column: str, values: pd.Series, fault: str, remedy: str) -> pd.Series:
        filled = pc.is_valid(self._columns[column]).to_numpy()
        self.complain(column, values.isna() & filled, fault, remedy)
        return values

    def _take(self, rows: np.ndarray) -> None:
        self.ids = self.ids.iloc[rows].reset_index(drop=True)
        for name, column in self._columns.items():
            self._columns[name] = column.take(rows)
