"""The DAG that purges people who have withdrawn."""

from airflow.sdk import DAG, Param

from oculomics.airflow import alerts
from oculomics.airflow.deployment import read_deployment
from oculomics.airflow.tasks import new_dag, operator_for
from oculomics.airflow.work import PurgeWork
from oculomics.runtime.step import Size

RUNBOOK = """\
Adds a list of withdrawn people to the workspace, and purges everyone on its lists from the store,
the decoded scans, the ledgers and every release in Postgres. Give it the list's place. **Never type
an id into the form**, since Airflow keeps what is typed there.

Any study that is running is refused at its next step. Afterwards, trigger each study on its current
release, so that its figures no longer count these people.

- **It failed once, without a retry.** The list was refused, and nothing was changed. Mend it.
- **It failed after retries.** The people are already kept out of new runs, but some of their data
  remains. Mend what the log names, then clear the task: it carries on where it stopped.
"""


def build_withdraw() -> DAG:
    """One task, launched as a step is."""
    deployment = read_deployment()
    place = "A path, or s3://bucket/key. Leave it empty to repeat the purge alone."
    with new_dag(
        "oculomics_withdraw",
        deployment,
        description="Purges people who have withdrawn",
        doc_md=RUNBOOK,
        params={"list": Param(None, type=["null", "string"], title="List", description=place)},
    ) as dag:
        operator = operator_for(deployment)
        purge = operator(
            task_id="withdraw",
            work=PurgeWork("", "withdraw"),
            **operator.settings(deployment, "withdraw", "analysis", Size.LARGE),
        )
        alerts.end_after(purge, alerts.failure, deployment.alerts)
    return dag
