"""`predict`: a data folder or `release.yaml` in, a table of scores out."""

import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa

from oculomics.analyses import outputs
from oculomics.cli.describing import describe_folder
from oculomics.cli.lines import show_progress_lines
from oculomics.errors import BadInputError
from oculomics.release.manifest import FILE_NAME, Release, read_release
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Local, locate
from oculomics.studies.risk.prediction import predict as predicting


def predict(
    data: str,
    out: Path,
    *,
    study: str | None,
    version: str | None,
    features: str | None,
    outcome: str | None,
    cohort: str | None,
    overwrite: bool,
) -> None:
    """Write the scores and any metrics beside them, and print only counts and metrics."""
    show_progress_lines()
    workspace = Workspace.from_environment()
    frozen, release = predicting.find_version(workspace, study, version), _open(data)
    metrics_file = out.with_suffix(f".metrics{out.suffix}") if out.name else out
    _check_targets([out, metrics_file], release, workspace, overwrite)
    with outputs.staged(out.parent) as (results, scratch):
        made = predicting.predict(
            frozen, release, workspace, scratch, features=features, outcome=outcome, cohort=cohort
        )
        for table, path in (made.scores, out), (made.metrics, metrics_file):
            if len(table):
                outputs.write_table(pa.table(table), results / path.name)
        metrics_file.unlink(missing_ok=True)  # An earlier one would pass for these scores'.
    for warning in made.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    print(f"Model version: {frozen.name}")
    for (population, name), own in made.scores.groupby(["population", "features"]):
        print(f"{len(own):>9,} scored by {name} ({population})")
    if len(made.metrics):
        print(_shown(made.metrics), f"Metrics: {metrics_file}", sep="\n")
    print(f"Scores, which no withdrawal will purge: {out}")


def _open(data: str) -> Release:
    place = locate(data)
    if (place / FILE_NAME).stamp():
        return read_release(place / FILE_NAME)
    if isinstance(place, Local) and place.path.is_dir():
        return describe_folder(place.path.resolve())
    if not data.lower().endswith((".yaml", ".yml")):
        raise BadInputError(
            f"{data} is neither a data folder nor a {FILE_NAME}. Name the folder that holds "
            f"participants.csv or a UK Biobank export. On S3 it needs a {FILE_NAME}."
        )
    return read_release(place)


def _check_targets(
    targets: list[Path], release: Release, workspace: Workspace, overwrite: bool
) -> None:
    out = targets[0]
    if out.suffix not in outputs.TABLE_SUFFIXES:
        raise BadInputError(f"--out must end in one of {', '.join(outputs.TABLE_SUFFIXES)}.")
    for place, cause in (
        (workspace.root, "the workspace, where a withdrawal's purge would miss it"),
        (release.root, "the data folder, which is never written to"),
    ):
        if isinstance(place, Local) and out.resolve().is_relative_to(place.path.resolve()):
            raise BadInputError(f"{out} is in {cause}. Give another --out.")
    for path in targets:
        if path.is_dir() or (path.exists() and not overwrite):
            raise BadInputError(f"{path} exists. Give another --out, or --overwrite a file.")


def _shown(metrics: pd.DataFrame) -> str:
    shown = metrics.drop(columns="learner")
    return shown.to_string(index=False, float_format="{:.3f}".format)
