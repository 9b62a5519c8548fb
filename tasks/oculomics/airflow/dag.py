"""A study file's DAG, built from the same plan that the local runner walks."""

import os
from datetime import timedelta
from pathlib import Path

from airflow.sdk import DAG, Param, TaskGroup

from oculomics.airflow.operator import StepOperator
from oculomics.airflow.variables import RELEASE_VARIABLE, STUDIES_VARIABLE
from oculomics.studies.loading import load_study

RUNBOOK = """\
Runs the **{study}** study on one release, and publishes to Postgres in the last task.
Trigger it with the path of a `release.yaml`. Steps that have already run are reused.

When a task fails:

- **It failed once, without a retry.** The input was refused, and the log names the cause and the
  remedy. Mend the release or the study file, then trigger a new run.
- **It failed after retries.** Look at memory, disk and the database, then clear the task.

Until `results.publish_results` succeeds, readers still see the previous release.
"""


def study_files() -> list[Path]:
    """Every `study*.yaml` in the folder that `OCULOMICS_STUDIES` names."""
    return sorted(Path(os.environ[STUDIES_VARIABLE]).absolute().glob("study*.yaml"))


def build_dag(study_file: Path) -> DAG:
    """A task for each node, in task groups that follow the plan's own."""
    study, plan = load_study(study_file)
    release = Param(
        os.environ.get(RELEASE_VARIABLE, ""),
        type="string",
        title="Release",
        description="The path of its release.yaml.",
    )
    with DAG(
        dag_id=study.name,
        description=f"The {study.study} study, from a release to Postgres",
        doc_md=RUNBOOK.format(study=study.study),
        schedule=None,
        max_active_runs=1,
        is_paused_upon_creation=False,
        params={"release": release},
        default_args={"retries": 2, "retry_delay": timedelta(minutes=1)},
        tags={"oculomics"},
    ) as dag:
        groups: dict[str, TaskGroup] = {}

        def group(path: str) -> TaskGroup | None:
            parent, _, name = path.rpartition(".")
            if path and path not in groups:
                groups[path] = TaskGroup(name, parent_group=group(parent))
            return groups.get(path)

        for node in plan.nodes.values():
            path, _, name = node.id.rpartition(".")
            task = StepOperator(
                task_id=name,
                task_group=group(path),
                study_file=str(study_file),
                node=node.id,
                doc_md=node.step.summary,
            )
            task.set_upstream([dag.task_dict[parent] for parent in plan.direct_upstream(node)])
    return dag
