"""The DAG that looks for new releases."""

from datetime import timedelta
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import DAG, DeltaTriggerTimetable, task

from oculomics.airflow import alerts
from oculomics.airflow.deployment import read_deployment
from oculomics.airflow.ingest import INGEST
from oculomics.airflow.tasks import new_dag
from oculomics.release.landing import landings
from oculomics.runtime.workspace import Workspace
from oculomics.storage import locate

RUNBOOK = """\
Looks for a new `release.yaml` up to two folders below **{location}**, and starts one run of
`oculomics_ingest` for it. Copy that file last, as `oculomics upload` does. If several have landed,
each look takes the oldest.

- **A release was not noticed.** Each file is noticed once, unless its content changes. To take it
  again, trigger `oculomics_ingest` yourself.
- **`find_releases` failed.** The log names the bucket or folder that cannot be read. Nothing is
  lost: the first look that succeeds carries on from the oldest release that is waiting. Only the
  first of several failures in a row sends an alert.
"""


class StartIngest(TriggerDagRunOperator):
    """Renders nothing, since Airflow would run a folder's name as a template."""

    template_fields = ()


def build_watch() -> DAG | None:
    """None, if the deployment watches nothing."""
    deployment = read_deployment()
    if not (location := deployment.watch.location):
        return None
    with new_dag(
        "oculomics_watch",
        deployment,
        description="Finds new releases",
        doc_md=RUNBOOK.format(location=location),
        schedule=DeltaTriggerTimetable(timedelta(minutes=deployment.watch.every_minutes)),
    ) as dag:
        found: Any = task(find_releases)()
        # A crash before `remember` finds a release twice, and its run's id then stops a second run.
        started = StartIngest.partial(
            task_id="start_ingest",
            trigger_dag_id=INGEST,
            logical_date=None,
            skip_when_already_exists=True,
        ).expand_kwargs(found)
        remembered = task(trigger_rule="none_failed")(remember)(found)
        started >> remembered
        alerts.end_after(remembered, alerts.first_failure, deployment.alerts)
    return dag


def find_releases() -> list[dict[str, Any]]:
    """The arguments that start the next release's run. Two at once could start out of order."""
    workspace, root = Workspace.from_environment().open(), str(read_deployment().watch.location)
    seen = set(workspace.landed.names())
    return [
        {"trigger_run_id": run_id, "conf": {"release": landing.file}}
        for landing in landings(locate(root), workspace.digests.of_files)
        if (run_id := f"landed__{landing.id}") not in seen
    ][:1]


def remember(started: list[dict[str, Any]]) -> None:
    """In the workspace, which outlives Airflow's own history."""
    for run in started:
        (Workspace.from_environment().landed / run["trigger_run_id"]).write(
            run["conf"]["release"].encode()
        )
