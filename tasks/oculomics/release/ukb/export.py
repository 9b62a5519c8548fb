"""A project's exported tables, addressed by field rather than by column name."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from oculomics.release.manifest import Release
from oculomics.release.problems import Problem
from oculomics.release.sheet import Sheet
from oculomics.release.tabular import Header, require_header
from oculomics.release.ukb.fields import ID_COLUMN, Slot, slot_of

RAW = "Export the table with raw codes (the Table Exporter's RAW option), not labels."


def header_of(path: Path) -> Header:
    """The header of a table keyed by `eid`."""
    return require_header(path, ID_COLUMN.fullmatch, "eid")


def fields_in(release: Release) -> set[int]:
    """The fields that a release has, from its headers alone."""
    names = [name for table in release.tables for name in header_of(release.folder / table).names]
    return {slot.field for slot in map(slot_of, names) if slot}


class Export:
    """The wanted fields of every table, joined on `eid`, without withdrawn people."""

    def __init__(
        self,
        release: Release,
        fields: Collection[int],
        withdrawn: set[str],
        problems: list[Problem],
    ) -> None:
        def wanted(name: str) -> bool:
            return (slot := slot_of(name)) is not None and slot.field in fields

        sheets = [Sheet(header_of(release.folder / t), wanted, problems) for t in release.tables]
        counts = [
            sheet.drop(withdrawn | set(sheet.ids[sheet.ids.str.startswith("-", na=False)]))
            for sheet in sheets
        ]
        self.sheet, self.withdrawn = sheets[0], counts[0]
        for other in sheets[1:]:
            self.sheet.join(other)
        self._slots: dict[int, dict[Slot, str]] = defaultdict(dict)
        for slot, name in sorted((s, n) for n in self.sheet.columns if (s := slot_of(n))):
            self._slots[slot.field][slot] = name

    def columns(self, field: int) -> dict[Slot, str]:
        """A field's columns, in order. It is empty if the project lacks the field."""
        return self._slots.get(field, {})

    def column(self, field: int, instance: int = 0) -> str | None:
        """The column of a single-valued field at one visit."""
        return self.columns(field).get(Slot(field, instance, 0))

    def numbers(self, field: int, instance: int = 0) -> pd.Series:
        """A single-valued field at one visit, all blank if it is absent."""
        if column := self.column(field, instance):
            return self.sheet.numbers(column, RAW)
        return pd.Series(float("nan"), index=self.sheet.ids.index)

    def dates(self, field: int, instance: int = 0) -> pd.Series:
        """As `numbers`, for dates."""
        if column := self.column(field, instance):
            return self.sheet.dates(column)
        return pd.Series(pd.NaT, index=self.sheet.ids.index, dtype="datetime64[ms]")

    def codes(self, field: int) -> pd.DataFrame:
        """Every code of an array field: `row`, `instance`, `array` and `code`.

        A cell may hold one code, a pipe-separated list or a bracketed one. Lists keep their order,
        because dates are paired with codes by position.
        """
        parts = []
        for slot, column in self.columns(field).items():
            cells = self.sheet.text(column).dropna()
            codes = cells
            if cells.str.contains(r"[|\[]").any():
                codes = cells.str.replace(r"""[\[\]"']""", "", regex=True)
                codes = codes.str.split(r"\s*[|,]\s*", regex=True).explode().astype("str")
            array = slot.array + codes.groupby(level=0).cumcount().to_numpy()
            # Spreadsheets and data frames write 1277 as 1277.0 when its column has blanks.
            codes = codes.str.upper().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
            is_label = ~codes.str.fullmatch(r"(-?[A-Z]?\d+[A-Z]?)?")
            bad_rows = self.sheet.ids.index.isin(codes.index[is_label])
            self.sheet.complain(column, pd.Series(bad_rows), "not a code", RAW)
            part = pd.DataFrame({"instance": slot.instance, "array": array, "code": codes})
            parts.append(part[part["code"] != ""].rename_axis("row").reset_index())
        return pd.concat(parts, ignore_index=True)
