"""The DAG that validates a release for each study, and then starts those that accept it."""

from airflow.sdk import DAG, TaskGroup, get_current_context, task

from oculomics.airflow import alerts
from oculomics.airflow.catalogue import read_catalogue
from oculomics.airflow.context import accepted, release_of
from oculomics.airflow.dag import release_field
from oculomics.airflow.deployment import read_deployment
from oculomics.airflow.tasks import add_steps, new_dag
from oculomics.release.manifest import read_release
from oculomics.runtime.plan import Plan
from oculomics.studies.intake.plan import add_validation

INGEST = "oculomics_ingest"
RUNBOOK = """\
Checks one release against each study, and starts every study that accepts it. `oculomics_watch`
triggers it for each new `release.yaml`.

- **A release was refused.** It is not retried. The alert and the log name each fault and its
  remedy, and where the Data Docs are. Mend the files, then trigger this DAG with the same
  `release.yaml`. Studies that had already accepted the release run again, from their cached steps.
- **A later release has been published since.** Taking this one again makes it the current one, so
  trigger the later one afterwards.
- **It was refused for drift.** If the change is real, raise that limit in the study file, and
  trigger this DAG again.
- **`read_studies` failed.** A study file is faulty, so that study has missed this release. Mend it,
  then trigger the study's own DAG.
- **A task failed after retries.** Mend what the log names, then clear the task.
"""


def build_ingest() -> DAG:
    """A group of tasks for each study, and one alert for them all."""
    deployment, catalogue = read_deployment(), read_catalogue()
    with new_dag(
        INGEST,
        deployment,
        description="Validates a release, and starts the studies",
        doc_md=RUNBOOK,
        params={"release": release_field()},
        deadline=alerts.deadline(deployment.alerts),
    ) as dag:
        ends = [task(task_id="read_studies", retries=0)(lambda: catalogue.require_sound())()]
        for file, study in catalogue.studies.items():
            _, gate = add_validation(plan := Plan(), study)
            with TaskGroup(f"for_{study.name.replace('.', '_')}") as group:
                steps = add_steps([plan], study.name, file, deployment, group)
                ends.append(task(outlets=[accepted(study.name)])(start_study)(study.name))
            steps[gate.id] >> ends[-1]
        alerts.end_after(ends, alerts.failure, deployment.alerts, "all_done")
    return dag


def start_study(study: str) -> None:
    """Emit the study's Asset. Without a partition, releases could share a run."""
    context = get_current_context()
    event, file = context["outlet_events"][accepted(study)], release_of(context)
    event.extra = {"release": str(file)}
    event.add_partitions(read_release(file).release_id)
