"""The DAG that frees the store."""

from airflow.sdk import DAG, Param, get_current_context, task

from oculomics.airflow import alerts
from oculomics.airflow.deployment import read_deployment
from oculomics.airflow.tasks import new_dag
from oculomics.runtime.housekeeping import tidy
from oculomics.runtime.workspace import Workspace

RUNBOOK = """\
Removes the steps' results that belong neither to each study's last {keep_releases} published
releases nor to a run of the last {keep_days:g} days, with abandoned attempts, old error details,
and the decoded scans and logits that none of them used. It never touches ledgers, frozen models,
reports, withdrawals, Postgres or a release.

Trigger it with **Dry run** to see what it would free. If it fails, mend what the log names and
trigger it again: whatever it removes can be computed again, and stopping halfway does no harm.
"""


def build_housekeeping() -> DAG:
    """It runs in the worker, since it needs no scientific library."""
    deployment = read_deployment()
    with new_dag(
        "oculomics_housekeeping",
        deployment,
        description="Removes results that nothing uses",
        doc_md=RUNBOOK.format(**dict(deployment.housekeeping)),
        schedule=deployment.housekeeping.schedule,
        params={"dry_run": Param(False, type="boolean", title="Dry run")},
    ) as dag:
        alerts.end_after(task(tidy_store)(), alerts.failure, deployment.alerts)
    return dag


def tidy_store() -> str:
    """Return what was freed, for the log."""
    options, dry_run = read_deployment().housekeeping, get_current_context()["params"]["dry_run"]
    workspace = Workspace.from_environment().open()
    return tidy(workspace, options.keep_releases, options.keep_days, dry_run=dry_run)
