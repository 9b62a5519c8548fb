"""The canonical tables, each defined once. Their types and their validation both come from here."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import pandas as pd

from oculomics.release.request import Request

Dtype = Literal["str", "float64", "int64", "datetime64[ms]"]


@dataclass(frozen=True)
class Column:
    """One column and the rules that its values must meet."""

    dtype: Dtype
    meaning: str
    required: bool = False
    unique: bool = False
    between: tuple[float, float] | None = None
    among: tuple[object, ...] = ()


Definition = Mapping[str, Column]

PERSON = Column("str", "The person, as the release names them", required=True)
FLAG = (0, 1)
PARTICIPANTS = {
    "participant_id": Column("str", PERSON.meaning, required=True, unique=True),
    "is_case": Column("float64", "The outcome, where a column gives it", among=FLAG),
    "family_id": Column("str", "People who share one stay on one side of the split"),
    "age": Column("float64", "Years, at the first visit", between=(0, 120)),
    "sex": Column("str", "As recorded", among=("female", "male")),
    "ancestry": Column("str", "Broad group, for restriction and for subgroup metrics"),
    "visit_date": Column("datetime64[ms]", "The first visit"),
    "batch": Column("str", "Genotyping batch"),
    "genetic_sex": Column("str", "As inferred from genotypes", among=("female", "male")),
    "has_aneuploidy": Column("float64", "Of the sex chromosomes", among=FLAG),
    "is_genetic_outlier": Column("float64", "For heterozygosity or missingness", among=FLAG),
    "has_unknown_relatives": Column("float64", "Left out of kinship inference", among=FLAG),
    "biobank_prs": Column("float64", "The biobank's own polygenic score"),
}
COVARIATES = {"bmi": Column("float64", "Body mass index, kg/m2", between=(5, 150))}
RECORDS = {
    "participant_id": PERSON,
    "field": Column("int64", "The field that holds the code", required=True),
    "code": Column("str", "One that meets a criterion; 1 for a field of dates", required=True),
    "date": Column("datetime64[ms]", "The earliest day by which it is known to have held"),
    "is_onset": Column(
        "float64", "0 if that is only the visit at which it was reported", among=FLAG
    ),
}
MEASURES = {
    "participant_id": PERSON,
    "visit": Column("int64", "0 for the first", required=True),
    "date": Column("datetime64[ms]", "Of that visit"),
    "quality_left": Column("float64", "Of the scan behind the left eye's measures"),
    "quality_right": Column("float64", "Of the scan behind the right eye's measures"),
}
SCANS = {
    "participant_id": PERSON,
    "modality": Column("str", "`oct`, `fundus` or the name of a map", required=True),
    "eye": Column("str", "Blank if unknown", among=("left", "right")),
    "visit": Column("int64", "0 for the first", required=True),
    "date": Column("datetime64[ms]", "When it was taken"),
    "quality": Column("float64", "Higher is better"),
    "file": Column("str", "Relative to the release's folder", required=True),
}
KINSHIP = {
    "participant_id": PERSON,
    "relative_id": Column("str", "The other person of the pair", required=True),
    "kinship": Column("float64", "0.5 for twins", required=True, between=(-1, 0.6)),
}
VISIT = {"participant_id": PERSON, "visit": MEASURES["visit"]}
VISITS = VISIT | {
    "date": MEASURES["date"],
    "age": Column("float64", "Years, at that visit", between=PARTICIPANTS["age"].between),
}
DIAGNOSES = {
    "participant_id": PERSON,
    "disease": Column("str", "Its key in the study file", required=True),
    "date": Column("datetime64[ms]", "Of the diagnosis. Blank if it has none, or a placeholder"),
    "is_known": Column("float64", "0 for a blank in a column of 0 and 1", among=FLAG),
}
FOLLOW_UP = {
    "participant_id": PERSON,
    "death_date": Column("datetime64[ms]", "The earliest on any certificate"),
    "lost_date": Column("datetime64[ms]", "When they were lost to follow-up"),
}


def definitions(request: Request) -> dict[str, Definition]:
    """Each table's columns, with the study's own covariates and measures added."""
    covariates = {
        name: Column("float64" if kind == "number" else "str", "A covariate")
        for name, kind in request.covariates.items()
        if name not in PARTICIPANTS
    }
    known = {n: c for n, c in COVARIATES.items() if request.covariates.get(n) == "number"}
    tables: dict[str, Definition] = {
        "participants": PARTICIPANTS | covariates | known,
        "records": RECORDS,
        "measures": MEASURES | dict.fromkeys(request.idps, Column("float64", "An IDP")),
        "scans": SCANS,
        "kinship": KINSHIP,
    }
    if not request.has_phenome:
        return tables
    trait, metabolite = Column("float64", "A trait"), Column("float64", "At the first visit")
    return tables | {
        "visits": VISITS,
        "traits": VISIT | dict.fromkeys(request.traits, trait),
        "metabolites": {"participant_id": PERSON} | dict.fromkeys(request.metabolites, metabolite),
        "diagnoses": DIAGNOSES,
        "follow_up": FOLLOW_UP,
    }


def conform(frame: pd.DataFrame, definition: Definition) -> pd.DataFrame:
    """Give a frame its table's columns and types, and a row order that no export can change."""
    typed = frame.reindex(columns=list(definition))
    held = typed.dtypes.to_dict()
    typed = typed.astype({n: c.dtype for n, c in definition.items() if held[n] != c.dtype})
    keys = [name for name, column in definition.items() if column.required]
    return typed.sort_values(keys, kind="stable", ignore_index=True)


@dataclass
class Reading:
    """A release's tables as read, not yet validated. A table that it lacks is left out."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    places: dict[tuple[str, str], str] = field(default_factory=dict)
    """Where each canonical (table, column) came from, in the user's terms."""
    warnings: list[str] = field(default_factory=list)
    withdrawn: int = 0
    fields: list[str] = field(default_factory=list)
    """Every field or column that the release has, whether or not it was read."""
    absent: list[str] = field(default_factory=list)
    """The covariates and IDPs that it lacks, and `is_case` if it lacks the outcome."""
    titles: dict[str, str] = field(default_factory=dict)
    """What readers call each trait and metabolite."""

    def phenotyped(self) -> pd.Series:
        """Whose phenome is read: people with an image, or everyone if no images were asked for."""
        table = self.tables.get("scans", self.tables["participants"])
        return table["participant_id"].dropna().drop_duplicates()
