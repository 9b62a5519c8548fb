"""Traits, metabolites, diseases and follow-up, from any cohort's `participants.csv`."""

import pandas as pd

from oculomics.errors import BadInputError
from oculomics.release.problems import Problem
from oculomics.release.request import Request
from oculomics.release.sheet import OUTCOME_REMEDY, TRUTHS, Sheet
from oculomics.release.tables import Reading
from oculomics.release.tabular import Header

ID = "participant_id"
EXITS = {"death_date": "died", "lost_date": "were lost"}


def read_phenome(
    headers: list[Header], request: Request, reading: Reading, problems: list[Problem]
) -> None:
    """Add the phenome's tables to a reading. A row's values are those of the first visit."""
    columns = {key: disease.dates or disease.present for key, disease in request.diseases.items()}
    if coded := [key for key, column in columns.items() if not column]:
        raise BadInputError(
            f"This release has no UK Biobank fields. Give the disease {coded[0]} a column of "
            "`dates`, or one that says if it is `present`."
        )
    numeric = [*request.traits, *request.metabolites]
    asked = [*numeric, *filter(None, columns.values())]
    exits = EXITS if request.has_dated_diseases else {}
    wanted, only = {*asked, *exits}.__contains__, reading.phenotyped()
    sheet, *others = (Sheet(header, wanted, problems, only) for header in headers)
    for other in others:
        sheet.join(other)
    found = set(sheet.columns)
    if absent := [name for name in asked if name not in found]:
        problems.append(Problem.of_absent(sheet.name, "column", absent))

    def numbers(names: tuple[str, ...]) -> pd.DataFrame:
        return pd.DataFrame({ID: sheet.ids} | {n: sheet.numbers(n) for n in names if n in found})

    people = reading.tables["participants"].reindex(columns=[ID, "age"])
    scans = reading.tables.get("scans", pd.DataFrame()).reindex(columns=[ID, "date"])
    first_image = scans.groupby(ID)["date"].min()
    if exits and len(scans) and first_image.isna().all():
        remedy = "Add a column `date`, or remove the diseases with `dates` from the study file."
        problems.append(Problem("The images", "no dates to time diagnoses by", remedy))
    people = people[people[ID].isin(only)]
    reading.tables |= {
        "visits": people.assign(visit=0, date=first_image.reindex(people[ID]).to_numpy()),
        "traits": numbers(request.traits).assign(visit=0),
        "metabolites": numbers(request.metabolites),
        "follow_up": pd.DataFrame(
            {ID: sheet.ids} | {n: sheet.dates(n) for n in exits if n in found}
        ),
    }
    if diagnoses := [
        _diagnoses(sheet, column, is_dated=request.diseases[key].is_dated).assign(disease=key)
        for key, column in columns.items()
        if column and column in found
    ]:
        reading.tables["diagnoses"] = pd.concat(diagnoses)
    reading.titles = {n: h.as_written(n) for h in headers for n in {*numeric} & {*h.names}}
    reading.warnings += [
        f"There is no column {name}, so people who {what} count as followed to the censoring date."
        for name, what in exits.items()
        if name not in found
    ]


def _diagnoses(sheet: Sheet, column: str, *, is_dated: bool) -> pd.DataFrame:
    if is_dated:
        return pd.DataFrame({ID: sheet.ids, "date": sheet.dates(column), "is_known": 1}).dropna()
    present = sheet.choices(column, TRUTHS, OUTCOME_REMEDY)
    return pd.DataFrame({ID: sheet.ids, "is_known": present.fillna(0)})[present != 0]
