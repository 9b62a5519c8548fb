"""What a study asks of a release. Only these columns and files are read."""

import re
from dataclasses import dataclass, field
from typing import Literal

from oculomics.cohort.options import Criterion

Kind = Literal["number", "category"]


def tidy(name: str) -> str:
    """A column's name regardless of letter case, spaces and hyphens between words."""
    return re.sub(r"\s+|(?<=[a-z])-(?=[a-z])", "_", name.strip().lower())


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
