"""A project's exported tables, addressed by field, with labels turned back into codes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa

from oculomics.errors import BadInputError
from oculomics.release import values
from oculomics.release.manifest import Release
from oculomics.release.problems import Problem
from oculomics.release.sheet import Sheet
from oculomics.release.tabular import Header, require_header
from oculomics.release.ukb.dictionary import Coding, Dictionary, Field, Slot, numbered_slot
from oculomics.release.ukb.fields import ID_COLUMN

CODE = re.compile(r"-?[A-Z]?\d+[A-Z\d]*")
UNKNOWN_REMEDY = (
    "Correct it, or if it is newer than our dictionary, put the project's `Showcase metadata` "
    "folder in the release and run `oculomics init` again."
)
UNDATED = np.array(["1900-01-01", "1901-01-01", "1909-09-09", "2037-07-07"], "datetime64[ms]")
"""Placeholders, in the fields whose codings list them. The other two fall in the birth year."""


class Layout:
    """A release's headers and dictionary, with no row read."""

    def __init__(self, release: Release) -> None:
        self.dictionary = Dictionary(map(release.fetch, release.dictionary))
        self.headers = [
            require_header(release.fetch(name), ID_COLUMN.fullmatch, "eid")
            for name in release.tables
        ]
        names = [name for header in self.headers for name in header.names]
        self.slots = {name: slot for name in names if (slot := self.dictionary.slot_of(name))}
        self.fields = {slot.field for slot in self.slots.values()}

    def entry(self, field: int) -> Field:
        """The entry of a field that a study names, which cannot be read safely without one."""
        if field not in self.dictionary.fields:
            raise BadInputError(
                f"The special values of p{field} are unknown. Put the project's `Showcase "
                "metadata` folder in the release, and run `oculomics init` again."
            )
        return self.dictionary.field(field)


class Export:
    """The wanted columns of every table, joined on `eid`, without withdrawn people."""

    def __init__(
        self,
        layout: Layout,
        wanted: Callable[[Slot], bool],
        plain_column: str | None,
        withdrawn: set[str],
        problems: list[Problem],
        only: Iterable[str] | None = None,
    ) -> None:
        """Tables with none of the wanted columns are not opened. `only` lists the people."""
        self.dictionary = layout.dictionary
        self.warnings: list[str] = []
        self.labelled: set[int] = set()
        """Fields that were found to hold labels."""
        slots = {name: slot for name, slot in layout.slots.items() if wanted(slot)}
        names = {*slots, plain_column}

        def open_sheet(header: Header) -> tuple[Sheet, int]:
            sheet = Sheet(header, names.__contains__, problems, only)
            masked = sheet.ids[sheet.ids.str.startswith("-", na=False)]
            return sheet, sheet.drop(withdrawn | set(masked))

        first, *others = [h for h in layout.headers if slots.keys() & h.names] or layout.headers[:1]
        self.sheet, self.withdrawn = open_sheet(first)
        for header in layout.headers:
            if header in others or (header != first and plain_column in header.names):
                self.sheet.join(open_sheet(header)[0], may_differ=header not in others)
        self._slots: dict[int, dict[Slot, str]] = defaultdict(dict)
        for slot, name in sorted((slot, name) for name, slot in slots.items()):
            twin = self._slots[slot.field].setdefault(slot, name)
            if twin != name and not self.sheet.cells(twin).equals(self.sheet.cells(name)):
                fault = f"differs from {twin}, which is the same field"
                problems.append(Problem(self.sheet.place(name), fault, "Keep only one of the two."))

    def columns(self, field: int) -> dict[Slot, str]:
        """A field's columns, in order. It is empty if the project lacks the field."""
        return self._slots.get(field, {})

    def column(self, field: int, instance: int = 0) -> str | None:
        """A field's first column at one visit."""
        return next((n for s, n in self.columns(field).items() if s.instance == instance), None)

    def has_values(self, field: int) -> bool:
        """Whether anyone has anything in a field."""
        cells = map(self.sheet.cells, self.columns(field).values())
        return any(column.null_count < len(column) for column in cells)

    def guesses(self) -> list[str]:
        """A warning for each field that was found by a title that another field has too."""
        return [
            f"'{self.dictionary.field(field).title}' is the title of several fields, and was read "
            f"as field {field}. Export field names rather than titles to be sure."
            for field, columns in self._slots.items()
            if self.dictionary.field(field).shares_title
            and not any(map(numbered_slot, columns.values()))
        ]

    def codes(self, field: int) -> pd.DataFrame:
        """Every item of a field: `row`, `instance`, `array`, `column` and a categorical `value`."""
        items, distinct, _ = self._items(field)
        is_code = np.array([bool(CODE.fullmatch(code)) for code in distinct], bool)
        self.complain(items[~is_code[items["value"]]], "an unknown label or code", UNKNOWN_REMEDY)
        numbers, codes = pd.factorize(pd.Series(distinct, dtype="str"), sort=True)
        return items.assign(value=pd.Categorical.from_codes(numbers[items["value"]], codes))

    def numbers(self, field: int, *, only_measured: bool = False) -> pd.DataFrame:
        """As `codes`, with floats. A special value is blank, except that "less than one" is 0.5.

        With `only_measured` every code is special, such as the 0 of a test that was abandoned.
        """
        semicolons = any(map(self.sheet.has_semicolons, self.columns(field).values()))
        if not self.dictionary.field(field).coding:
            items, text = self._split(field)
            parsed = values.parse_numbers(text, semicolons=semicolons)
            if np.isnan(parsed).any():
                self.complain(items[np.isnan(parsed)], "not a number", values.NUMBER_REMEDY)
            return items.assign(value=parsed)
        items, distinct, coding = self._items(field)
        self.require_coding(field, items)
        parsed = values.parse_numbers(pa.array(distinct, pa.string()), semicolons=semicolons)
        self.complain(items[np.isnan(parsed)[items["value"]]], "not a number", values.NUMBER_REMEDY)
        for index, code in enumerate(distinct):
            is_special = only_measured or parsed[index] < 0 or coding.is_non_answer(code)
            if is_special and code in coding.meanings:
                parsed[index] = 0.5 if coding.meanings[code].startswith("less than") else np.nan
        return items.assign(value=parsed[items["value"]])

    def dates(self, field: int) -> pd.DataFrame:
        """As `codes`, with days. A placeholder is blank. One spelling must fit the whole field."""
        items, distinct, coding = self._items(field)
        parsed, is_ambiguous = values.parse_dates(pa.array(distinct, pa.string()))
        if is_ambiguous:
            self.complain(items, values.AMBIGUOUS_DATES, values.DATE_REMEDY)
        self.complain(items[np.isnat(parsed)[items["value"]]], "not a date", values.DATE_REMEDY)
        placeholders = UNDATED[[str(day)[:10] in coding.meanings for day in UNDATED]]
        parsed = np.where(np.isin(parsed, placeholders), np.datetime64("NaT"), parsed)
        return items.assign(value=parsed[items["value"]])

    def by_person(self, items: pd.DataFrame, instance: int = 0) -> pd.Series:
        """Each person's first item at one visit, in the sheet's order."""
        first = items[items["instance"] == instance].drop_duplicates("row")
        return first.set_index("row")["value"].reindex(self.sheet.ids.index)

    def number_at(self, field: int, instance: int = 0) -> pd.Series:
        """A single-valued field at one visit, all blank if it is absent."""
        column = self.column(field, instance)
        if column and not self.dictionary.field(field).coding:
            return self.sheet.numbers(column)
        return self.by_person(self.numbers(field), instance)

    def require_coding(self, field: int, items: pd.DataFrame) -> None:
        """Without its coding, a field's special values would pass for real ones."""
        coding = self.dictionary.coding(field)
        if len(items) and coding.number and not coding.meanings:
            fault = f"its coding, {coding.number}, is not in the dictionary"
            remedy = (
                "Put the whole `Showcase metadata` folder in the release, and run `oculomics init`."
            )
            self.sheet.problems.append(Problem(f"Field {field}", fault, remedy))

    def complain(self, items: pd.DataFrame, fault: str, remedy: str) -> None:
        """Note a fault in some items, column by column."""
        for column, rows in items.groupby("column", observed=True)["row"]:
            self.sheet.complain(str(column), rows.to_numpy(), fault, remedy)

    def _items(self, field: int) -> tuple[pd.DataFrame, list[str], Coding]:
        """`value` indexes the distinct codes, so that each is decoded and parsed only once."""
        items, text = self._split(field)
        encoded = text.dictionary_encode()
        coding, written = self.dictionary.coding(field), encoded.dictionary.to_pylist()
        if any(map(coding.is_label, written)):
            self.labelled.add(field)
        distinct = list(map(coding.code, written)) if coding.number else written
        return items.assign(value=encoded.indices.to_numpy()), distinct, coding

    def _split(self, field: int) -> tuple[pd.DataFrame, values.Text]:
        """Where each of a field's items is, and its text."""
        columns = self.columns(field)
        split = [values.split_lists(self.sheet.cells(name)) for name in columns.values()]
        empty = np.empty(0, np.int32)
        rows, positions = (np.concatenate([empty, *(part[i] for part in split)]) for i in (0, 1))
        text = pa.chunked_array([part[2] for part in split], pa.string()).combine_chunks()
        which = np.repeat(np.arange(len(split), dtype=np.int16), [len(part[0]) for part in split])
        items = pd.DataFrame(
            {
                "row": rows,
                "instance": np.array([slot.instance for slot in columns], np.int16)[which],
                "array": np.array([slot.array for slot in columns], np.int32)[which] + positions,
                "column": pd.Categorical.from_codes(which, pd.Index(list(columns.values()))),
            }
        )
        return items, text
