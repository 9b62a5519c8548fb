"""A UK Biobank project's files, read into the canonical tables."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pandas as pd

from oculomics.errors import BadInputError
from oculomics.release.manifest import Release
from oculomics.release.problems import Problem, describe_rows, refusal
from oculomics.release.request import Request
from oculomics.release.tables import PARTICIPANTS, Reading
from oculomics.release.ukb import fields
from oculomics.release.ukb.export import RAW, Export
from oculomics.release.ukb.records import dating_fields, read_records

IMAGE_NAME = re.compile(r"(\d+)_(\d+)_(\d+)_(\d+)\.(?:png|zip)", re.IGNORECASE)
YOUNGEST_AGE = 18
LOSSES = {
    fields.VISIT_DATE: "cases cannot be told apart as prevalent or incident",
    fields.TRAIT_FIELDS["biobank_prs"]: "there is no comparison with the biobank's own PRS",
    fields.TRAIT_FIELDS["batch"]: "the GWAS is not adjusted for genotyping batch",
    fields.TRAIT_FIELDS["genetic_sex"]: "people whose genetic sex differs are not excluded",
    **{number: f"the flag {name} excludes nobody" for name, (number, _) in fields.FLAGS.items()},
}


def read(
    release: Release, request: Request, withdrawn: set[str], problems: list[Problem]
) -> Reading:
    """The participants, their coded records, their measures and their scans."""
    if request.outcome_column:
        raise BadInputError("A UK Biobank study needs `outcome.criteria`, not `outcome.column`.")
    offered = {name: fields.TRAIT_FIELDS[name] for name in fields.COVARIATES}
    asked = _field_ids(request.covariates, offered) | _field_ids(request.idps, fields.IDPS)
    wanted = {
        *asked.values(),
        *(number for name, number in fields.TRAIT_FIELDS.items() if name in PARTICIPANTS),
        *(fields.ETHNICITY, *fields.QUALITY.values()),
        *(*request.coded_fields, *dating_fields(request.coded_fields)),
    }
    export = Export(release, wanted, withdrawn, problems)
    remedy = "Export it, or remove it from the study file."
    absent = [
        Problem(export.sheet.name, f"no field {number} ({name})", remedy)
        for name, number in asked.items()
        if not export.columns(number)
    ]
    coded = [field for field in request.coded_fields if export.columns(field)]
    if request.coded_fields and not coded:
        fault = f"none of the outcome's fields ({', '.join(map(str, request.coded_fields))})"
        absent.append(Problem(export.sheet.name, fault, "Export at least one."))
    if absent:
        raise refusal(absent)

    reading = Reading(withdrawn=export.withdrawn)
    reading.tables["participants"] = _participants(export, reading)
    if coded:
        reading.tables["records"] = pd.concat([read_records(export, field) for field in coded])
    if request.idps:
        reading.tables["measures"] = _measures(export, request.idps)
    if request.modality:
        reading.tables["scans"] = _scans(release, request.modality, export)
    losses = dict.fromkeys(request.coded_fields, "cases known only by it are counted as controls")
    losses |= LOSSES if request.chromosomes else {fields.VISIT_DATE: LOSSES[fields.VISIT_DATE]}
    reading.warnings += [
        f"The release lacks field {field}, so {loss}."
        for field, loss in losses.items()
        if not export.columns(field)
    ]
    return reading


def list_scans(release: Release) -> pd.DataFrame:
    """Every image file under the release's image folders, with what its name says."""
    rows = [row for name in release.image_folders for row in _images(release.folder, name)]
    return pd.DataFrame(rows, columns=["participant_id", "modality", "eye", "visit", "file"])


def _images(root: Path, name: str) -> Iterator[tuple[str, str, str, int, str]]:
    for folder, _, files in os.walk(root / name, followlinks=True):
        relative = Path(os.path.relpath(folder, root)).as_posix()
        for file in files:
            if (found := IMAGE_NAME.fullmatch(file)) and int(found[2]) in fields.IMAGE_FIELDS:
                modality, eye = fields.IMAGE_FIELDS[int(found[2])]
                yield found[1], modality, eye, int(found[3]), f"{relative}/{file}"


def _field_ids(names: Iterable[str], offered: dict[str, int]) -> dict[str, int]:
    if unknown := [name for name in names if name not in offered]:
        raise BadInputError(
            f"The study asks for {', '.join(unknown)}. Choose from: {', '.join(offered)}."
        )
    return {name: offered[name] for name in names}


def _participants(export: Export, reading: Reading) -> pd.DataFrame:
    people = {"participant_id": export.sheet.ids, "visit_date": export.dates(fields.VISIT_DATE)}
    people |= {name: export.numbers(number) for name, number in fields.NUMBERS.items()}
    people |= {name: _category(export, trait) for name, trait in fields.CATEGORIES.items()}
    people |= {name: export.numbers(f) == value for name, (f, value) in fields.FLAGS.items()}
    people["ancestry"] = people["ethnicity"].str[:1].map(fields.ANCESTRIES)
    if column := export.column(fields.AGE):
        # Below 0, the participants table's own range speaks.
        is_child = people["age"].between(0, YOUNGEST_AGE, inclusive="left")
        fault = "an impossible age (UK Biobank recruited only adults)"
        export.sheet.complain(column, is_child, fault, "Correct it, or leave it blank.")
    reading.places["participants", "participant_id"] = export.sheet.id_place
    for name, number in fields.TRAIT_FIELDS.items():
        if column := export.column(number):
            reading.places["participants", name] = export.sheet.place(column)
    return pd.DataFrame(people)


def _category(export: Export, trait: fields.Trait) -> pd.Series:
    if trait.field == fields.EDUCATION and export.columns(trait.field):
        # Of several qualifications, the lowest code is the highest academic one.
        codes = export.codes(trait.field).query("instance == 0")
        values = pd.to_numeric(codes["code"], errors="coerce").groupby(codes["row"]).min()
        values = values.reindex(export.sheet.ids.index)
    else:
        values = export.numbers(trait.field)
    values = values.mask(values.isin(trait.non_answers))
    labels = trait.labels or {value: f"{value:.0f}" for value in values.dropna().unique()}
    labelled = values.map(labels).astype("str")
    if column := export.column(trait.field):
        export.sheet.complain(column, labelled.isna() & values.notna(), "an unknown code", RAW)
    return labelled


def _measures(export: Export, idps: tuple[str, ...]) -> pd.DataFrame:
    numbers = {name: fields.IDPS[name] for name in idps}
    visits = {slot.instance for number in numbers.values() for slot in export.columns(number)}
    numbers |= {f"quality_{eye}": number for eye, number in fields.QUALITY.items()}
    parts = [
        pd.DataFrame({name: export.numbers(number, visit) for name, number in numbers.items()})
        .assign(participant_id=export.sheet.ids, visit=visit)
        .dropna(subset=list(idps), how="all")
        for visit in sorted(visits)
    ]
    return pd.concat(parts)


def _scans(release: Release, modality: str, export: Export) -> pd.DataFrame:
    # Bulk folders still hold the files of people who have since left the tables.
    ids = export.sheet.ids.rename("participant_id").drop_duplicates()
    scans = list_scans(release).astype({"participant_id": "str"})
    scans = scans[scans["modality"] == modality].merge(ids.rename_axis("row").reset_index())
    absent = scans[[not (release.folder / file).is_file() for file in scans["file"]]]
    if len(absent):
        rows = describe_rows(absent["participant_id"], absent["file"])
        remedy = "Restore their targets, or remove the links."
        export.sheet.problems.append(Problem("The images", "a broken link", remedy, rows))
    parts = []
    for eye, visit in set(zip(scans["eye"], scans["visit"], strict=True)):
        group = scans[(scans["eye"] == eye) & (scans["visit"] == visit)].copy()
        group["date"] = export.dates(fields.VISIT_DATE, visit).to_numpy()[group["row"]]
        if modality == "oct":
            group["quality"] = export.numbers(fields.QUALITY[eye], visit).to_numpy()[group["row"]]
        parts.append(group)
    return pd.concat(parts) if parts else scans
