"""The embeddings study on cohorts that are not UK Biobank."""

import shutil

import numpy as np
import pandas as pd
import pytest

from tests.dags import run_dag
from tests.projects import Project, write_clinic
from tests.studies.test_real_input import hygd  # noqa: F401
from tests.studies.test_withdrawal import files_holding, write_list

HOSTILE = "=1+1<script>');--"


@pytest.fixture
def clinic(project, small_release, tmp_path):
    """It has photographs and one trait, but no outcome, age or sex. The unimaged are heavier."""
    truth = pd.read_parquet(small_release / "truth/people.parquet").set_index("participant_id")
    photographs = sorted(small_release.rglob("*_21015_*.png"))[:200]
    (folder := tmp_path / "clinic").mkdir()
    files = {
        file.name[:7]: shutil.copy(file, folder / f"{n}.png").name
        for n, file in enumerate(photographs)
    }
    people = truth.loc[[*files, *truth.index[~truth["is_scanned"]][:100]]]
    weight = np.random.default_rng(0).normal(70, 5, len(people)) + 10 * ~people["is_scanned"]
    pd.DataFrame({HOSTILE: people["atrophy"], "weight": weight}).to_csv(folder / "participants.csv")
    images = pd.DataFrame(files.items(), columns=["participant_id", "file"])
    images.assign(modality="fundus").to_csv(folder / "images.csv", index=False)
    project.init(folder, "--study", "embeddings", "--quick")
    with project.editing("study.yaml") as study:
        study["covariates"] = {"weight": "number"}
        study["fundus"]["training"] |= {"epochs": 6, "cooldown_epochs": 2}
    return project


def test_the_dag_gives_the_local_runners_results_and_a_withdrawal_purges_them(clinic, tmp_path):
    scheduled = Project(tmp_path / "scheduled")
    for name in "study.yaml", "release.yaml":
        shutil.copy(clinic.folder / name, scheduled.folder)

    assert "Nobody's age is known" in clinic.run().stdout
    dag, log = run_dag(scheduled, "embeddings")

    assert dag["state"] == "success", log[-5000:]
    ours, theirs = ({k: o["digest"] for k, o in p.outputs().items()} for p in (clinic, scheduled))
    assert ours == theirs
    assert "fundus embeddings: " in log
    hits = clinic.query("SELECT DISTINCT outcome FROM reporting.associations WHERE is_hit")
    assert hits["outcome"].tolist() == [f"'{HOSTILE}"]
    assert "<script" not in clinic.report()
    (bias,) = clinic.query("TABLE reporting.imaging_bias").itertuples()
    assert bias.not_imaged - bias.imaged == pytest.approx(10, abs=2)
    assert bias.p_value < 1e-10

    who = clinic.query("TABLE restricted.embeddings")["participant_id"][0]
    assert files_holding(clinic.workspace, who) >= {"store", "postgres"}
    clinic.call("withdraw", write_list(clinic, who))
    assert files_holding(clinic.workspace, who) == {"withdrawals"}
    assert not [*clinic.workspace.rglob("*.jpg")]


def test_a_study_that_cannot_be_run_says_why(clinic, tmp_path):
    assert "always retrains" in clinic.run("--refresh=score", status=2).stdout
    write_clinic(tmp_path / "blind")
    refusal = clinic.call("init", tmp_path / "blind", "--study", "embeddings", status=2).stdout
    assert "needs oct or fundus images" in refusal


def test_real_photographs_have_embeddings_that_follow_glaucoma(project, hygd):  # noqa: F811
    project.init(hygd[0], "--study", "embeddings", "--quick")
    with project.editing("study.yaml") as study:
        study["fundus"]["training"] |= {"epochs": 6, "cooldown_epochs": 2}
    project.run()
    tests = project.query("TABLE reporting.associations")
    assert set(tests["test"]) == {"welch"}
    assert tests["p_bonferroni"].min() < 1e-6
