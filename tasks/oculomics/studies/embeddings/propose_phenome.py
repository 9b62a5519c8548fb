"""The traits, metabolites and diseases that a release offers."""

import re

import numpy as np

from oculomics.release import generic, values
from oculomics.release.generic_phenome import EXITS
from oculomics.release.manifest import Release
from oculomics.release.request import Disease
from oculomics.release.sheet import TRUTHS, Sheet
from oculomics.release.ukb import fields
from oculomics.release.ukb.export import Layout
from oculomics.studies.embeddings.phenome import RESERVED, Phenome
from oculomics.studies.intake.outcomes import disease_lists

FAMILY = "other"
SAMPLED_CELLS = 200
NOT_PHENOTYPES = {*RESERVED, *generic.RECOGNISED, *EXITS, "fold", "split"}
NOT_DIAGNOSES = re.compile(r"birth|death|visit|enrol|recruit|censor|follow|(^|_)(dob|scan)(_|$)")


def propose_phenome(release: Release) -> tuple[Phenome, list[str]]:
    """The phenome, and notes for whoever will read the study file."""
    return _ukb(Layout(release)) if release.shape == "ukb" else _generic(release)


def _ukb(layout: Layout) -> tuple[Phenome, list[str]]:
    def held(numbers: tuple[int, ...]) -> tuple[str, ...]:
        return tuple(f"p{number}" for number in sorted(layout.fields.intersection(numbers)))

    traits = {family: held(numbers) for family, numbers in fields.FAMILIES.items()}
    metabolites = held(fields.METABOLITES)
    counts = [f"{len(traits[f])} of {len(all_)} {f} traits" for f, all_ in fields.FAMILIES.items()]
    counts.append(f"{len(metabolites)} of {len(fields.METABOLITES)} metabolites")
    notes = []
    diseases: dict[str, dict[str, Disease]] = {}
    for family, outcomes in disease_lists().items():
        found = {}
        for key, outcome in outcomes.items():
            needed = tuple(criterion.field for criterion in outcome.criteria)
            if layout.fields.issuperset(needed):
                found[key] = Disease(name=outcome.name, fields=needed)
            elif layout.fields.intersection(needed):
                listed = " and ".join(map(str, needed))
                notes.append(f"{key} is left out, as it needs both of the fields {listed}.")
        counts.append(f"{len(found)} of {len(outcomes)} {family} diseases")
        diseases |= {family: found} if found else {}
    notes.insert(0, f"Of the shipped lists, which are model-selected, it has {', '.join(counts)}.")
    if diseases and fields.VISIT_DATE not in layout.fields:
        diseases = {}
        notes.append(f"Diseases are left out, as they are timed by field {fields.VISIT_DATE}.")
    traits = {family: names for family, names in traits.items() if names}
    return Phenome(
        traits=traits, metabolites=metabolites, diseases=diseases, needs_review=bool(diseases)
    ), notes


def _generic(release: Release) -> tuple[Phenome, list[str]]:
    sheet = generic.open_sheet(release.fetch(release.tables[0]), bool, [])
    can_time = release.image_table and "date" in generic.list_scans(release, [])[0].columns
    traits, diseases, notes = [], {}, []
    for name in (name for name in sheet.columns if name not in NOT_PHENOTYPES):
        written = sheet.text(name).dropna().drop_duplicates().str.lower()
        if written.isin(list(TRUTHS)).all() and set(written.map(TRUTHS)) == {0, 1}:
            diseases[name] = Disease(name="disease" if name == "is_case" else name, present=name)
        elif not _looks_dated(sheet, name):
            traits += [name] * (sheet.looks_numeric(name) and not name.endswith("_id"))
        elif NOT_DIAGNOSES.search(name) or not sheet.cells(name).null_count:
            notes.append(f"Column {name} is not a disease: its dates do not look like diagnoses.")
        elif can_time:
            diseases[name] = Disease(name=name, dates=name)
        else:
            notes.append(f"Column {name} is left out: the images have no dates to time it by.")
    if traits or diseases:
        notes.append(
            "Columns of numbers are taken as traits, and those of dates or of 0 and 1 as diseases. "
            "Remove any that are not, and move metabolites to `metabolites`."
        )
    if any(disease.is_dated for disease in diseases.values()) and not release.censoring_date:
        notes.append("Set `censoring_date` in release.yaml to the last day that diagnoses cover.")
    return Phenome(
        traits={FAMILY: tuple(traits)} if traits else {},
        diseases={FAMILY: diseases} if diseases else {},
    ), notes


def _looks_dated(sheet: Sheet, name: str) -> bool:
    """Whether most of the first cells are dates. 20200131 is one only with `date` in the name."""
    cells = sheet.cells(name).drop_null()[:SAMPLED_CELLS]
    if "date" not in name and np.isfinite(values.parse_numbers(cells, semicolons=False)).any():
        return False
    return bool(np.isnat(values.parse_dates(cells)[0]).sum() < len(cells) / 2)
