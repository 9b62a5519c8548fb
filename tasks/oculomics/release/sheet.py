"""Text columns turned into numbers, dates and labels, with every failure noted."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oculomics.cohort.ids import near_misses
from oculomics.release import values
from oculomics.release.problems import Problem, describe_rows
from oculomics.release.tabular import Header, read_columns

TRUTHS = dict.fromkeys(("1", "1.0", "1,0", "true", "t", "yes", "y", "case"), 1.0)
TRUTHS |= dict.fromkeys(("0", "0.0", "0,0", "false", "f", "no", "n", "control"), 0.0)
OUTCOME_REMEDY = "Write 1 for a case and 0 for a control (or yes and no), or leave it blank."
NUMBER = "[-+\N{MINUS SIGN}]?[0-9.,]+([eE][-+]?[0-9]+)?"

T = TypeVar("T")


class Sheet:
    """One or more tables with the same rows. Every column comes back in that row order."""

    def __init__(
        self,
        header: Header,
        wanted: Callable[[str], object],
        problems: list[Problem],
        only: Iterable[str] | None = None,
    ) -> None:
        self._columns = read_columns(header, wanted, only)
        self._headers = dict.fromkeys(self._columns, header)
        self.name = header.path.name
        self.problems = problems
        self.ids: pd.Series = self._columns.pop(header.id_column).to_pandas()
        self.id_place = self.place(header.id_column)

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
        if len(alike := near_misses(self.ids, pd.Series([*participant_ids], dtype="str"))):
            fault = "an id that matches a withdrawal except for letter case or leading zeros"
            rows = describe_rows(alike, alike)
            self.problems.append(Problem(self.id_place, fault, "Write both alike.", rows))
        if dropped.any():
            self.ids = self.ids[~dropped].reset_index(drop=True)
            self._take(np.flatnonzero(~dropped))
        return int(dropped.sum())

    def check_ids(self) -> None:
        """Note rows with no id, or with one that another row has."""
        twice = self.ids.duplicated(keep=False) & self.ids.notna()
        for is_bad, fault in (self.ids.isna(), "no id"), (twice, "duplicate ids"):
            if is_bad.any():
                rows = describe_rows(self.ids[is_bad], self.ids[is_bad])
                self.problems.append(
                    Problem(self.id_place, fault, "Keep one row per person.", rows)
                )

    def join(self, other: "Sheet", *, may_differ: bool = False) -> None:
        """Add another table's columns, by id.

        Both must list the same people, or a missing row of diagnoses would read as health.
        """

        def note(sheet: "Sheet", is_bad: pd.Series, fault: str, remedy: str) -> None:
            if is_bad.any():
                rows = describe_rows(sheet.ids[is_bad], sheet.ids[is_bad])
                self.problems.append(Problem(sheet.id_place, fault, remedy, rows))

        other.check_ids()
        for sheet, peer in () if may_differ else ((self, other), (other, self)):
            remedy = "Export every table for the same people."
            note(sheet, ~sheet.ids.isin(peer.ids), f"ids that {peer.name} lacks", remedy)
        other._take(pc.index_in(pa.array(self.ids), pa.array(other.ids)))
        for name, column in other._columns.items():
            self._columns.setdefault(name, column)
            if not self._columns[name].equals(column):
                fault = f"differs from the same column in {other.name}"
                self.problems.append(Problem(self.place(name), fault, "Keep only one of the two."))
            self._headers.setdefault(name, other._headers[name])

    def cells(self, column: str) -> values.Text:
        """The column as Arrow text."""
        return self._columns[column]

    def text(self, column: str) -> pd.Series:
        """The column as it was written."""
        series: pd.Series = self._columns[column].to_pandas()
        return series

    def other_ids(self, column: str) -> pd.Series:
        """A further column of ids."""
        series: pd.Series = values.plain_ids(self._columns[column]).to_pandas()
        return series

    def has_semicolons(self, column: str) -> bool:
        """Whether the column's file has semicolons between its cells."""
        return self._headers[column].delimiter == ";"

    def numbers(self, column: str) -> pd.Series:
        """The column as floats."""
        parsed = values.parse_numbers(self.cells(column), semicolons=self.has_semicolons(column))
        return self._checked(column, pd.Series(parsed), "not a number", values.NUMBER_REMEDY)

    def dates(self, column: str) -> pd.Series:
        """The column as days."""
        parsed, is_ambiguous = values.parse_dates(self.cells(column))
        if is_ambiguous:
            self.problems.append(
                Problem(self.place(column), values.AMBIGUOUS_DATES, values.DATE_REMEDY)
            )
        return self._checked(column, pd.Series(parsed), "not a date", values.DATE_REMEDY)

    def choices(self, column: str, meanings: Mapping[str, T], remedy: str) -> pd.Series:
        """Each cell's meaning, whatever its letter case."""
        chosen = self.text(column).str.lower().map(meanings)
        return self._checked(column, chosen, "an unknown value", remedy)

    def looks_numeric(self, column: str) -> bool:
        """Whether most of the filled cells are written as numbers."""
        filled = self.cells(column).drop_null()
        sample = filled.take(np.arange(0, len(filled), 1 + len(filled) // 200))
        matches = pc.match_substring_regex(sample, f"^{NUMBER}$").to_pylist()
        return bool(2 * sum(matches) > len(matches))

    def complain(self, column: str, rows: np.ndarray, fault: str, remedy: str) -> None:
        """Note a fault in the rows with these numbers, if there are any."""
        if len(rows := np.unique(rows)):
            listed = describe_rows(self.ids.iloc[rows], self.cells(column).take(rows).to_pylist())
            self.problems.append(Problem(self.place(column), fault, remedy, listed))

    def _checked(self, column: str, parsed: pd.Series, fault: str, remedy: str) -> pd.Series:
        filled = pc.is_valid(self.cells(column)).to_numpy(zero_copy_only=False)
        self.complain(column, np.flatnonzero(parsed.isna() & filled), fault, remedy)
        return parsed

    def _take(self, rows: object) -> None:
        for name, column in self._columns.items():
            self._columns[name] = column.take(rows)
