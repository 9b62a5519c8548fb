"""What must hold of every DAG, whatever launches its steps."""

import shutil
import tomllib

import pytest

from helm import write_schema
from oculomics.files import shipped
from tests.dags import in_airflow

DESCRIBE = """
from airflow.serialization.serialized_objects import DagSerialization

answer = {"errors": list(bag.import_errors.values())}
answer["dags"] = {name: DagSerialization.to_dict(dag)["dag"] for name, dag in bag.dags.items()}
answer["science"] = sorted({"pandas", "torch", "sklearn", "pyarrow"} & set(sys.modules))
"""
SECRET = "hunter2-hunter2"


@pytest.fixture
def studies(project, finished):
    shutil.copy(finished.folder / "study.yaml", project.folder)
    return project


@pytest.mark.parametrize("launcher", ["process", "docker", "kubernetes"])
def test_dags_are_the_same_at_every_parse_with_runbooks_and_no_secret(studies, launcher):
    deployment = {"launcher": launcher, "images": {"tag": "1"}, "gpu": {"pool": "cards"}}
    deployment |= {"watch": {"location": "s3://a/b"}, "alerts": {"deadline_hours": 1}}
    env = dict.fromkeys(("AWS_SECRET_ACCESS_KEY", "OCULOMICS_DATABASE_URL"), SECRET)
    first, second = (in_airflow(studies, DESCRIBE, deployment=deployment, env=env)[0] for _ in "ab")
    assert first == second
    assert (first["errors"], first["science"], len(first["dags"])) == ([], [], 5)
    assert SECRET not in str(first)
    assert all("fail" in dag["doc_md"] for dag in first["dags"].values())
    tasks = [task["__var"] for task in first["dags"]["risk"]["tasks"]]
    pooled = {
        task["task_id"].partition(".")[2][:5] for task in tasks if task.get("pool") == "cards"
    }
    assert pooled == {"train", "score", "apply"}


def test_a_faulty_study_file_is_named_and_leaves_the_others(studies):
    (studies.folder / "study-other.yaml").write_text("study: risk\nnmae: other")
    answer, _ = in_airflow(studies, DESCRIBE)
    assert set(answer["dags"]) == {
        "risk",
        *(f"oculomics_{n}" for n in ("ingest", "withdraw", "housekeeping")),
    }
    (error,) = answer["errors"]
    assert "nmae: no such setting" in error


def test_the_charts_schema_is_current():
    assert write_schema.SCHEMA.read_text() == write_schema.schema()


def test_every_dependency_is_in_some_image():
    project = tomllib.loads((shipped("dags").parent / "pyproject.toml").read_text())
    listed = (
        project["project"]["dependencies"] + project["project"]["optional-dependencies"]["airflow"]
    )
    names = {line.split(">")[0].split("=")[0] for line in listed if "== 'darwin'" not in line}
    groups = project["dependency-groups"].values()
    assert {name for group in groups for name in group if isinstance(name, str)} == names
