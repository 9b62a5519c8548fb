"""Seeded property tests of the column, array, number and date parsers."""

import datetime
import json

import numpy as np
import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

from oculomics.release.request import tidy
from oculomics.release.ukb.dictionary import Dictionary, Slot
from oculomics.release.values import DATE_FORMATS, parse_dates, parse_numbers, split_lists

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
DICTIONARY = Dictionary()
COLUMNS = (
    *("{f}-{i}.{a}", "f.{f}.{i}.{a}", "n_{f}_{i}_{a}", "ts_{f}_{i}_{a}", "X{f}.{i}.{a}"),
    *("x{f}_{i}_{a}", "p{f}_i{i}_a{a}", "participant.p{f}_i{i}_a{a}", "some_title_f{f}_{i}_{a}"),
    "{title} | Instance {i} | Array {a}",
)
labels = st.text("abc XYZ,.'\"[]()/\\é-", min_size=1).map(str.strip).filter(bool)
days = st.lists(
    st.dates(datetime.date(1900, 1, 1), datetime.date(2040, 1, 1)), min_size=1, max_size=6
)


@seeded
@given(
    st.sampled_from(COLUMNS),
    st.sampled_from(sorted(DICTIONARY.fields)),
    st.integers(0, 4),
    st.integers(0, 300),
)
def test_every_dialect_names_its_slot(pattern, f, i, a):
    name = pattern.format(f=f, i=i, a=a, title=DICTIONARY.field(f).title)
    assert (
        DICTIONARY.slot_of(tidy(name))
        == DICTIONARY.slot_of(tidy(f" {name.upper()}"))
        == Slot(f, i, a)
    )


@seeded
@given(st.text("abpx_-.|", max_size=20))
def test_a_name_without_a_number_or_a_title_is_no_slot(name):
    assert DICTIONARY.slot_of(tidy(name)) is None


@seeded
@given(
    st.lists(st.none() | st.lists(st.none() | labels, max_size=4), max_size=5),
    st.sampled_from([repr, lambda items: json.dumps(items, ensure_ascii=False), None]),
)
def test_lists_keep_every_item_at_its_position(cells, write):
    if write is None:
        cells = [cell and [item and f"x{item}" for item in cell] for cell in cells]
    write = write or (lambda items: "|".join(item or "" for item in items) or None)
    text = pa.array([None if cell is None else write(cell) for cell in cells], pa.string())
    rows, positions, items = split_lists(text)
    assert list(zip(rows, positions, items.to_pylist(), strict=True)) == [
        (row, position, item)
        for row, cell in enumerate(cells)
        for position, item in enumerate(cell or ())
        if item
    ]


def test_bracketed_lists_need_no_quotes():
    assert split_lists(pa.array(["[2, 4]", "[]", "-7"]))[2].to_pylist() == ["2", "4", "-7"]


@seeded
@given(days, st.sampled_from(DATE_FORMATS), st.sampled_from(["", " 00:00:00", "T13:05"]))
def test_dates_are_read_rightly_or_called_ambiguous(dates, spelling, time):
    parsed, is_ambiguous = parse_dates(pa.array([day.strftime(spelling) + time for day in dates]))
    if is_ambiguous:
        assert spelling[2:5] in ("/%m", "/%d", "-%m", "-%d")
        assert max(day.day for day in dates) <= 12
    else:
        assert parsed.astype("datetime64[D]").tolist() == dates


@seeded
@given(
    st.lists(st.floats(-1e6, 1e6).map(lambda x: round(x, 3)), min_size=1),
    st.booleans(),
    st.booleans(),
)
def test_numbers_are_read_rightly_or_left_blank(numbers, commas, semicolons):
    text = [f"{number:.3f}".replace(".", "," if commas else ".") for number in numbers]
    parsed = parse_numbers(pa.array(text), semicolons=semicolons)
    if commas and not semicolons and all(1 <= abs(number) < 1000 for number in numbers):
        assert np.isnan(parsed).all()
    else:
        np.testing.assert_allclose(parsed, numbers)
