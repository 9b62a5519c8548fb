"""The chart with its own Postgres and MinIO, on a study that is quick enough to run many times."""

import pytest

from oculomics.storage import locate
from oculomics.storage.connection import connect
from tests.platform.cluster import PASSWORD, installed
from tests.platform.node import SOCKET
from tests.platform.shell import run, until
from tests.projects import Project, write_clinic

RELEASES = "s3://oculomics/releases"


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """Three releases, of which the second has drifted."""
    folder = tmp_path_factory.mktemp("clinic")
    project = Project(folder / "project")
    for name, people, shift in ("a", 300, 0), ("b", 310, 9), ("c", 320, 9):
        table = write_clinic(folder / name, people)
        table.assign(pressure=table["pressure"] + shift).to_csv(
            folder / name / "participants.csv", index=False
        )
        project.init(folder / name, "--quick")
        (project.folder / "release.yaml").rename(project.folder / f"{name}.yaml")
    with project.editing("study.yaml") as study:
        study["drift"]["stop"] = False
        study["fusion"] |= {"max_depth": [2], "rounds": 30}
    return project


@pytest.fixture(scope="module")
def site(tmp_path_factory, clinic, inbox):
    values = {
        "trial": {
            "enabled": True,
            "postgres_image": "oculomics-test/postgres:1",
            "minio_image": "oculomics-test/minio:1",
        },
        "watch": {"every_minutes": 1},
        "studies": {"risk": (clinic.folder / "study.yaml").read_text()},
    }
    folder = tmp_path_factory.mktemp("trial")
    with installed(folder, values, {"postgres-password": PASSWORD}, inbox) as site:
        yield site


def test_releases_that_land_together_are_each_run_once_and_in_order(site, clinic, inbox):
    address = site.kubectl("get", "service/biobank-minio", "-ojsonpath={.spec.clusterIP}")
    until(lambda: site.api("dags/oculomics_watch"), "the watcher")
    site.api("dags/oculomics_watch", {"is_paused": True}, "PATCH")
    for name in "abc":
        clinic.call(
            "upload",
            f"{name}.yaml",
            f"{RELEASES}/2027/{name}",
            env={"AWS_ENDPOINT_URL": f"http://{address}:9000"},
        )
    site.api("dags/oculomics_watch", {"is_paused": False}, "PATCH")

    runs = site.ended("risk", 3)

    assert [(run["state"], run["partition_key"][0]) for run in runs] == [
        ("success", n) for n in "abc"
    ]
    assert site.trigger("oculomics_watch")["state"] == "success"
    assert (len(site.runs("oculomics_ingest")), len(site.runs("risk"))) == (3, 3)
    for alerts in inbox.mails, inbox.posts:
        subjects = [alert.splitlines()[0].partition("release ")[2] for alert in alerts]
        assert [(subject[0], subject.partition(": ")[2]) for subject in subjects] == [
            *(("a", "published"), ("b", "drift"), ("b", "published"), ("c", "published"))
        ]
        assert "pressure" in alerts[1]


def test_a_withdrawal_is_purged_by_a_pod(site, monkeypatch):
    def count():
        sql = "SELECT count(*) FROM restricted.cohort_history WHERE participant_id = 'P00007'"
        return int(
            site.kubectl(
                "exec", "biobank-postgres-0", "--", "psql", "-h/tmp", "-Uoculomics", "-Atc", sql
            )
        )

    address = site.kubectl("get", "service/biobank-minio", "-ojsonpath={.spec.clusterIP}")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{address}:9000")
    connect.cache_clear()
    (file := locate("s3://oculomics/withdrawn.csv")).write(b"P00007\n")
    connect.cache_clear()
    assert count() == 3
    assert site.trigger("oculomics_withdraw", list=str(file))["state"] == "success"
    assert count() == 0


def test_a_pod_that_exits_0_with_no_result_fails_and_misses_its_deadline(site, inbox):
    for image, name in ("oculomics/airflow:test", "airflow"), ("oculomics-test/idle:1", "analysis"):
        tags = f"docker.io/{image}", f"docker.io/oculomics/{name}:idle"
        run("ctr", "-a", SOCKET, "-n", "k8s.io", "images", "tag", "--force", *tags)
    site.helm(
        "upgrade", "--set=images.tag=idle,retries=1", "--set-json=alerts.deadline_hours=0.002"
    )
    until(lambda: site.api("dags/risk/dagVersions")["total_entries"] > 1, "the new DAG")
    sent = len(inbox.mails)

    ended = site.trigger("risk", release=f"{RELEASES}/2027/c/release.yaml")

    gate = site.tasks(ended)["release.validate_release"]
    assert (ended["state"], gate["state"], gate["try_number"]) == ("failed", "failed", 2)
    until(lambda: len(inbox.mails) == len(inbox.posts) == sent + 2, "both alerts", 60)
    for alerts in inbox.mails[sent:], inbox.posts[sent:]:
        for words in "missed its deadline", "exited without committing a result":
            assert sum(words in alert for alert in alerts) == 1


@pytest.mark.parametrize(
    ("account", "action", "answer"),
    [
        ("scheduler", "create pods", "yes"),
        ("scheduler", "get secrets", "no"),
        ("scheduler", "create pods --subresource=exec", "no"),
        ("scheduler", "create pods --namespace=default", "no"),
        ("steps", "list pods", "no"),
    ],
)
def test_accounts_may_do_only_what_they_must(site, account, action, answer):
    who = f"--as=system:serviceaccount:{site.namespace}:biobank-{account}"
    assert (
        site.kubectl("auth", "can-i", who, *action.split(), status=int(answer == "no")).strip()
        == answer
    )
