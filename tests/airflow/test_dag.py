import json
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

from oculomics.studies.loading import load_study
from tests.dags import run_dag
from tests.inbox import ALERTS, inbox
from tests.projects import Project, write_clinic


def ids_in(text):
    """The small release's, alone or in a file's name, and not as the digits of a longer number."""
    return re.findall(r"(?<![\w.+/-])900[01]\d{3}(?![\da-zA-Z])|900[01]\d{3}_210\d\d", text)


@pytest.fixture
def alerting():
    with inbox() as box:
        env = {"AIRFLOW_CONN_SMTP_DEFAULT": box.smtp, "OCULOMICS_WEBHOOK_URL": box.webhook}
        box.options = {
            "deployment": {"alerts": ALERTS, "retries": 1, "first_retry_seconds": 0.1},
            "env": env,
        }
        yield box


def test_the_dag_and_the_local_runner_produce_the_same_digests(finished, tmp_path, alerting):
    scheduled = Project(tmp_path)
    for name in ("study.yaml", "release.yaml"):
        (tmp_path / name).write_bytes((finished.folder / name).read_bytes())

    dag, log = run_dag(scheduled, **alerting.options)

    assert dag["state"] == "success", log[-5000:]
    for node in load_study(tmp_path / "study.yaml")[1].nodes.values():
        assert dag["tasks"][node.id]["state"] == "success"
        assert set(node.upstream) <= set(dag["tasks"][node.id]["after"])
    ours, theirs = (
        {key: o["digest"] for key, o in p.outputs().items()} for p in (finished, scheduled)
    )
    assert ours == theirs
    assert scheduled.aucs().equals(finished.aucs())
    auc = finished.aucs().loc["imaged", "xgboost", "prs+ids+idps+covariates"]["value"]
    for (alert,) in alerting.mails, alerting.posts:
        assert f"Test AUC {auc:.3f}" in alert

    scheduled.call("export", "exported")
    views = scheduled.query("SELECT viewname FROM pg_views WHERE schemaname = 'reporting'")
    rows = " UNION ALL ".join(f"SELECT t::text FROM reporting.{v} t" for v in views["viewname"])
    folders = "exported", "workspace/airflow", "workspace/reports", "workspace/runs"
    files = [file for name in folders for file in (tmp_path / name).rglob("*") if file.is_file()]
    said = [log, finished.output, *alerting.mails, *alerting.posts]
    said += [scheduled.call("query", rows).stdout, *(f.read_text(errors="replace") for f in files)]
    assert "validate_release: " in log
    assert {"airflow.db", "report.html"} <= {file.name for file in files}
    assert not ids_in("\n".join(said))
    assert ids_in(scheduled.call("query", "TABLE restricted.cohort").stdout)


@pytest.mark.parametrize(("name", "group"), [("risk", ""), ("oculomics_ingest", "for_risk.")])
def test_a_refused_release_is_not_retried_and_sends_one_alert(
    project, tmp_path, alerting, name, group
):
    table = write_clinic(tmp_path / "<!channel>")
    project.init(tmp_path / "<!channel>", "--quick")
    table.assign(age=999).to_csv(tmp_path / "<!channel>/participants.csv", index=False)
    with project.editing("release.yaml") as release:
        release["image_folders"] = ["absent"]

    dag, log = run_dag(project, name, **alerting.options)

    gate = dag["tasks"][f"{group}release.validate_release"]
    assert (dag["state"], gate["state"], gate["tries"]) == ("failed", "failed", 1)
    assert "an impossible age" in log
    for (alert,) in alerting.mails, alerting.posts:
        assert alert.splitlines()[0].endswith(": refused")
        assert "an impossible age" in alert
        assert "&lt;!channel&gt;" in alert
        assert f"/tasks/{group}release.validate_release" in alert
        assert "P000" not in alert + log
    assert project.query("SELECT outcome FROM reporting.step_runs")["outcome"].tolist() == [
        "refused"
    ]


def test_a_fault_is_retried_and_a_dead_webhook_does_not_stop_the_email(project, tmp_path, alerting):
    write_clinic(tmp_path / "clinic")
    project.init(tmp_path / "clinic", "--quick")
    alerting.options["env"] |= {
        "OCULOMICS_DATABASE_URL": f"postgresql:///none?host={tmp_path}",
        "OCULOMICS_WEBHOOK_URL": "a-secret-path",
    }

    dag, log = run_dag(project, **alerting.options)

    retried = {name: task["state"] for name, task in dag["tasks"].items() if task["tries"] == 2}
    assert retried == {"release.accept_release": "failed", "tell_of_failure.webhook": "failed"}
    (mail,) = alerting.mails
    assert "Cannot reach Postgres" in mail
    assert "a-secret-path" not in log


def test_the_watcher_starts_one_ingest_for_a_release_whatever_its_folder_is_called(
    project, tmp_path
):
    write_clinic(tmp_path / "clinic")
    project.init(tmp_path / "clinic", "--quick")
    project.call("upload", "release.yaml", landed := tmp_path / "releases/{{ 1 + 1 }}")

    for _ in range(2):  # The second time, as after a crash between starting it and remembering.
        shutil.rmtree(project.workspace / "landed", ignore_errors=True)
        dag, log = run_dag(
            project, "oculomics_watch", deployment={"watch": {"location": str(landed.parent)}}
        )
        assert dag["state"] == "success", log[-3000:]

    with closing(sqlite3.connect(project.workspace / "airflow/airflow.db")) as airflow:
        ((form,),) = airflow.execute("SELECT conf FROM dag_run WHERE dag_id = 'oculomics_ingest'")
    assert json.loads(form) == {"release": str(landed / "release.yaml")}
