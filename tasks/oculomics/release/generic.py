"""Any cohort's `participants.csv` and `images.csv`."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from oculomics.errors import BadInputError
from oculomics.release.generic_phenome import read_phenome
from oculomics.release.manifest import Release
from oculomics.release.problems import Problem
from oculomics.release.request import Request
from oculomics.release.sheet import OUTCOME_REMEDY, TRUTHS, Sheet
from oculomics.release.tables import Reading
from oculomics.release.tabular import require_header

ID = "participant_id"
RECOGNISED = ("family_id", "age", "sex", "ancestry", "batch", "biobank_prs")
SEXES = dict.fromkeys(("f", "female", "woman"), "female") | dict.fromkeys(
    ("m", "male", "man"), "male"
)
EYES = dict.fromkeys(("l", "left", "os", "le"), "left") | dict.fromkeys(
    ("r", "right", "od", "re"), "right"
)


def open_sheet(path: Path, wanted: Callable[[str], object], problems: list[Problem]) -> Sheet:
    """A table keyed by `participant_id`."""
    return Sheet(require_header(path, ID.__eq__, ID), wanted, problems)


def read(
    release: Release, request: Request, withdrawn: set[str], problems: list[Problem]
) -> Reading:
    """The participants, their measures and their scans."""
    if request.criteria:
        raise BadInputError(
            "The study's outcome uses UK Biobank fields, and this release has none. "
            "Set `outcome.column` instead."
        )
    asked = [*filter(None, [request.outcome_column]), *request.covariates, *request.idps]
    wanted = {*asked, *RECOGNISED}.__contains__
    headers = [require_header(release.fetch(name), ID.__eq__, ID) for name in release.tables]
    sheet, *others = (Sheet(header, wanted, problems) for header in headers)
    present = sorted({f"column {name}" for header in headers for name in header.names if name})
    reading = Reading(withdrawn=sheet.drop(withdrawn), fields=present)
    for other in others:
        other.drop(withdrawn)
        sheet.join(other)
    absent = [name for name in asked if name not in sheet.columns]
    reading.absent = ["is_case" if name == request.outcome_column else name for name in absent]
    if not request.is_optional:
        remedy = "Add it, or remove it from the study file."
        problems += [Problem(sheet.name, f"no column {name}", remedy) for name in absent]

    numeric = {"age", "biobank_prs", *(n for n, k in request.covariates.items() if k == "number")}
    people = {ID: sheet.ids}
    for name in {*RECOGNISED, *request.covariates} & {*sheet.columns}:
        reading.places["participants", name] = sheet.place(name)
        if name == "sex":
            people[name] = _sexes(sheet)
        elif name in numeric:
            people[name] = sheet.numbers(name)
        else:
            people[name] = (
                sheet.other_ids(name) if name == "family_id" else sheet.text(name).str.lower()
            )
    if "family_id" in people:
        # Pedigree files write 0 for "no family".
        people["family_id"] = people["family_id"].mask(people["family_id"] == "0")
    if request.outcome_column in sheet.columns:
        people["is_case"] = sheet.choices(request.outcome_column, TRUTHS, OUTCOME_REMEDY)
    reading.places["participants", ID] = sheet.id_place
    reading.tables["participants"] = pd.DataFrame(people)
    if request.idps:
        measures = {name: sheet.numbers(name) for name in request.idps if name in sheet.columns}
        reading.tables["measures"] = pd.DataFrame({ID: sheet.ids, "visit": 0} | measures)
    if request.modalities and release.image_table:
        reading.tables["scans"] = _scans(release, request.modalities, withdrawn, sheet, reading)
    if request.has_phenome:
        read_phenome(headers, request, reading, problems)
    return reading


def list_scans(release: Release, problems: list[Problem]) -> tuple[Sheet, pd.DataFrame]:
    """The image table, with each row's modality and file."""
    columns = ("file", "modality", "eye", "date", "quality")
    sheet = open_sheet(release.fetch(str(release.image_table)), columns.__contains__, problems)
    if absent := [name for name in columns[:2] if name not in sheet.columns]:
        raise BadInputError(f"{sheet.name} has no column {' or '.join(absent)}. Add it.")
    files = sheet.text("file").str.replace("\\", "/", regex=False)
    modality = sheet.text("modality").str.lower().str.replace(" ", "_")
    return sheet, pd.DataFrame({ID: sheet.ids, "modality": modality, "file": files})


def _scans(
    release: Release,
    modalities: tuple[str, ...],
    withdrawn: set[str],
    people: Sheet,
    reading: Reading,
) -> pd.DataFrame:
    sheet, scans = list_scans(release, people.problems)
    used = ~scans[ID].isin(withdrawn) & (
        scans["modality"].isin(modalities) | scans["modality"].isna()
    )
    odd = scans["modality"].notna() & ~scans["modality"].str.fullmatch("[a-z0-9_-]+", na=False)
    remedy = "Write oct, fundus, or a map's name in plain letters, digits, - and _."
    sheet.complain("modality", np.flatnonzero(odd), "an unknown value", remedy)
    if others := sorted(set(scans["modality"].dropna()) - {*modalities, "oct", "fundus"}):
        count = scans["modality"].isin(others).sum()
        reading.warnings.append(
            f"{count:,} images are not used, as their modality is {' or '.join(others[:5])}."
        )
    if "eye" in sheet.columns:
        scans["eye"] = sheet.choices("eye", EYES, "Write left or right, or leave it blank.")
    if "quality" in sheet.columns:
        scans["quality"] = sheet.numbers("quality")
    scans["visit"] = 0
    if "date" in sheet.columns:
        scans["date"] = sheet.dates("date")
        rank = (
            scans["date"].where(used).groupby([scans[ID], scans["modality"]]).rank(method="dense")
        )
        scans["visit"] = rank.fillna(1) - 1
    absent = ~pd.Series(release.holds(map(str, scans["file"])), scans.index, bool)
    remedy = "Give each file's path from the release's folder, or remove the row."
    sheet.complain(
        "file", np.flatnonzero(used & absent & scans["file"].notna()), "a missing file", remedy
    )
    remedy = "Write ids alike in both tables; a spreadsheet may have dropped leading zeros."
    strangers = used & scans[ID].notna() & ~scans[ID].isin(people.ids)
    sheet.complain(
        "file", np.flatnonzero(strangers), f"a participant_id that {people.name} lacks", remedy
    )
    reading.places |= {("scans", name): sheet.place(name) for name in sheet.columns}
    reading.places["scans", ID] = sheet.id_place
    return scans[used].drop_duplicates([ID, "modality", "file"])


def _sexes(sheet: Sheet) -> pd.Series:
    codes = set(sheet.text("sex").dropna())
    # UK Biobank writes 0 and 1, and pedigree files 2 and 1. Both mean male by 1.
    numbered = {"1": "male", "2" if "2" in codes else "0": "female"}
    return sheet.choices("sex", SEXES | numbered, "Write female or male, or leave it blank.")
