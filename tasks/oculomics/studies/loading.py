"""From a study file to its plan. Both front ends start here."""

from pathlib import Path

from oculomics.documents import read_document
from oculomics.runtime.plan import Plan
from oculomics.studies.intake.settings import CohortStudy, Refresh
from oculomics.studies.risk.plan import build_plan
from oculomics.studies.risk.settings import RiskStudy


def load_study(path: Path, refresh: Refresh | None = None) -> tuple[CohortStudy, Plan]:
    """A study's settings and its graph, for this kind of refresh or else for the file's own."""
    study = read_document(path, RiskStudy)
    study = study.model_copy(update={"refresh": refresh or study.refresh})
    return study, build_plan(study)
