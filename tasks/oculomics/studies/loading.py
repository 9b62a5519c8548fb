"""From a study file to its plan. Both front ends start here."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict

from oculomics.documents import Document, read_document
from oculomics.errors import BadInputError
from oculomics.runtime.plan import Plan
from oculomics.studies.embeddings import plan as embeddings
from oculomics.studies.embeddings.settings import EmbeddingsStudy
from oculomics.studies.intake.settings import Refresh, Study
from oculomics.studies.risk import plan as risk
from oculomics.studies.risk.settings import RiskStudy

STUDIES: dict[str, tuple[type[Study], Callable[[Any], Plan]]] = {
    "risk": (RiskStudy, risk.build_plan),
    "embeddings": (EmbeddingsStudy, embeddings.build_plan),
}


class _Heading(Document):
    model_config = ConfigDict(extra="ignore")
    study: Literal["risk", "embeddings"]


def read_study(path: Path) -> Study:
    """A study's settings."""
    return read_document(path, STUDIES[read_document(path, _Heading).study][0])


def plan_of(study: Study, refresh: Refresh | None = None) -> Plan:
    """Its graph, for this kind of refresh or else for the file's own."""
    if refresh and refresh not in study.refreshes:
        raise BadInputError(f"The {study.study} study always retrains. Leave out --refresh.")
    return STUDIES[study.study][1](study.model_copy(update={"refresh": refresh or study.refresh}))


def load_study(path: Path, refresh: Refresh | None = None) -> tuple[Study, Plan]:
    """Both."""
    return (study := read_study(path)), plan_of(study, refresh)
