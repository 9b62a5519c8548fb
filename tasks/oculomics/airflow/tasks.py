"""What all our DAGs share: their defaults, and plans turned into tasks."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any

from airflow.sdk import DAG, TaskGroup

from oculomics.airflow.deployment import Deployment
from oculomics.airflow.operator import ProcessStep, StepOperator
from oculomics.airflow.work import StepWork
from oculomics.runtime.plan import Plan
from oculomics.runtime.step import Size


def new_dag(dag_id: str, deployment: Deployment, **options: Any) -> DAG:
    """One run at a time, so that releases are published in the order in which they came."""
    return DAG(
        dag_id,
        max_active_runs=1,
        catchup=False,
        is_paused_upon_creation=False,
        default_args={
            "retries": deployment.retries,
            "retry_delay": timedelta(seconds=deployment.first_retry_seconds),
            "retry_exponential_backoff": 2.0,
        },
        tags={"oculomics"},
        **options,
    )


def add_steps(
    plans: Sequence[Plan],
    study: str,
    study_file: Path,
    deployment: Deployment,
    parent: TaskGroup | None = None,
) -> dict[str, StepOperator]:
    """A task for each node of any of the plans, in groups that follow the plans' own.

    A run follows one plan, and the tasks that it lacks skip themselves.
    """
    operator, groups = operator_for(deployment), {"": parent}
    tasks: dict[str, StepOperator] = {}

    def group(path: str) -> TaskGroup | None:
        if path not in groups:
            above, _, name = path.rpartition(".")
            groups[path] = TaskGroup(name, parent_group=group(above))
        return groups[path]

    for plan in plans:
        for node in plan.nodes.values():
            path, _, name = node.id.rpartition(".")
            if node.id not in tasks:
                tasks[node.id] = operator(
                    task_id=name,
                    task_group=group(path),
                    work=StepWork(study, node.id, str(study_file)),
                    doc_md=node.step.summary,
                    trigger_rule="none_failed",
                    pool=deployment.gpu.pool if node.step.size is Size.GPU else None,
                    **operator.settings(
                        deployment, node.step.name, node.step.image, node.step.size
                    ),
                )
            task, before = tasks[node.id], map(tasks.__getitem__, plan.direct_upstream(node))
            task.set_upstream([t for t in before if t.task_id not in task.upstream_task_ids])
    return tasks


def operator_for(deployment: Deployment) -> type[StepOperator]:
    """Each provider takes a second or more to import, so only the chosen one is."""
    if deployment.launcher == "kubernetes":
        from oculomics.airflow.pods import PodStep

        return PodStep
    if deployment.launcher == "docker":
        from oculomics.airflow.containers import DockerStep

        return DockerStep
    return ProcessStep
