import hashlib
import shutil
from dataclasses import dataclass

import pandas as pd
import pytest

from oculomics.errors import BadInputError
from oculomics.runtime import local
from oculomics.runtime.step import Run
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Local, connection
from oculomics.studies import withdrawal
from oculomics.studies.intake.ledger import Ledger
from oculomics.studies.intake.withdrawn import add_list
from oculomics.studies.loading import load_study
from tests.dags import run_dag
from tests.projects import Project, holds, write_clinic
from tests.versions import configure, scores_of, versions_of, warnings_of

WHO = "Zq7-withdrawn"


def files_holding(workspace, who):
    return {
        path.relative_to(workspace).parts[0]
        for path in workspace.rglob("*")
        if path.is_file() and (holds(path.read_bytes(), who) or holds(bytes(path), who))
    }


def write_list(project, *ids):
    (project.folder / "list.csv").write_text("\n".join(ids))
    return project.folder / "list.csv"


@pytest.fixture
def clinic(project, tmp_path):
    table = write_clinic(tmp_path / "clinic")
    table.loc[7, "participant_id"] = WHO
    table.to_csv(tmp_path / "clinic/participants.csv", index=False)
    project.init(tmp_path / "clinic", "--quick")
    with project.editing("study.yaml") as study:
        study["fusion"] |= {"max_depth": [2], "rounds": 10}
    return project


def test_someone_with_genotypes_and_scans_is_left_in_no_file_but_the_list(
    finished, tmp_path, small_release
):
    project = Project(tmp_path / "copy")
    shutil.copytree(finished.folder, project.folder, dirs_exist_ok=True)
    shutil.chown(project.workspace / "postgres", *owner(finished.workspace / "postgres"))
    for path in (project.workspace / "postgres").rglob("*"):
        shutil.chown(path, *owner(finished.folder / path.relative_to(project.folder)))
    shutil.rmtree(project.workspace / "owners")  # As in a workspace from before they were noted.
    who = pd.read_parquet(next(project.workspace.glob("restricted/*/*/maps.parquet")))[
        "participant_id"
    ][0]
    theirs = {
        hashlib.sha256(scan.read_bytes()).hexdigest() for scan in small_release.rglob(f"{who}_*")
    }
    scans = {path.stem for path in project.workspace.rglob("*.scan")}
    (killed := project.workspace / "store/key/attempt").mkdir(parents=True)
    (killed / "staged").write_text(who)
    others, models = scores_of(project).drop(who), Local(project.workspace / "models").listing()
    assert files_holding(project.workspace, who) == {"store", "ledgers", "postgres", "restricted"}

    assert who not in project.call("withdraw", write_list(project, who)).stdout

    assert files_holding(project.workspace, who) == {"withdrawals"}
    assert (
        scans - {path.stem for path in project.workspace.rglob("*.scan")} == scans & theirs != set()
    )
    assert not [
        *project.workspace.glob("store/*/*/genotypes"),
        *project.workspace.glob("store/*/*/part"),
    ]
    assert Local(project.workspace / "models").listing() == models
    assert scores_of(project).equals(others)

    project.run("--refresh=score")

    assert files_holding(project.workspace, who) == {"withdrawals"}
    assert "needs retraining" not in warnings_of(project), "a test person trained nothing"
    pd.testing.assert_series_equal(scores_of(project), others, atol=1e-5, rtol=0)


def owner(path):
    return path.stat().st_uid, path.stat().st_gid


def test_a_version_that_lost_a_trainee_warns_and_is_replaced_without_the_gate(clinic):
    clinic.run()
    first = versions_of(clinic)["published"]
    trainees = clinic.query("TABLE restricted.cohort").query("split == 'development'")
    for who in trainees["participant_id"][:2]:
        assert "1 new" in clinic.call("withdraw", write_list(clinic, who)).stdout
    audit = clinic.query("TABLE reporting.withdrawals").sort_values("n_listed")
    assert audit["n_listed"].tolist() == [1, 2]
    assert (audit["finished_at"].notna() & (audit["n_rows"] > 1)).all()

    configure(clinic, refresh="score").run()
    assert f"{first} needs retraining" in warnings_of(clinic)

    configure(clinic, refresh="retrain").run()
    assert "has since withdrawn" in warnings_of(clinic)
    assert versions_of(clinic)["published"] != first
    configure(clinic, refresh="score").run()
    assert "needs retraining" not in warnings_of(clinic)


@dataclass
class Intrusion:
    """Withdraws someone just before a function is first called."""

    project: Project
    function: object
    is_done: bool = False

    def __call__(self, *arguments):
        if not self.is_done:
            self.is_done = True
            self.project.call("withdraw", write_list(self.project, WHO))
        return self.function(*arguments)


@pytest.mark.parametrize("moment", ["ledger", "publish"])
def test_a_run_in_flight_cannot_bring_anyone_back(clinic, monkeypatch, moment):
    from oculomics.warehouse import publish

    owner, name = (Ledger, "add") if moment == "ledger" else (publish, "publish")
    intrusion = Intrusion(clinic, getattr(owner, name))
    monkeypatch.setattr(owner, name, lambda *arguments: intrusion(*arguments))
    study = clinic.folder / "study.yaml"
    run = Run(
        "run", Workspace(clinic.workspace).open(), study, Local(clinic.folder / "release.yaml")
    )

    with pytest.raises((BadInputError, FileNotFoundError)):
        list(local.walk(load_study(study)[1], run))

    assert intrusion.is_done
    assert files_holding(clinic.workspace, WHO) == {"withdrawals"}
    assert clinic.query("TABLE reporting.releases").empty


def test_a_purge_that_is_interrupted_is_finished_by_the_dag(clinic, monkeypatch):
    def crash(_):
        raise KeyboardInterrupt

    clinic.run()
    add_list(workspace := Workspace(clinic.workspace), Local(write_list(clinic, WHO)))
    monkeypatch.setattr(withdrawal, "purge_store", crash)
    with pytest.raises(KeyboardInterrupt):
        withdrawal.purge(workspace)
    assert clinic.query("TABLE reporting.withdrawals")["finished_at"].isna().all()

    dag, log = run_dag(clinic, "oculomics_withdraw")

    assert dag["state"] == "success", log[-3000:]
    assert files_holding(clinic.workspace, WHO) == {"withdrawals"}
    assert clinic.query("TABLE reporting.withdrawals")["finished_at"].notna().tolist() == [True]


def test_a_faulty_list_changes_nothing(clinic):
    clinic.call("withdraw", write_list(clinic, WHO), status=2)
    Workspace(clinic.workspace).open()
    for content, cause in (
        ("", "lists nobody"),
        ("1.23E+06", "spreadsheet"),
        ("a,b\nc,d", "not one id"),
    ):
        assert cause in clinic.call("withdraw", write_list(clinic, content), status=2).stdout
    assert not (clinic.workspace / "withdrawals").exists()


def test_old_versions_and_unfinished_uploads_are_expunged_from_s3(bucket):
    s3, address = connection.connect(), {"Bucket": bucket.bucket}
    s3.put_bucket_versioning(**address, VersioningConfiguration={"Status": "Enabled"})
    for name in "store/replaced", "store/removed", "release/replaced":
        (bucket / name).write(b"old")
        (bucket / name).write(b"new")
    (bucket / "store/removed").remove()
    s3.create_multipart_upload(**address, Key="store/unfinished")

    (bucket / "store").expunge()

    left = sorted(version["Key"] for version in s3.list_object_versions(**address)["Versions"])
    assert left == ["release/replaced", "release/replaced", "store/replaced"]
    assert (bucket / "store/replaced").read() == b"new"
    assert "Uploads" not in s3.list_multipart_uploads(**address)
