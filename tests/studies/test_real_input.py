"""Public data, through `init` and `run`."""

import shutil

import numpy as np
import pandas as pd
import pytest

from oculomics.genetics.plink2 import plink2


@pytest.fixture
def hygd(reference, tmp_path):
    """The publisher's patients are the participants. Its `group` column is withheld."""
    folder = tmp_path / "hygd"
    folder.mkdir()
    (folder / "images").symlink_to(reference / "images/hygd/images")
    labels = pd.read_csv(reference / "images/hygd/labels.csv", dtype={"patient": str})
    labels = labels.rename(columns={"patient": "participant_id", "label": "is_case"})
    people = labels.drop_duplicates("participant_id")
    people[["participant_id", "is_case"]].to_csv(folder / "participants.csv", index=False)
    labels[["participant_id", "file"]].assign(modality="fundus").to_csv(
        folder / "images.csv", index=False
    )
    return folder, people


def test_real_photographs_with_quick_settings(project, hygd):
    folder, people = hygd
    project.init(folder, "--quick")
    project.run()
    assert project.aucs()["value"]["imaged", "xgboost", "ids"] >= 0.85
    cohort = project.query("TABLE restricted.cohort").merge(people[["participant_id", "group"]])
    assert cohort["group"].duplicated().sum() == 5
    assert cohort.groupby("group")["fold"].nunique(dropna=False).max() == 1
    report = project.report()
    assert "thumbnail does" in report
    assert "Absent, as the cohort or the study lacks their data: PRS, IDPs" in report
    assert "Simulated data" not in report


def test_real_photographs_with_pretrained_weights(project, hygd):
    """The full-size settings, with smaller images and fewer epochs to suit a CPU."""
    project.init(hygd[0])
    with project.editing("study.yaml") as study:
        study["imaging"]["recipe"]["size_px"] = 64
        study["imaging"]["training"]["epochs"] = 3
    project.run()
    assert project.aucs("development")["value"]["imaged", "xgboost", "ids"] >= 0.95


def test_real_genotypes_go_through_qc_to_a_prs(project, reference, tmp_path):
    data = tmp_path / "1000 genomes"
    data.mkdir()
    vcf = shutil.copy(reference / "genetics/pygscatalog/genotypes/vcf/tiny1000G.vcf.gz", data)
    plink2(
        "--vcf",
        vcf,
        "--autosome",
        "--maf",
        0.1,
        "--export",
        "A",
        out=tmp_path / "g",
        doing="testing",
    )
    counts = pd.read_table(tmp_path / "g.raw", index_col="IID").iloc[:, 5:]
    rng = np.random.default_rng(0)
    genetic = counts.sample(25, axis=1, random_state=0) @ rng.normal(size=25)
    liability = genetic / genetic.std() + rng.normal(size=len(genetic))
    is_case = (liability > liability.quantile(0.7)).astype(int).rename("is_case")
    is_case.rename_axis("participant_id").to_csv(data / "participants.csv")

    project.init(data, "--quick")
    project.run()

    assert project.aucs()["ci_low"]["not_imaged", "logistic", "prs"] > 0.7
    assert project.query("SELECT count(*) FROM restricted.cohort")["count"][0] == 3202
    # The cohort has 602 trios, so about 1,200 pairs of a parent and a child.
    assert 1150 < len(project.table("genotypes.infer_kinship", "kinship")) < 1400
