"""A UK Biobank project's files, read into the canonical tables."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from oculomics.errors import BadInputError
from oculomics.release.manifest import Release
from oculomics.release.problems import Problem, describe_rows
from oculomics.release.request import Request
from oculomics.release.sheet import OUTCOME_REMEDY, TRUTHS
from oculomics.release.tables import PARTICIPANTS, Reading
from oculomics.release.ukb import fields
from oculomics.release.ukb.bulk import list_scans
from oculomics.release.ukb.dictionary import CATEGORICAL, Slot
from oculomics.release.ukb.export import CODE, UNKNOWN_REMEDY, Export, Layout
from oculomics.release.ukb.phenome import read_phenome
from oculomics.release.ukb.records import dating_fields, read_records

YOUNGEST_AGE = 18
LOSSES = {
    fields.VISIT_DATE: "cases cannot be told apart as prevalent or incident",
    fields.TRAITS["ethnicity"]: "there are no metrics by ancestry",
}
GENETIC_LOSSES = {
    fields.TRAITS["biobank_prs"]: "there is no comparison with the biobank's own PRS",
    fields.TRAITS["batch"]: "the GWAS is not adjusted for genotyping batch",
    fields.TRAITS["genetic_sex"]: "people whose genetic sex differs are not excluded",
    **{field: f"the flag {name} excludes nobody" for name, (field, _) in fields.FLAGS.items()},
}


def losses(request: Request, present: set[int]) -> list[str]:
    """What a study loses by each field that the project lacks, but can run without."""
    lost = {
        criterion.field: f"the route '{criterion.route}' is incomplete or absent, and cases known "
        "only by it are counted as controls"
        for criterion in request.criteria
    }
    dated = (fields.DATED_BY | fields.ONSET_YEAR).items()
    lost |= {
        d: f"diagnoses in field {f} have no date of onset"
        for f, d in dated
        if f in lost.keys() & present
    }
    if not request.is_optional:
        lost |= LOSSES | (GENETIC_LOSSES if request.chromosomes else {})
    if request.idps or "oct" in request.modalities:
        lost |= {f: f"{eye} eyes' scans have no quality score" for eye, f in fields.QUALITY.items()}
    return [
        f"The release lacks field {f}, so {loss}." for f, loss in lost.items() if f not in present
    ]


def read(
    release: Release, request: Request, withdrawn: set[str], problems: list[Problem]
) -> Reading:
    """The participants, their qualifying records, their measures and their scans."""
    layout = Layout(release)
    traits = {n: f for n, f in fields.TRAITS.items() if n in {*PARTICIPANTS, "ethnicity"}}
    traits |= {name: _covariate_field(name, layout) for name in request.covariates}
    if unknown := [name for name in request.idps if name not in fields.IDPS]:
        raise BadInputError(
            f"Unknown IDPs: {', '.join(unknown)}. Choose from {', '.join(fields.IDPS)}."
        )
    idps = {name: fields.IDPS[name] for name in request.idps}
    coded = {criterion.field for criterion in request.criteria}
    every_visit = {*coded, *dating_fields(coded), *idps.values(), *fields.QUALITY.values()}
    first_visit = {*traits.values(), *(field for field, _ in fields.FLAGS.values())}

    def wanted(slot: Slot) -> bool:
        return slot.field in every_visit or (slot.field in first_visit and slot.instance == 0)

    export = Export(layout, wanted, request.outcome_column, withdrawn, problems)
    reading = Reading(
        withdrawn=export.withdrawn, fields=[f"field {f}" for f in sorted(layout.fields)]
    )
    asked = {name: traits[name] for name in request.covariates} | idps
    reading.absent = [name for name, field in asked.items() if not export.columns(field)]
    for name in () if request.is_optional else reading.absent:
        remedy = "Export it, or remove it from the study file."
        problems.append(Problem(export.sheet.name, f"no field {asked[name]} ({name})", remedy))
    empty = {field for field in coded if not export.has_values(field)}
    if request.is_optional and coded == empty:
        request = replace(request, criteria=())
        reading.absent += ["is_case"] * (request.outcome_column not in export.sheet.columns)
    elif coded and coded == empty:
        fault = f"none of the outcome's fields ({', '.join(map(str, sorted(coded)))})"
        problems.append(Problem(export.sheet.name, fault, "Export at least one."))
    reading.warnings += losses(request, layout.fields - empty)
    reading.warnings += export.guesses()
    reading.tables["participants"] = _participants(export, traits, request, reading)
    if records := [
        read_records(export, field, [c for c in request.criteria if c.field == field])
        for field in sorted(coded - empty)
    ]:
        reading.tables["records"] = pd.concat(records).sort_values("date")
    if visits := {slot.instance for field in idps.values() for slot in export.columns(field)}:
        reading.tables["measures"] = pd.concat(_measures(export, idps, visit) for visit in visits)
    if request.modalities:
        reading.tables["scans"] = pd.concat(_scans(release, m, export) for m in request.modalities)
    for name in ("measures", "scans"):
        if name in reading.tables and (undated := reading.tables[name]["date"].isna().sum()):
            reading.warnings.append(
                f"{undated:,} {name} lack their visit's date (field 53), so those people's "
                "diagnoses cannot be called prevalent or incident."
            )
    reading.warnings += export.warnings
    if request.has_phenome:
        del export
        read_phenome(layout, request, reading, problems)
    return reading


def _covariate_field(name: str, layout: Layout) -> int:
    if name in fields.COVARIATES:
        return fields.TRAITS[name]
    if not (numbered := re.fullmatch(r"p(\d+)", name)):
        raise BadInputError(
            f"Unknown covariate {name}. Name a field as in p5262, or choose from "
            f"{', '.join(fields.COVARIATES)}."
        )
    layout.entry(int(numbered[1]))
    return int(numbered[1])


def _participants(
    export: Export, traits: dict[str, int], request: Request, reading: Reading
) -> pd.DataFrame:
    people = {"participant_id": export.sheet.ids}
    people["visit_date"] = export.by_person(export.dates(fields.VISIT_DATE))
    reading.places["participants", "participant_id"] = export.sheet.id_place
    for name, field in traits.items():
        if column := export.column(field):
            reading.places["participants", name] = export.sheet.place(column)
        if export.dictionary.field(field).value_type not in CATEGORICAL:
            people[name] = export.number_at(field)
            continue
        code, meanings = _answers(export, field), export.dictionary.coding(field).meanings
        is_number = request.covariates.get(name) == "number" and name not in PARTICIPANTS
        people[name] = code if is_number else code.map({float(c): m for c, m in meanings.items()})
        if name == "ethnicity":
            people["ancestry"] = code.mask(code > 1_000, code // 1_000).map(fields.ANCESTRIES)
    for name, (field, value) in fields.FLAGS.items():
        people[name] = export.by_person(export.codes(field)).astype("str") == value
    if column := export.column(fields.AGE):
        # Below 0, the participants table's own range speaks.
        children = np.flatnonzero(people["age"].between(0, YOUNGEST_AGE, inclusive="left"))
        fault = "an impossible age (UK Biobank recruited only adults)"
        export.sheet.complain(column, children, fault, "Correct it, or leave it blank.")
    if (outcome := request.outcome_column) and outcome in export.sheet.columns:
        people["is_case"] = export.sheet.choices(outcome, TRUTHS, OUTCOME_REMEDY)
    elif outcome and not request.is_optional:
        remedy = "Add a table with eid and that column, and run `oculomics init` again."
        export.sheet.problems.append(Problem("The release", f"no column {outcome}", remedy))
    return pd.DataFrame(people)


def _answers(export: Export, field: int) -> pd.Series:
    """Each person's code at the first visit. Of several the lowest, as the top qualification is."""
    items, coding = export.codes(field), export.dictionary.coding(field)
    export.require_coding(field, items)
    known = items["value"].isin(list(coding.meanings))
    well_formed = items["value"].isin(
        [c for c in items["value"].cat.categories if CODE.fullmatch(c)]
    )
    export.complain(
        items[~known & well_formed & bool(coding.meanings)], "an unknown code", UNKNOWN_REMEDY
    )
    items = items[known & ~items["value"].isin([*filter(coding.is_non_answer, coding.meanings)])]
    numbered = items.assign(value=items["value"].astype("str").astype(float))
    return export.by_person(numbered.sort_values("value"))


def _measures(export: Export, idps: dict[str, int], visit: int) -> pd.DataFrame:
    wanted = idps | {f"quality_{eye}": field for eye, field in fields.QUALITY.items()}
    table = pd.DataFrame(
        {name: export.number_at(field, visit) for name, field in wanted.items()}, copy=False
    )
    table = table.dropna(subset=list(idps), how="all")
    date = export.by_person(export.dates(fields.VISIT_DATE), visit)[table.index]
    return table.assign(participant_id=export.sheet.ids[table.index], visit=visit, date=date)


def _scans(release: Release, modality: str, export: Export) -> pd.DataFrame:
    # Bulk folders still hold the files of people who have since left the tables.
    ids = export.sheet.ids.rename("participant_id").drop_duplicates()
    scans = list_scans(release)
    scans = scans[scans["modality"] == modality].merge(ids.rename_axis("row").reset_index())
    absent = scans.loc[[not is_there for is_there in release.holds(scans["file"])]]
    if len(absent):
        rows = describe_rows(absent["participant_id"], absent["file"])
        remedy = "Restore their targets, or remove the links."
        export.sheet.problems.append(Problem("The images", "a broken link", remedy, rows))
    parts, dates = [], export.dates(fields.VISIT_DATE)
    for eye, visit in set(zip(scans["eye"], scans["visit"], strict=True)):
        group = scans[(scans["eye"] == eye) & (scans["visit"] == visit)].copy()
        group["date"] = export.by_person(dates, visit).to_numpy()[group["row"]]
        if modality == "oct":
            group["quality"] = export.number_at(fields.QUALITY[eye], visit).to_numpy()[group["row"]]
        parts.append(group)
    return pd.concat(parts) if parts else scans.assign(date=None)
