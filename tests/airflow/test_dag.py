"""Real Airflow, in a process of its own so that its settings stay there."""

import json
import os
import subprocess
import sys

from oculomics.airflow.trial import environment
from oculomics.runtime.workspace import Workspace
from oculomics.studies.loading import load_study
from tests.projects import Project, write_clinic

DRIVER = """
import json, os, sys
from airflow.dag_processing.dagbag import DagBag

bag = DagBag(os.environ["AIRFLOW__CORE__DAGS_FOLDER"])
assert not bag.import_errors, bag.import_errors
dag = bag.dags["risk"]
run = dag.test()
tasks = {
    instance.task_id: {
        "state": instance.state,
        "tries": instance.try_number,
        "after": sorted(dag.get_task(instance.task_id).get_flat_relative_ids(upstream=True)),
    }
    for instance in run.get_task_instances()
}
json.dump({"groups": list(dag.task_group.children), "tasks": tasks}, open(sys.argv[1], "w"))
"""


def run_dag(project):
    workspace = Workspace(project.workspace).open()
    settings = os.environ | environment(workspace, project.folder, project.folder / "release.yaml")
    result = project.folder / "dag.json"
    for arguments in (["-m", "airflow", "db", "migrate"], ["-c", DRIVER, result]):
        done = subprocess.run(
            [sys.executable, *arguments], env=settings, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return json.loads(result.read_text()), done.stdout + done.stderr


def test_the_dag_and_the_local_runner_produce_the_same_digests(finished, tmp_path):
    scheduled = Project(tmp_path)
    for name in ("study.yaml", "release.yaml"):
        (tmp_path / name).write_bytes((finished.folder / name).read_bytes())

    dag, log = run_dag(scheduled)

    assert {task["state"] for task in dag["tasks"].values()} == {"success"}, log[-5000:]
    assert dag["groups"] == [
        "release",
        "genotypes",
        "scans",
        "cohort",
        "genetics",
        "imaging",
        "fusion",
        "results",
    ]
    for node in load_study(tmp_path / "study.yaml")[1].nodes.values():
        assert set(node.upstream) <= set(dag["tasks"][node.id]["after"])
    ours, theirs = (
        {key: o["digest"] for key, o in p.outputs().items()} for p in (finished, scheduled)
    )
    assert ours == theirs
    assert scheduled.aucs().equals(finished.aucs())


def test_bad_input_fails_its_task_without_a_retry(project, tmp_path):
    table = write_clinic(tmp_path / "clinic")
    project.init(tmp_path / "clinic", "--quick")
    table.assign(age=999).to_csv(tmp_path / "clinic/participants.csv", index=False)

    dag, log = run_dag(project)

    gate = dag["tasks"].pop("release.validate_release")
    assert (gate["state"], gate["tries"]) == ("failed", 1)
    assert {task["state"] for task in dag["tasks"].values()} == {"upstream_failed"}
    assert "an impossible age" in log
    assert "P000" not in log
