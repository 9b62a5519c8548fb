"""What a study asks of a release. Only these columns and files are read."""

import re
from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["number", "category"]


def tidy(name: str) -> str:
    """A column's name regardless of letter case, spaces and hyphens between words."""
    return re.sub(r"\s+|(?<=[a-z])-(?=[a-z])", "_", name.strip().lower())


@dataclass(frozen=True)
class Request:
    """Everything here must be in the release, except that some of `coded_fields` may be absent."""

    outcome_column: str | None = None
    coded_fields: tuple[int, ...] = ()
    covariates: dict[str, Kind] = field(default_factory=dict)
    idps: tuple[str, ...] = ()
    modality: str | None = None
    chromosomes: tuple[int, ...] = ()
