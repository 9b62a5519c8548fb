"""What a study asks of a release. Only these columns and files are read."""

import re
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, model_serializer, model_validator

from oculomics.cohort.options import Criterion
from oculomics.documents import Document

Kind = Literal["number", "category"]


def tidy(name: str) -> str:
    """A column's name regardless of letter case, spaces and hyphens between words."""
    return re.sub(r"\s+|(?<=[a-z])-(?=[a-z])", "_", name.strip().lower())


ColumnName = Annotated[str, AfterValidator(tidy)]


class Disease(Document):
    """Where a disease is recorded: in one of `fields`, `dates` and `present`."""

    name: str = ""
    """What the report calls it."""
    fields: tuple[int, ...] = ()
    """UK Biobank's fields of dates, such as first occurrences. The earliest date counts."""
    dates: ColumnName | None = None
    """A column with the date of diagnosis, which is blank for people who never had one."""
    present: ColumnName | None = None
    """A column with 1 if it was present at the scan and 0 if not. A blank is unknown."""

    @model_validator(mode="after")
    def _has_one_definition(self) -> Self:
        if sum(map(bool, (self.fields, self.dates, self.present))) != 1:
            raise ValueError("give one of fields, dates and present")
        return self

    @model_serializer
    def _only_what_is_given(self) -> dict[str, Any]:
        return {key: value for key, value in self if value}

    @property
    def is_dated(self) -> bool:
        """Whether people can be followed until they have it."""
        return not self.present


@dataclass(frozen=True)
class Request:
    """All of it must be in the release, except that some criteria's fields may be absent."""

    outcome_column: str | None = None
    criteria: tuple[Criterion, ...] = ()
    covariates: dict[str, Kind] = field(default_factory=dict)
    idps: tuple[str, ...] = ()
    modalities: tuple[str, ...] = ()
    chromosomes: tuple[int, ...] = ()
    is_optional: bool = False
    """Absent columns and images are no fault, and `Reading.absent` lists the columns."""
    has_phenome: bool = False
    """Read visits, follow-up and what is listed below, for people with images of `modalities`."""
    traits: tuple[str, ...] = ()
    metabolites: tuple[str, ...] = ()
    diseases: dict[str, Disease] = field(default_factory=dict)

    @property
    def has_dated_diseases(self) -> bool:
        """Whether anyone is to be followed."""
        return any(disease.is_dated for disease in self.diseases.values())
