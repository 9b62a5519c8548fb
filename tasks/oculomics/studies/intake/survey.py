"""What a release offers a study, found by looking at it."""

from collections import Counter
from dataclasses import dataclass, field

import pandas as pd

from oculomics.errors import BadInputError
from oculomics.evaluation.discrimination import auc
from oculomics.imaging.decode import count_slices
from oculomics.release import generic
from oculomics.release.manifest import Release
from oculomics.release.reader import list_scans
from oculomics.release.request import Kind, Request, tidy
from oculomics.release.sheet import TRUTHS, Sheet
from oculomics.release.ukb import fields
from oculomics.release.ukb.dictionary import CATEGORICAL
from oculomics.release.ukb.export import Layout
from oculomics.release.ukb.reader import losses
from oculomics.studies.intake.outcomes import shipped_outcomes
from oculomics.studies.intake.settings import RESERVED, Outcome

UKB_QUALITY_ABOVE = 45
MAX_LEVELS = 50
GIVEAWAY_AUC = 0.98
SAMPLED_SCANS = 25


@dataclass
class Survey:
    """A release's outcome, predictors and modalities."""

    outcome: Outcome | None
    """None only for a study that needs none."""
    covariates: dict[str, Kind]
    idps: tuple[str, ...] = ()
    quality_above: float | None = None
    """Of OCT scans, which are the only ones that UK Biobank grades."""
    chromosomes: tuple[int, ...] = ()
    offered: dict[str, tuple[int, int]] = field(default_factory=dict)
    """Every modality's count of scans, and their usual count of slices, in order of preference."""
    has_kinship: bool = False
    notes: list[str] = field(default_factory=list)


def survey(release: Release, outcome: str | None, *, needs_outcome: bool = True) -> Survey:
    """`outcome` is a column or a shipped disease. OCT is preferred, and then photographs."""
    layout = Layout(release) if release.shape == "ukb" else None
    found = _ukb(layout, outcome) if layout else _generic(release, outcome, needs_outcome)
    criteria = found.outcome.criteria if found.outcome else ()
    if layout and not (needs_outcome or outcome or layout.fields & {c.field for c in criteria}):
        found.outcome, criteria = None, ()
    found.has_kinship = release.kinship is not None
    found.chromosomes = tuple(c for fileset in release.genotypes for c in fileset.chromosomes)
    scans = list_scans(release).dropna()
    offered = sorted(scans["modality"].unique(), key=lambda m: (m != "oct", m != "fundus", m))
    for modality in offered:
        files = scans["file"][scans["modality"] == modality].sort_values()
        sample = files.iloc[:: max(1, len(files) // SAMPLED_SCANS)]
        colour = modality != "oct"
        counts = Counter(
            filter(None, (count_slices(release.fetch(f), colour=colour) for f in sample))
        )
        found.offered[modality] = len(files), max(counts, key=counts.__getitem__, default=1)
    if layout:
        request = Request(None, criteria, {}, found.idps, tuple(offered[:1]), found.chromosomes)
        found.notes += losses(request, layout.fields)
        if release.censoring_date == fields.CENSORING_DATE:
            found.notes.append(
                f"The censoring date is the published study's, {fields.CENSORING_DATE}. To follow "
                "people for diseases, set it in release.yaml to the day that your records reach."
            )
    return found


def _ukb(layout: Layout, outcome: str | None) -> Survey:
    name, shipped = tidy(outcome or "glaucoma"), shipped_outcomes()
    if name not in shipped and not any(name in header.names for header in layout.headers):
        raise BadInputError(
            f"No table has a column {name}. Name one that does, or one of: {', '.join(shipped)}."
        )
    found = Survey(
        outcome=shipped.get(name) or Outcome(name=name, column=name),
        covariates={
            name: "category"
            if layout.dictionary.field(number).value_type in CATEGORICAL
            else "number"
            for name, number in fields.COVARIATES.items()
            if number in layout.fields
        },
        idps=tuple(name for name, number in fields.IDPS.items() if number in layout.fields),
        quality_above=UKB_QUALITY_ABOVE if layout.fields >= {*fields.QUALITY.values()} else None,
    )
    for what, wanted in (("covariates", fields.COVARIATES), ("IDPs", fields.IDPS)):
        absent = [f"{name} ({n})" for name, n in wanted.items() if n not in layout.fields]
        if absent:
            listed = "all of them" if len(absent) == len(wanted) else ", ".join(absent)
            found.notes.append(
                f"The release lacks these {what}, so the study goes without: {listed}."
            )
    return found


def _generic(release: Release, outcome_column: str | None, needs_outcome: bool) -> Survey:
    sheet = generic.open_sheet(release.fetch(release.tables[0]), bool, [])
    column = tidy(outcome_column) if outcome_column else _outcome_column(sheet, needs_outcome)
    if column and column not in sheet.columns:
        raise BadInputError(f"{sheet.name} has no column {column}. Name another with --outcome.")
    found, is_case = Survey(None, {}), pd.Series(index=sheet.ids.index, dtype=float)
    if column:
        found.outcome = Outcome(name="disease" if column == "is_case" else column, column=column)
        is_case = sheet.choices(column, TRUTHS, "")
    for name in sheet.columns:
        if name in {*RESERVED, column, "batch", "biobank_prs"}:
            continue
        text = sheet.text(name).dropna()
        is_number = name == "age" or (name not in ("sex", "ancestry") and sheet.looks_numeric(name))
        values = sheet.numbers(name) if is_number else sheet.text(name)
        if not (is_number or 0 < text.nunique() <= min(MAX_LEVELS, max(2, len(text) / 2))):
            found.notes.append(f"Column {name} is not a covariate: it is blank or free text.")
        elif name not in generic.RECOGNISED and _gives_away(values, is_case):
            found.notes.append(f"Column {name} is not a covariate: it all but states the outcome.")
        else:
            found.covariates[name] = "number" if is_number else "category"
    return found


def _gives_away(values: pd.Series, is_case: pd.Series) -> bool:
    """Whether a column's values, or its blanks, are close to a copy of the label."""
    values, is_case = values[is_case.notna()], is_case.dropna()
    if min(is_case.sum(), (1 - is_case).sum()) < 2:
        return False
    by_level = values.nunique() <= MAX_LEVELS
    score = is_case.groupby(values if by_level else values.isna(), dropna=False).transform("mean")
    scores = [score] if by_level else [score, values.fillna(values.median())]
    areas = [auc(each.to_numpy(), (is_case == 1).to_numpy()).value for each in scores]
    return any(max(area, 1 - area) > GIVEAWAY_AUC for area in areas)


def _outcome_column(sheet: Sheet, is_needed: bool) -> str | None:
    if "is_case" in sheet.columns:
        return "is_case"
    binary = [
        name
        for name in sheet.columns
        if name not in generic.RECOGNISED
        and set(sheet.text(name).dropna().str.lower().map(TRUTHS)) == {0, 1}
    ]
    if len(binary) != 1:
        if not is_needed:
            return None
        raise BadInputError(
            f"{sheet.name} has no column is_case. Name the outcome with --outcome"
            + (f"; it could be {' or '.join(binary)}." if binary else ", as a column of 0 and 1.")
        )
    return binary[0]
