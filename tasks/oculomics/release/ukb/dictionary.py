"""What UK Biobank's fields are called, and what their values mean.

`field.tsv` and `codings.tsv` beside this module are extracts of UK Biobank's public Data Showcase,
as of September 2025. A release's own dictionary overrides them. The label of coding 909 stands in
for the real one, and is the coding's title.
"""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from oculomics.errors import BadInputError
from oculomics.release.request import tidy

SHIPPED = Path(__file__).with_name("field.tsv"), Path(__file__).with_name("codings.tsv")
FILE_NAME = re.compile(r"(field|e(simp|hier)(int|string|real|date))\.(tsv|txt)|.*codings\.csv")
CLASSIFICATIONS = {19, 87, 240}
"""ICD-10, ICD-9 and OPCS-4, whose labels begin with their codes."""
TREES = {3, 5, 6}
"""Codings that give -1 to every heading."""
NUMBERS, CATEGORICAL, DATES = {"11", "31"}, {"21", "22"}, {"51", "61"}
VISIT_INSTANCING = "2"
NON_ANSWER = re.compile(
    r"do not know|prefer(red)? not to answer|uncertain|unknown$|unclassifiable|unable to be coded"
)

SEVERAL_CODES = re.compile(
    r"^(\S+)(\s+[A-Z]?\d[\d.]+)+$|[;,]\s*([A-Z]\d\d\.\d|\d{4}) [A-Z]|;\s*[A-Z]\d\d"
)
"""A list with a separator that exports do not use. Taking its first code would lose the rest."""

_NUMBERED_COLUMNS = (
    re.compile(r"(?:participant\.)?p(\d+)(?:_i(\d+))?(?:_a(\d+))?"),
    re.compile(r"(?:f\.|n_|s_|ts_|x|.+_f)?(\d+)[-._](\d+)[._](\d+)"),
)
_TITLED_COLUMN = re.compile(r"(.+?)(?:_\|_instance_(\d+))?(?:_\|_array_(\d+))?")


@dataclass(frozen=True, order=True)
class Slot:
    """A column's place in the dictionary."""

    field: int
    instance: int
    array: int


@dataclass(frozen=True)
class Field:
    """One entry. A field that the dictionary lacks has the defaults."""

    title: str = ""
    value_type: str = ""
    coding: int = 0
    by_visit: bool = False
    shares_title: bool = False


class Coding:
    """One coding's values and their labels."""

    def __init__(self, number: int, meanings: dict[str, str]) -> None:
        self.number, self.meanings = number, meanings
        self.codes_of: dict[str, list[str]] = defaultdict(list)
        for code, meaning in sorted(meanings.items()):
            self.codes_of[meaning].append(code)

    def is_label(self, text: str) -> bool:
        """As against a code."""
        return text not in self.meanings and _plain(text) in self.codes_of

    def code(self, text: str) -> str:
        """The code behind a label, the lowest if several share it. Other text is only tidied."""
        if self.is_label(text):
            return self.codes_of[_plain(text)][0]
        if self.number in CLASSIFICATIONS and not SEVERAL_CODES.search(text):
            return re.sub(r"^(\d{4,})\.0$", r"\1", text.split()[0]).replace(".", "").upper()
        # Spreadsheets and data frames write 1277 as 1277.0 when its column has blanks.
        return re.sub(r"^(-?\d+)[.,]0+$", r"\1", text.replace("\N{MINUS SIGN}", "-"))

    def is_non_answer(self, code: str) -> bool:
        """Whether a code says only that there is no answer. "None of the above" is an answer."""
        return bool(NON_ANSWER.search(self.meanings.get(code, "")))


class Dictionary:
    """The shipped extracts, overlaid with a release's own files."""

    def __init__(self, files: Iterable[Path] = ()) -> None:
        self.fields: dict[int, Field] = {}
        self._meanings: dict[int, dict[str, str]] = defaultdict(dict)
        for path in (*SHIPPED, *files):
            try:
                self._add(list(_rows(path)))
            except (KeyError, ValueError, TypeError, csv.Error):
                raise BadInputError(
                    f"{path.name} is not in the Data Showcase's layout. Download it again, or "
                    "remove it from `dictionary` in release.yaml."
                ) from None

    def field(self, number: int) -> Field:
        """A field's entry."""
        return self.fields.get(number, Field())

    def coding(self, field: int) -> Coding:
        """A field's coding, which is empty if it has none."""
        number = self.field(field).coding
        return Coding(number, self._meanings[number])

    def slot_of(self, column: str) -> Slot | None:
        """Parse a tidied column name in any dialect. A dimension that it leaves out is 0."""
        return numbered_slot(column) or self._titled_slot(column)

    def _titled_slot(self, column: str) -> Slot | None:
        if (found := _TITLED_COLUMN.fullmatch(column)) and found[1] in self._by_title:
            return Slot(self._by_title[found[1]], int(found[2] or 0), int(found[3] or 0))
        return None

    @cached_property
    def _by_title(self) -> dict[str, int]:
        # Of fields that share a title, the shipped one is the one that a study would use.
        return {tidy(field.title): number for number, field in reversed(self.fields.items())}

    def _add(self, rows: list[dict[str, str]]) -> None:
        titles = Counter(row.get("title") for row in rows)
        for row in rows:
            if "field_id" in row:
                self.fields[int(row["field_id"])] = Field(
                    title=row["title"],
                    value_type=row["value_type"],
                    coding=int(row["encoding_id"] or 0),
                    by_visit=row.get("instance_id", VISIT_INSTANCING) == VISIT_INSTANCING,
                    shares_title=row.get("is_shared") == "1" or titles[row["title"]] > 1,
                )
                continue
            name = row.get("encoding_id") or row["coding_name"].removeprefix("data_coding_")
            code = (row.get("value") or row["code"]).removesuffix("T00:00:00")
            if name.isdigit() and not (int(name) in TREES and code == "-1"):
                self._meanings[int(name)][code] = _plain(row["meaning"])


def numbered_slot(column: str) -> Slot | None:
    """The slot of a column whose name holds its field's number."""
    for dialect in _NUMBERED_COLUMNS:
        if found := dialect.fullmatch(column):
            return Slot(*(int(part or 0) for part in found.groups()))
    return None


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        if path.suffix == ".csv":
            yield from csv.DictReader(file)
        else:
            yield from csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)


def _plain(label: str) -> str:
    return " ".join(label.lower().strip('"').split())
