"""Cells of text as numbers, dates and lists. What cannot be read comes back blank."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

DATE_FORMATS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y"),
    *("%m-%d-%Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d%b%Y", "%b %d, %Y", "%B %d, %Y"),
)
TIME_OF_DAY = r"[T ]\d{1,2}:\d\d.*$"
NUMBER_REMEDY = "Write a number, with one decimal mark and no thousands separators, or a blank."
DATE_REMEDY = "Write dates as YYYY-MM-DD, from 1900 to 2099."
AMBIGUOUS_DATES = "the dates could be day-first or month-first"

Text = Any
"""An Arrow array of strings, chunked or not."""


def parse_numbers(text: Text, *, semicolons: bool) -> np.ndarray:
    """Floats. Commas are decimal marks, unless they could all be thousands separators.

    A file with semicolons between its cells comes from where commas are decimal marks.
    """
    if semicolons:
        dotted, grouped = (
            pc.match_substring_regex(text, p) for p in (r"\.", r"^-?[1-9]\d{0,2}\.\d{3}$")
        )
        if pc.all(pc.equal(dotted, grouped)).as_py() and not pc.all(dotted).as_py():
            text = pc.if_else(dotted, None, text)  # Such as 2.450 beside 980.
    try:
        values = pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        cells = text.to_pandas().str.replace("\N{MINUS SIGN}", "-")
        commas = cells[cells.str.contains(",", na=False)]
        could_group = commas.str.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}").all() and not semicolons
        if not (could_group or cells.str.contains(".", regex=False, na=False).any()):
            cells = cells.str.replace(",", ".")
        values = pd.to_numeric(cells, errors="coerce").to_numpy(float)
    return np.where(np.isfinite(values), values, np.nan)


def parse_dates(text: Text) -> tuple[np.ndarray, bool]:
    """Days in the spelling that fits the most cells, and whether another fits as well but differs.

    YYYY-MM-DD can only mean one thing, so it may stand beside any other spelling.
    """
    try:
        days = pc.cast(text, pa.date32()).cast(pa.timestamp("ms"))
        return _plausible(days.to_numpy(zero_copy_only=False)), False
    except pa.ArrowInvalid:
        cells = text.to_pandas().str.replace(TIME_OF_DAY, "", regex=True)
    readings = [
        pd.to_datetime(cells, format=spelling, errors="coerce").dt.as_unit("ms")
        for spelling in DATE_FORMATS
    ]
    readings = [readings[0].fillna(reading) for reading in readings]
    best = max(readings, key=lambda reading: reading.count())
    rivals = (other for other in readings if other.count() == best.count())
    return _plausible(best.to_numpy()), not all(map(best.equals, rivals))


def _plausible(days: np.ndarray) -> np.ndarray:
    inside = (days >= np.datetime64("1900")) & (days < np.datetime64("2100"))
    return np.where(inside, days, np.datetime64("NaT"))


def plain_ids(text: Text) -> Text:
    """Undo a data frame's writing whole numbers as 7.0, if it did so to every id."""
    if pc.all(pc.match_substring_regex(text, r"^-?\d+[.,]0$")).as_py():
        return pc.utf8_slice_codeunits(text, 0, -2)
    return text


def split_lists(text: Text) -> tuple[np.ndarray, np.ndarray, Text]:
    """Each item's row, its position in its cell's list, and the item.

    A cell holds one item, a list with pipes, or a list in brackets, quoted or not. A blank item is
    dropped but keeps its position, because dates are paired with codes by position.
    """
    rows = np.flatnonzero(pc.is_valid(text).to_numpy(zero_copy_only=False)).astype(np.int32)
    cells = pa.chunked_array([text.drop_null()]).combine_chunks().cast(pa.string())
    bracketed = pc.starts_with(cells, "[")
    if pc.any(bracketed).as_py():
        inner = pc.replace_substring_regex(cells, r"^\[\s*|\s*\]$", "")
        # A comma inside quotes belongs to a label, so each item is matched whole.
        item = r"""\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|None|null|([^,]*))\s*,"""
        closed = pc.binary_join_element_wise(inner, ",", "")
        piped = pc.replace_substring_regex(closed, item, r"\1\2\3|")
        cells = pc.if_else(bracketed, pc.replace_substring_regex(piped, r"\\(.)", r"\1"), cells)
    elif not pc.any(pc.match_substring(cells, "|")).as_py():
        return rows, np.zeros(len(rows), np.int32), cells
    lists = pc.split_pattern(cells, "|")
    parent = pc.list_parent_indices(lists).to_numpy()
    position = np.arange(len(parent), dtype=np.int32) - lists.offsets.to_numpy()[parent]
    items = pc.utf8_trim_whitespace(lists.flatten())
    filled = pc.not_equal(items, "").to_numpy(zero_copy_only=False)
    return rows[parent[filled]], position[filled], items.filter(filled)
