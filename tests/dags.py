"""Real Airflow's `dag.test()`, in a process of its own so that its settings stay there."""

import json
import os
import subprocess
import sys

import yaml

from oculomics.airflow.trial import environment
from oculomics.runtime.workspace import Workspace

LOAD = """
import json, os, sys
from airflow.dag_processing.dagbag import DagBag

bag = DagBag(os.environ["AIRFLOW__CORE__DAGS_FOLDER"])
"""
RUN = """
assert not bag.import_errors, bag.import_errors
dag = bag.dags[sys.argv[2]]
run = dag.test(run_conf=json.loads(sys.argv[3]))
answer = {"state": run.state, "groups": list(dag.task_group.children)}
answer["tasks"] = {
    instance.task_id: {
        "state": instance.state,
        "tries": instance.try_number,
        "after": sorted(dag.get_task(instance.task_id).get_flat_relative_ids(upstream=True)),
    }
    for instance in run.get_task_instances()
}
"""


def in_airflow(project, script, *arguments, deployment=None, env=None):
    """The `answer` that a script makes of the `bag` of DAGs, and its log."""
    workspace = Workspace(project.workspace).open()
    (file := project.folder / "deployment.yaml").write_text(yaml.safe_dump(deployment or {}))
    settings = environment(workspace, project.folder, project.folder / "release.yaml")
    settings = os.environ | settings | {"OCULOMICS_DEPLOYMENT": str(file)} | (env or {})
    result = project.folder / "answer.json"
    commands = [
        ["-c", f"{LOAD}{script}\njson.dump(answer, open(sys.argv[1], 'w'))", result, *arguments]
    ]
    if script == RUN and not (project.workspace / "airflow/airflow.db").exists():
        commands.insert(0, ["-m", "airflow", "db", "migrate"])
    for command in commands:
        done = subprocess.run(
            [sys.executable, *command], env=settings, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return json.loads(result.read_text()), done.stdout + done.stderr


def run_dag(project, name="risk", form=None, **options):
    return in_airflow(project, RUN, name, json.dumps(form or {}), **options)
