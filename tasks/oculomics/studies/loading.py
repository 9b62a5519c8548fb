"""From a study file to its plan. Both front ends start here."""

from pathlib import Path

from oculomics.documents import read_document
from oculomics.runtime.plan import Plan
from oculomics.studies.intake.settings import CohortStudy
from oculomics.studies.risk.plan import build_plan
from oculomics.studies.risk.settings import RiskStudy


def load_study(path: Path) -> tuple[CohortStudy, Plan]:
    """A study's settings and its graph."""
    study = read_document(path, RiskStudy)
    return study, build_plan(study)
