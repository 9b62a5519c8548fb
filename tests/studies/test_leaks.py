import shutil

import numpy as np
import pandas as pd
import pytest

from oculomics.cli.running import run_study
from oculomics.release.ukb.fields import IDPS
from oculomics.simulation.pictures import write_pictures
from tests.projects import SMALL
from tests.versions import configure

TABLE = "ukb_participant.csv"
DIAGNOSES = r"^p(412\d\d|6148|2000[2348]|20010|532[67])(_|$)"


def test_test_peoples_labels_idps_and_images_change_no_fitted_model(
    finished, small_release, tmp_path
):
    data = shutil.copytree(small_release, tmp_path / "data")
    tested = finished.query("SELECT * FROM restricted.cohort WHERE split = 'test'")[
        "participant_id"
    ]
    rng = np.random.default_rng(0)
    table = pd.read_csv(data / TABLE, dtype=str)
    rows = table["eid"].isin(tested)
    codes = table.filter(regex=DIAGNOSES).columns
    table.loc[rows, codes] = rng.permutation(table.loc[rows, codes].to_numpy())
    measures = [f"p{field}_i{visit}" for field in IDPS.values() for visit in (0, 1)]
    table.loc[rows, measures] = (table.loc[rows, measures].astype(float) * 1.5).astype(str)
    table.to_csv(data / TABLE, index=False)
    truth = pd.read_parquet(data / "truth/people.parquet")
    for person in truth[truth["is_scanned"] & truth["participant_id"].isin(tested)].to_dict(
        "records"
    ):
        write_pictures(data, person | {"lesion": 3, "rnfl": -3}, SMALL, rng)

    changed = finished.twin(tmp_path / "changed", data)
    changed.run()

    before, after = finished.outputs(), changed.outputs()
    differing = {key for key in before if before[key]["digest"] != after[key]["digest"]}
    models = {key for key, stored in before.items() if stored["role"] == "model"}
    assert {name for _, name in models} == {
        *("independent", "loadings", "sumstats", "ld", "priors", "candidates", "chosen"),
        *("scalers", "weights", "models", "selection", "notes", "mean_dosage", "start"),
        "adjustment",
    }
    assert models & differing == set()
    assert {"cases", "idps", "logits", "model_metrics"} <= {name for _, name in differing}


def test_shuffled_labels_leave_every_model_at_chance(project, small_release, tmp_path, monkeypatch):
    data = shutil.copytree(small_release, tmp_path / "data")
    project.init(data, "--quick")
    project.shorten()
    configure(project, gate=None)  # Or a run would publish the luckier of two versions.
    monkeypatch.chdir(project.folder)
    table = pd.read_csv(data / TABLE, dtype=str)
    codes = table.filter(regex=DIAGNOSES).columns
    aucs = []
    for seed in range(5):
        table[codes] = np.random.default_rng(seed).permutation(table[codes].to_numpy())
        table.to_csv(data / TABLE, index=False)
        run_study(project.folder / "study.yaml", project.folder / "release.yaml")
        aucs.append(project.aucs()["value"])
    mean = pd.concat(aucs, axis=1).mean(axis=1)
    assert mean["imaged", "xgboost", "prs+ids+idps+covariates"] == pytest.approx(0.5, abs=0.05)
    assert mean["not_imaged", "xgboost", "prs+igs+covariates"] == pytest.approx(0.5, abs=0.05)
    assert mean.mean() == pytest.approx(0.5, abs=0.025)
    # One model's mean has a standard error of 0.026 here, and there are 57 models.
    assert (mean - 0.5).abs().max() < 0.09
