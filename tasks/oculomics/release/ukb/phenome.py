"""Traits, metabolites, first occurrences and follow-up, from a UK Biobank project."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from oculomics.errors import BadInputError
from oculomics.release.problems import Problem
from oculomics.release.request import Request
from oculomics.release.tables import Reading
from oculomics.release.ukb import fields
from oculomics.release.ukb.dictionary import DATES, NUMBERS, Slot
from oculomics.release.ukb.export import Export, Layout

ID = "participant_id"
EXITS = {
    "death_date": (fields.DEATH, "people who died count as followed"),
    "lost_date": (fields.LOSS, "people who were lost count as followed"),
}


def read_phenome(
    layout: Layout, request: Request, reading: Reading, problems: list[Problem]
) -> None:
    """Add the phenome's tables to a reading."""
    traits, metabolites = (
        {name: _numeric_field(name, layout) for name in names}
        for names in (request.traits, request.metabolites)
    )
    occurrences = _occurrences(request, layout)
    needed = {field: name for name, field in (traits | metabolites).items()}
    needed |= {field: key for key, field in occurrences}
    needed |= {fields.VISIT_DATE: "the visit's date, to time diagnoses"} if occurrences else {}
    if absent := [f"{f} ({name})" for f, name in needed.items() if f not in layout.fields]:
        problems.append(Problem.of_absent("The release", "field", absent))
    exits = {name: field for name, (field, _) in EXITS.items()} if occurrences else {}
    every_visit = {fields.AGE, fields.VISIT_DATE, *traits.values(), *exits.values()}
    every_visit |= {field for _, field in occurrences}
    every_visit |= {fields.BEST_READING[f] for f in needed if f in fields.BEST_READING}

    def wanted(slot: Slot) -> bool:
        return slot.field in every_visit or (slot.field in needed and slot.instance == 0)

    export = Export(layout, wanted, None, set(), problems, only=reading.phenotyped())
    ids = export.sheet.ids
    visits = _by_visit(export, {"age": fields.AGE})
    dates = export.dates(fields.VISIT_DATE).drop_duplicates(["row", "instance"])
    dates = pd.DataFrame({ID: ids.array.take(dates["row"]), "visit": dates["instance"]}).assign(
        date=dates["value"]
    )
    reading.tables |= {
        "visits": visits.merge(dates, how="outer", on=[ID, "visit"]),
        "traits": _by_visit(export, traits),
        "metabolites": _by_visit(export, metabolites).query("visit == 0"),
        "follow_up": pd.DataFrame(
            {ID: ids}
            | {name: export.dates(f).groupby("row")["value"].min() for name, f in exits.items()}
        ),
    }
    if found := [export.dates(field).assign(disease=key) for key, field in occurrences]:
        items = pd.concat(found, ignore_index=True).rename(columns={"value": "date"})
        items[ID], items["is_known"] = ids.array.take(items["row"]), 1
        reading.tables["diagnoses"] = items.sort_values("date")
    reading.places["visits", "age"] = f"{export.sheet.name}, field {fields.AGE}"
    reading.titles = {
        name: layout.dictionary.field(field).title.strip()
        for name, field in (traits | metabolites).items()
    }
    reading.warnings += [
        f"The release lacks field {field}, so {loss} to the censoring date."
        for name, (field, loss) in EXITS.items()
        if name in exits and field not in layout.fields
    ]
    reading.warnings += [w for w in export.guesses() if w not in reading.warnings]


def _numeric_field(name: str, layout: Layout) -> int:
    if not (numbered := re.fullmatch(r"p([1-9]\d*)", name)):
        raise BadInputError(f"Unknown trait or metabolite {name}. Name a field as in p5262.")
    entry = layout.entry(number := int(numbered[1]))
    if entry.value_type not in NUMBERS:
        raise BadInputError(f"{name} does not hold numbers. Remove it from the study file.")
    if not entry.by_visit and any(s.instance for s in layout.slots.values() if s.field == number):
        raise BadInputError(f"The instances of {name} are not visits. Export only its first.")
    return number


def _occurrences(request: Request, layout: Layout) -> list[tuple[str, int]]:
    """Each disease's key beside each of its fields."""
    for key, disease in request.diseases.items():
        if {
            layout.entry(field).value_type for field in disease.fields
        } - DATES or not disease.fields:
            raise BadInputError(
                f"In UK Biobank, the disease {key} needs `fields` of dates, such as the first "
                "occurrence 131182. Correct it in the study file."
            )
    return [(key, field) for key, disease in request.diseases.items() for field in disease.fields]


def _by_visit(export: Export, named: Mapping[str, int]) -> pd.DataFrame:
    """A row for each person and visit with any value, and a column for each field."""
    people = max(len(export.sheet.ids), 1)
    combined = [_combined(export, field, people) for field in named.values()]
    visits = 1 + max((s.instance for f in named.values() for s in export.columns(f)), default=0)
    is_used = np.zeros(visits * people, bool)
    for keys, _ in combined:
        is_used[keys] = True
    position = np.cumsum(is_used) - 1
    matrix = np.full((len(named), is_used.sum()), np.nan)
    for column, (keys, values) in zip(matrix, combined, strict=True):
        column[position[keys]] = values
    visit, row = np.divmod(np.flatnonzero(is_used), people)
    keyed = pd.DataFrame({ID: export.sheet.ids.array.take(row), "visit": visit})
    return pd.concat([keyed, pd.DataFrame(matrix.T, columns=list(named), copy=False)], axis=1)


def _combined(export: Export, field: int, people: int) -> tuple[np.ndarray, np.ndarray]:
    """Keys of visit and person, each with its best reading or else the mean of its readings."""

    def read(number: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        items = export.numbers(number, only_measured=True).dropna(subset="value")
        keys = items["instance"].to_numpy(np.int64) * people + items["row"].to_numpy()
        return keys, items["array"].to_numpy(), items["value"].to_numpy()

    keys, positions, values = read(field)
    if field in fields.BEST_READING:
        indexed, _, index = read(fields.BEST_READING[field])
        best = pd.Series(index, indexed).groupby(level=0).first().reindex(keys).to_numpy()
        is_best = positions == best
        kept = is_best | ~np.isin(keys, keys[is_best])
        keys, values = keys[kept], values[kept]
    counts = np.bincount(keys)
    filled = np.flatnonzero(counts)
    return filled, np.bincount(keys, values)[filled] / counts[filled]
