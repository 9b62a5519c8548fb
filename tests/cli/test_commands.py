import subprocess
import sys
import zipfile
from pathlib import Path

from tests.projects import Project, write_clinic


def test_a_cohort_of_covariates_alone_across_releases(project, tmp_path):
    first = write_clinic(tmp_path / "2026")
    first["<script>x</script>"] = ["=cmd()", "$b^$"] * 150
    first.head(250).to_csv(tmp_path / "2026/participants.csv", index=False)
    project.init(tmp_path / "2026", "--quick")
    project.run()
    before = project.query("TABLE restricted.cohort").set_index("participant_id")
    aucs = project.aucs("development")["value"]["not_imaged", "logistic"]
    assert aucs["covariates"] > aucs["age_sex"] > 0.7
    assert "&lt;script&gt;" in project.report()
    assert "<script" not in project.report()

    write_clinic(tmp_path / "2027")
    (project.workspace / "withdrawals").mkdir()
    (project.workspace / "withdrawals/january.txt").write_text("P00003\n")
    project.init(tmp_path / "2027", "--quick")
    project.run()
    after = project.query("TABLE restricted.cohort").set_index("participant_id")
    assert len(after) == 299
    kept = before.drop("P00003")[["split", "fold"]]
    assert after.loc[kept.index, kept.columns].equals(kept)
    releases = project.query("TABLE reporting.releases ORDER BY release_id")
    assert releases["is_current"].tolist() == [False, True]


def test_init_keeps_edited_files_and_stays_out_of_the_data(project, tmp_path):
    write_clinic(tmp_path / "clinic")
    project.init(tmp_path / "clinic")
    study = project.folder / "study.yaml"
    study.write_text(edited := study.read_text().replace("seed: 1", "seed: 2"))
    assert "run study.new.yaml release.yaml" in project.init(tmp_path / "clinic").stdout
    assert study.read_text() == edited
    assert "never writes" in Project(tmp_path / "clinic").call("init", ".", status=2).stdout
    assert [path.name for path in (tmp_path / "clinic").iterdir()] == ["participants.csv"]


def test_init_asks_when_the_outcome_is_ambiguous(project, tmp_path):
    table = write_clinic(tmp_path / "clinic").rename(columns={"is_case": "AMD"})
    table.assign(smoker=table.index % 2).to_csv(tmp_path / "clinic/participants.csv", index=False)
    assert "amd or smoker" in project.call("init", tmp_path / "clinic", status=2).stdout
    assert (
        "age, sex, pressure, smoker" in project.init(tmp_path / "clinic", "--outcome", "AMD").stdout
    )


def test_doctor_says_what_to_install(project, tmp_path):
    assert "PLINK v2" in project.call("doctor").stdout
    bare = {"PATH": str(tmp_path)}
    assert "apt-get install plink2" in project.call("doctor", status=1, env=bare).stdout
    (tmp_path / "plink2").write_text("#!/bin/sh\necho PLINK v1.90b5")
    (tmp_path / "plink2").chmod(0o755)
    assert "is not plink2" in project.call("doctor", status=1, env=bare).stdout


def test_a_wheel_holds_the_migrations_dags_and_data_files(tmp_path):
    root = Path(__file__).parents[2]
    subprocess.run([sys.executable, "-m", "uv", "build", "-q", "-o", tmp_path, root], check=True)
    names = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    shipped = {
        f"shipped/{p.relative_to(root)}"
        for p in (*root.glob("sql/*.sql"), root / "dags/studies.py")
    }
    assert {
        f"oculomics/{n}" for n in (*shipped, "report/page.html", "cohort/glaucoma.yaml")
    } <= names


def test_a_partial_external_score_and_a_copied_label_mislead_nobody(project, tmp_path):
    table = write_clinic(tmp_path / "clinic")
    table["diagnosis"] = table["is_case"].map({0: "normal", 1: "glaucoma"})
    table["biobank_prs"] = table["pressure"].where(table.index % 2 == 0)
    table.to_csv(tmp_path / "clinic/participants.csv", index=False)
    assert "diagnosis is not a covariate" in project.init(tmp_path / "clinic", "--quick").stdout
    project.run()
    people = (project.aucs()["n"] + project.aucs("development")["n"])["not_imaged", "xgboost"]
    assert people.to_dict() == {"age_sex": 300, "biobank_prs": 150, "covariates": 300}

    table["family_id"] = table.index // 3 + 1
    table.to_csv(tmp_path / "clinic/participants.csv", index=False)
    assert "change `cohort`" in project.run(status=2).stdout


def test_a_librarys_message_stays_out_of_the_log(project, tmp_path):
    (tmp_path / "P00001").touch()
    output = project.call("simulate", tmp_path / "P00001/below", status=1).stdout
    assert "NotADirectoryError" in output
    assert "P00001" not in output
    assert "P00001" in next(project.workspace.glob("restricted/*")).read_text()
