import pytest

from oculomics.errors import BadInputError
from oculomics.release.manifest import read_release
from oculomics.storage import connection
from oculomics.warehouse.server import private_server
from tests.projects import Project, holds, write_clinic


def test_a_workspace_on_s3_gives_the_local_results_and_can_be_purged(finished, bucket, tmp_path):
    remote, landed = Project(tmp_path / "remote"), bucket / "releases/first"
    s3, address = connection.connect(), {"Bucket": bucket.bucket}
    s3.put_bucket_versioning(**address, VersioningConfiguration={"Status": "Enabled"})
    finished.call("upload", "release.yaml", landed)
    with private_server(tmp_path / "postgres") as url:
        settings = {"OCULOMICS_WORKSPACE": str(bucket / "workspace"), "OCULOMICS_DATABASE_URL": url}
        command = "run", finished.folder / "study.yaml", landed / "release.yaml"

        remote.call(*command, env=settings)
        again = remote.call(*command, env=settings).stdout

        scores = "SELECT * FROM restricted.risk_scores ORDER BY participant_id, features, learner"
        assert (
            remote.call("query", scores, env=settings).stdout
            == finished.call("query", scores).stdout
        )
        steps = (
            "SELECT DISTINCT outcome, peak_memory_bytes > 1e7 FROM reporting.step_runs ORDER BY 1"
        )
        assert remote.call("query", steps, env=settings).stdout.split()[1:] == [
            "cached,",
            "ran,True",
        ]

        def versions_holding(who, digests):
            pages = s3.get_paginator("list_object_versions").paginate(**address, Prefix="workspace")
            found = set()
            for each in pages.search("Versions"):
                if (key := each["Key"]).endswith(".scan"):
                    is_theirs = key.removesuffix(".scan").endswith(digests)
                else:
                    body = s3.get_object(**address, Key=key, VersionId=each["VersionId"])["Body"]
                    is_theirs = holds(body.read(), who)
                found |= {key.split("/")[1]} if is_theirs else set()
            return found

        scans = finished.table("scans.decode_scans", "scans")
        who = scans["participant_id"].iloc[0]
        digests = (*scans["digest"][scans["participant_id"] == who],)
        assert versions_holding(who, digests) >= {"store", "scans", "ledgers", "owners"}
        (tmp_path / "list.csv").write_text(who)
        remote.call("withdraw", tmp_path / "list.csv", env=settings)
        assert versions_holding(who, digests) == {"withdrawals"}
        assert who not in remote.call("query", scores, env=settings).stdout
    assert "\n0 steps ran" in again
    assert remote.call("report", env=settings).stdout.startswith(f"{bucket}workspace/reports/risk/")
    assert not list(remote.folder.iterdir())


@pytest.fixture
def clinic(project, tmp_path):
    write_clinic(tmp_path / "clinic")
    project.init(tmp_path / "clinic", "--quick")
    return project


def test_a_workspace_on_s3_needs_a_database(clinic, bucket):
    refusal = clinic.run(status=2, env={"OCULOMICS_WORKSPACE": str(bucket)}).stdout
    assert "Set OCULOMICS_DATABASE_URL" in refusal


def test_an_upload_never_replaces_a_release_or_lands_half_of_one(clinic, tmp_path):
    clinic.call("upload", "release.yaml", tmp_path / "first")
    assert (
        "already holds"
        in clinic.call("upload", "release.yaml", tmp_path / "first", status=2).stdout
    )
    with clinic.editing("release.yaml") as release:
        release["tables"] = ["../first/participants.csv"]
    assert "outside" in clinic.call("upload", "release.yaml", tmp_path / "second", status=2).stdout
    assert not (tmp_path / "second").exists()


def test_naming_a_releases_folder_fetches_none_of_it(bucket, monkeypatch):
    (bucket / "release/participants.csv").write(b"")
    monkeypatch.delattr("oculomics.storage.Remote.fetch")
    with pytest.raises(BadInputError, match="release is not a file"):
        read_release(bucket / "release")


def test_resuming_an_old_run_cannot_undo_a_later_release(clinic):
    first = "step", "study.yaml", "old.yaml", "release.validate_release"
    (clinic.folder / "old.yaml").write_text((clinic.folder / "release.yaml").read_text())
    with clinic.editing("release.yaml") as release:
        release["release_id"] = "later"
    clinic.call(*first, "--run-id=old")
    clinic.run()
    assert "has published the release later" in clinic.call(*first, "--run-id=old", status=2).stdout
    clinic.call(*first, "--run-id=new")
