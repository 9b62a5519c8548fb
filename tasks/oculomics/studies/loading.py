"""From a study file to its plan. Both front ends start here."""

from pathlib import Path

from oculomics.documents import read_document
from oculomics.runtime.plan import Plan
from oculomics.studies.intake.settings import Refresh, Study
from oculomics.studies.risk.plan import build_plan
from oculomics.studies.risk.settings import RiskStudy


def read_study(path: Path) -> RiskStudy:
    """A study's settings."""
    return read_document(path, RiskStudy)


def plan_of(study: RiskStudy, refresh: Refresh | None = None) -> Plan:
    """Its graph, for this kind of refresh or else for the file's own."""
    return build_plan(study.model_copy(update={"refresh": refresh or study.refresh}))


def load_study(path: Path, refresh: Refresh | None = None) -> tuple[Study, Plan]:
    """Both."""
    return (study := read_study(path)), plan_of(study, refresh)
