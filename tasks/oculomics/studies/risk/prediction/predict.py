"""From a version and some people's data to their scores, and to metrics if outcomes are known."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from oculomics.errors import BadInputError, RunError
from oculomics.release.manifest import Release
from oculomics.runtime.workspace import Workspace
from oculomics.studies.risk import results
from oculomics.studies.risk.features import HEADLINE_LEARNER, IDS_PROXY
from oculomics.studies.risk.prediction.models import open_models, score_people
from oculomics.studies.risk.prediction.notes import Notes
from oculomics.studies.risk.prediction.people import UNCOUNTED, read_people, route
from oculomics.studies.risk.prediction.predictors import Predictors
from oculomics.studies.risk.settings import RiskStudy
from oculomics.studies.risk.versions.shelf import Shelf, Version

ID = "participant_id"


@dataclass(frozen=True)
class Prediction:
    """Only `scores` has rows about people."""

    scores: pd.DataFrame
    metrics: pd.DataFrame
    warnings: list[str]


def find_version(workspace: Workspace, study: str | None, name: str | None) -> Version:
    """By default the current version of the workspace's only study."""
    studies = [each for each in workspace.models.folders() if Shelf(workspace, each).names()]
    if not studies:
        raise BadInputError(
            f"{workspace.root} holds no model version. Run a study there first, or set "
            "OCULOMICS_WORKSPACE to the workspace that has one."
        )
    if study not in studies and (study or len(studies) > 1):
        raise BadInputError(
            f"Name one of the workspace's studies with --study: {', '.join(studies)}."
        )
    shelf = Shelf(workspace.open(), study or studies[0])
    if (name := name or shelf.current() or "") not in (names := shelf.names()):
        raise BadInputError(f"Name one of the study's versions with --version: {', '.join(names)}.")
    return shelf.open(name)


def predict(
    version: Version,
    release: Release,
    workspace: Workspace,
    scratch: Path,
    *,
    features: str | None = None,
    outcome: str | None = None,
    cohort: str | None = None,
) -> Prediction:
    """Score everyone who has not withdrawn. Working files, which show people, go in `scratch`."""
    manifest, withdrawals, notes = version.manifest, workspace.withdrawal_state(), Notes()
    if manifest.simulated and not release.simulated:
        raise BadInputError(
            f"The model version {version.name} was trained on simulated data, so it says nothing "
            "of real people. If these are simulated too, keep their release's `truth` folder with "
            "them, or set `simulated: true` in release.yaml."
        )
    study = RiskStudy.model_validate(manifest.settings)
    models = open_models(version, study.populations, features)
    wanted = {name for model in models for name in model.predictors}
    if not (study.genetics and wanted & {"prs", "igs", IDS_PROXY, *study.genetics.scores}):
        release = release.model_copy(update={"genotypes": []})

    reading = read_people(release, study, workspace, outcome)
    notes.warnings += ["The version was trained on simulated data."] * manifest.simulated
    if reading.withdrawn:
        notes.warnings.append(f"{reading.withdrawn:,} people have withdrawn, and are left out.")
    everyone = reading.tables["participants"]
    people, warnings = route(everyone[ID], release, manifest, workspace, cohort)
    people["is_case"] = everyone["is_case"]
    notes.warnings += reading.warnings + warnings

    predictors = Predictors(version, study, release, reading, people, scratch, notes)
    people["population"] = predictors.gather(wanted).map({True: "imaged", False: "not_imaged"})
    scored = score_people(models, people, predictors.tables, notes)
    table = people.drop(columns="population").join(scored, on=ID)
    table = table.assign(notes=notes.column(table[ID]), version=version.name)
    columns = [
        *(ID, "score", "percentile", "population", "features", "log_odds", "baseline"),
        *sorted(table.filter(like="contribution_").columns),
        *("split", "is_case", "blank_inputs", "notes", "version"),
    ]
    texts = dict.fromkeys(("population", "features", "blank_inputs", "notes"), "str")
    table = table[columns].astype({"is_case": "Int64"} | texts)
    metrics = _evaluate(table)
    if metrics.empty and table["is_case"].notna().any():
        notes.warnings.append("There are no metrics, as no model has two cases and two controls.")
    if workspace.withdrawal_state() != withdrawals:
        raise RunError("Someone withdrew while these people were being scored. Run it again.")
    return Prediction(table, metrics, notes.summary())


def _evaluate(table: pd.DataFrame) -> pd.DataFrame:
    """Each model on its own people, and each split apart."""
    counted = table[table["split"] != UNCOUNTED].dropna(subset=["score", "is_case"])
    # The groupings are blank, as subgroups are not reported.
    cohort = counted[[ID, "split", "is_case"]].astype({"is_case": bool})
    cohort = cohort.assign(**dict.fromkeys(("age", "sex", "ancestry", "timing"), float("nan")))
    scores = [
        own[[ID, "population"]].assign(learner=HEADLINE_LEARNER, **{str(features): own["score"]})
        for features, own in counted.groupby("features")
    ]
    return results.evaluate(cohort, scores)["model_metrics"]
