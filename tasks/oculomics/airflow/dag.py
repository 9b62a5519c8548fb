"""A study file's DAG, built from the same plans that the local runner walks."""

import os
from pathlib import Path

from airflow.sdk import DAG, Param, PartitionedAssetTimetable

from oculomics.airflow import alerts
from oculomics.airflow.catalogue import read_catalogue
from oculomics.airflow.context import accepted
from oculomics.airflow.deployment import RELEASE_VARIABLE, read_deployment
from oculomics.airflow.tasks import add_steps, new_dag
from oculomics.studies.loading import plan_of, read_study

RUNBOOK = """\
Runs the **{study}** study on one release, and publishes it to Postgres. It starts when
`oculomics_ingest` accepts a release, or when you trigger it. Steps that have already run are
reused. If the form offers two kinds of refresh, a run skips the other's tasks.

When a task fails:

- **It failed once, without a retry.** The input was refused, and the log names the cause and the
  remedy. Mend the release or the study file, then trigger a new run.
- **It ended without saying why.** It probably ran out of memory. Raise its size in the deployment's
  `sizes`; `reporting.step_runs` has earlier peaks. Then clear the task.
- **It never started.** For a day no node had its CPUs, memory, disk or GPU, or the image could not
  be pulled.
- **It failed after retries.** Mend what the log names, such as S3 or Postgres, then clear the task.
  Training carries on from its last checkpoint.

Once a later run has published another release, this one is refused. To go back, trigger a new one.
Until `results.publish_results` succeeds, readers still see the previous release. A release that is
accepted while this DAG is paused starts no run, so trigger that one yourself.
"""


def study_files() -> list[Path]:
    """Those that can be read."""
    return list(read_catalogue().studies)


def release_field() -> Param:
    """The form's first field."""
    return Param(
        os.environ.get(RELEASE_VARIABLE, ""),
        type="string",
        title="Release",
        description="Its release.yaml, or the folder with that: a path, or s3://bucket/key.",
    )


def build_dag(study_file: Path) -> DAG:
    """The study's steps, and its alerts."""
    deployment, study = read_deployment(), read_study(study_file)
    refresh = Param(
        study.refresh,
        enum=list(study.refreshes),
        values_display={"retrain": "Retrain", "score": "Score only, with the frozen model"},
        title="Refresh",
    )
    with new_dag(
        study.name,
        deployment,
        description=f"The {study.study} study, from a release to Postgres",
        doc_md=RUNBOOK.format(study=study.study),
        schedule=PartitionedAssetTimetable(assets=accepted(study.name)),
        params={"release": release_field(), "refresh": refresh},
        deadline=alerts.deadline(deployment.alerts),
    ) as dag:
        plans = [plan_of(study, mode) for mode in study.refreshes]
        tasks = add_steps(plans, study.name, study_file, deployment)
        last, options = [t for t in tasks.values() if not t.downstream_task_ids], deployment.alerts
        tasks["release.accept_release"] >> alerts.add_alert("tell_of_drift", alerts.drift, options)
        last >> alerts.add_alert("tell_of_results", alerts.finished, options, "none_failed")
        last >> alerts.add_alert("tell_of_failure", alerts.failure, options, "one_failed")
    return dag
