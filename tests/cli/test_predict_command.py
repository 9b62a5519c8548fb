"""`predict` on a cohort with covariates alone: its files, its people and its refusals."""

import shutil

import numpy as np
import pandas as pd
import pytest

from tests.projects import Project, write_clinic
from tests.versions import scores_of

ID = "participant_id"
pytestmark = pytest.mark.xdist_group("predict")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("trained"))
    table = write_clinic(data := project.folder / "clinic")
    table["site"] = np.resize(["north", "south"], len(table))
    table.loc[::10, "pressure"] = np.nan
    table.to_csv(data / "participants.csv", index=False)
    project.init(data, "--quick")
    with project.editing("study.yaml") as study:
        study["fusion"] |= {"max_depth": [2], "rounds": 20}
    project.run()
    project.people, project.published = table, scores_of(project)[:, "covariates", "xgboost"]
    return project


@pytest.fixture
def clinic(trained, project):
    for name in "models", "ledgers":
        shutil.copytree(trained.workspace / name, project.workspace / name)
    return project


def predict(project, people, *options, status=0):
    (data := project.folder / "data").mkdir(exist_ok=True)
    people.to_csv(data / "participants.csv", index=False)
    said = project.call("predict", "data", "--overwrite", *options, status=status).stdout
    if status:
        return said
    return pd.read_csv(project.folder / "scores.tsv", sep="\t", index_col=ID), said


def test_trainees_are_scored_out_of_fold_unless_the_ids_are_another_cohorts(trained, clinic):
    table, said = predict(clinic, trained.people)
    assert table["score"].tolist() == pytest.approx(trained.published[table.index].tolist())
    assert f"{(table['split'] == 'development').sum()} people trained the version" in said
    assert (clinic.folder / "scores.metrics.tsv").exists()

    others, _ = predict(clinic, trained.people.drop(columns="is_case"), "--cohort=elsewhere")
    is_same = (others["score"] - table["score"]).abs() < 1e-9
    assert is_same.tolist() == (table["split"] == "test").tolist()
    assert set(others["split"]) == {"new"}
    assert not (clinic.folder / "scores.metrics.tsv").exists()


def test_it_refuses_when_it_cannot_tell_who_trained_the_version(trained, clinic):
    shutil.copy(trained.folder / "release.yaml", clinic.folder)
    with clinic.editing("release.yaml") as release:
        release["cohort"] = "renamed"
    assert "--cohort cohort" in clinic.call("predict", "release.yaml", status=2).stdout
    shutil.rmtree(clinic.workspace / "ledgers")
    assert "lost or changed" in predict(clinic, trained.people, status=2)
    assert len(predict(clinic, trained.people, "--cohort=elsewhere")[0]) == len(trained.people)


def test_people_dealt_to_a_fold_since_training_count_in_no_metric(trained, clinic):
    joined = trained.people[:40].assign(participant_id=lambda t: "N" + t[ID])
    batch = joined[[ID]].assign(fold=np.resize([-1, 3], len(joined)))
    batch.to_parquet(clinic.workspace / "ledgers/cohort/000002.parquet")
    table, _ = predict(clinic, joined.rename(columns={"is_case": "Ill"}), "--outcome=Ill")
    assert table["split"].tolist() == ["test", "joined_later"] * 20
    metrics = pd.read_csv(clinic.folder / "scores.metrics.tsv", sep="\t")
    assert set(zip(metrics["split"], metrics["n"], strict=True)) == {("test", 20)}


def test_withdrawn_people_are_left_out(trained, clinic):
    (clinic.workspace / "withdrawals").mkdir()
    (clinic.workspace / "withdrawals/list.csv").write_text("P00003\n")
    table, said = predict(clinic, trained.people[:5])
    assert table.index.tolist() == ["P00000", "P00001", "P00002", "P00004"]
    assert "P00003" not in said
    assert "has withdrawn" in predict(clinic, trained.people[3:4], status=2)


def test_a_value_that_training_never_met_gives_no_score_or_a_note(trained, clinic):
    people = pd.concat([trained.people[1:2]] * 6).astype({"age": float})
    people[ID] = names = ["usual", "capitals", "blank_age", "blank_pressure", "unseen", "unit"]
    people.index = names
    people.loc["capitals", "site"] = "SOUTH"
    people.loc["blank_age", "age"] = people.loc["blank_pressure", "pressure"] = np.nan
    people.loc["unseen", "site"], people.loc["unit", "pressure"] = "atlantis", 2100
    table, said = predict(clinic, people)
    assert set(table.index[table["score"].isna()]) == {"blank_age", "unseen"}
    assert table["score"]["capitals"] == table["score"]["usual"]
    assert table["blank_inputs"]["blank_pressure"] == "pressure"
    notes = table["notes"].dropna()
    assert set(notes.index) == {"blank_age", "unseen", "unit"}
    assert notes["blank_age"].startswith("age is blank")
    assert notes["unseen"].startswith("site has a category")
    assert "check its unit" in notes["unit"]
    assert "atlantis" not in said
    assert "can score anyone" in predict(clinic, people.loc[["unseen"]], status=2)


def test_faulty_tables_are_refused_with_the_cause(trained, clinic):
    people = trained.people[:3]
    assert "but no pressure" in predict(clinic, people.drop(columns="pressure"), status=2)
    assert "impossible age" in predict(clinic, people.assign(age=700), status=2)
    assert "no column typo" in predict(clinic, people, "--outcome=typo", status=2)
    assert not (clinic.folder / "scores.tsv").exists()


def test_ids_stay_text_in_a_csv(trained, clinic):
    people = trained.people[:3].assign(participant_id=["=1+1", "007", "a,b"])
    (data := clinic.folder / "data").mkdir()
    people.to_csv(data / "participants.csv", index=False)
    clinic.call("predict", data, "--out=scores.csv")
    assert set(pd.read_csv(clinic.folder / "scores.csv", dtype=str)[ID]) == {"'=1+1", "007", "a,b"}


def test_nothing_is_overwritten_and_nothing_goes_in_the_workspace_or_the_data(trained, clinic):
    (clinic.folder / "mine.tsv").write_text("mine")
    for option, cause in (
        ("--out=mine.tsv", "exists"),
        ("--out=workspace/scores.tsv", "in the workspace"),
        (f"--out={trained.folder}/clinic/scores.tsv", "in the data folder"),
        ("--out=scores.xlsx", "must end in"),
        ("--study=other", "--study: risk"),
        ("--version=other", "--version: clinic-"),
        ("--features=prs", "It has covariates, age_sex"),
    ):
        assert cause in clinic.call("predict", trained.folder / "clinic", option, status=2).stdout
    assert (clinic.folder / "mine.tsv").read_text() == "mine"


def test_a_damaged_version_or_none_is_refused(trained, clinic):
    next(clinic.workspace.rglob("not_imaged_xgboost.json")).write_text("{}")
    assert "is damaged" in predict(clinic, trained.people, status=2)
    shutil.rmtree(clinic.workspace)
    assert "holds no model version" in predict(clinic, trained.people, status=2)
    assert not clinic.workspace.exists()
