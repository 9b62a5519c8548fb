"""Which release, and which of our runs, an Airflow task belongs to."""

from pathlib import Path

from airflow.sdk import Asset, Context

from oculomics.errors import BadInputError
from oculomics.release.manifest import FILE_NAME
from oculomics.runtime.digests import DigestMemo
from oculomics.runtime.step import Run
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Location, locate

MAX_BYTES_READ = 2**28
"""A worker reads no more than this to learn whether a step is cached."""


def accepted(study: str) -> Asset:
    """A release has passed this study's gate. Each release is a partition, and so gets a run."""
    return Asset(f"oculomics-accepted-{study}")


def release_of(context: Context) -> Location:
    """The `release.yaml` of the event that started the run, or else the one in its form."""
    events = [event for some in context["triggering_asset_events"].values() for event in some]
    named = str(events[-1].extra["release"] if events else context["params"]["release"]).strip()
    if not named:
        raise BadInputError("The run names no release. Trigger another, and fill in the form.")
    return locate(named) if named.endswith((".yaml", ".yml")) else locate(named) / FILE_NAME


def run_id_of(context: Context, study: str) -> str:
    """The ingest DAG has a run of ours for each study."""
    return f"{context['dag'].dag_id}/{context['run_id']}/{study}"


def run_of(context: Context, study: str, study_file: str) -> Run:
    """As a worker sees it."""
    workspace = Workspace.from_environment()
    workspace.digests = DigestMemo(workspace.digests.folder, MAX_BYTES_READ)
    return Run(run_id_of(context, study), workspace, Path(study_file), release_of(context))
