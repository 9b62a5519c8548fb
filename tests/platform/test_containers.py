"""The images themselves, and the study through DockerOperator on a workspace that is a folder."""

import shutil

import pytest

from tests.dags import run_dag
from tests.platform.cluster import PASSWORD, VALUES
from tests.platform.images import TAG
from tests.platform.shell import run
from tests.projects import Project

LIBRARIES = "airflow", "numpy", "pgenlib", "torch", "xgboost", "pytest"
DEPLOYMENT = {
    "launcher": "docker",
    "images": {"tag": TAG},
    "sizes": VALUES["sizes"],
    "gpu": {"count": 0},
    "docker": {"network": "host"},
    "retries": 0,
}


@pytest.mark.parametrize(
    ("image", "held"),
    [
        ("airflow", "airflow"),
        ("genetics", "numpy pgenlib"),
        ("regenie", "numpy pgenlib"),
        ("imaging", "numpy torch"),
        ("analysis", "numpy xgboost"),
    ],
)
def test_an_image_holds_only_its_own_libraries_and_is_not_root(image, held):
    script = (
        f"import os, importlib.util as u; print(os.getuid(), *filter(u.find_spec, {LIBRARIES}))"
    )
    command = "run", "--rm", "--network=none", "--entrypoint=python", f"oculomics/{image}:{TAG}"
    assert run("docker", *command, "-c", script).strip() == f"50000 {held}"


def test_the_study_runs_in_containers_and_gives_the_local_results(local, database, tmp_path):
    project, settings = Project(tmp_path), {"OCULOMICS_DATABASE_URL": database()}
    for name in "study.yaml", "release.yaml":
        shutil.copy(local.folder / name, tmp_path)

    dag, log = run_dag(project, deployment=DEPLOYMENT, env=settings)

    assert dag["state"] == "success", log[-5000:]
    assert project.aucs(env=settings).equals(local.aucs())
    assert log.count("Starting docker container") == len(
        project.query("TABLE reporting.step_runs", env=settings)
    )
    assert PASSWORD not in log
    assert run("docker", "ps", "--all", "--quiet") == ""
