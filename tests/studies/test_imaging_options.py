"""The imaging that a study file may ask for beyond the defaults."""

import re
import signal
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from oculomics.simulation.options import Simulation
from oculomics.simulation.release import simulate
from tests.scans import PAPERS_NINE
from tests.versions import assert_scores_again


@pytest.fixture
def imaged(project, tmp_path):
    simulate(tmp_path / "data", Simulation(200, 0, scans=200, seed=4, slices=2))
    project.init(tmp_path / "data", "--quick")
    with project.editing("study.yaml") as study:
        study["idps"] = ["rnfl_left"]
        study["imaging"]["training"]["epochs"] = 1
        study["imaging"]["aggregation"]["rounds"] = 5
        study["fusion"] |= {"max_depth": [2], "rounds": 5}
    return project


def test_the_papers_nine_architectures_are_compared_and_validation_picks_one(imaged):
    with imaged.editing("study.yaml") as study:
        study["imaging"] |= {"network": PAPERS_NINE[0], "compare": PAPERS_NINE[1:]}
    imaged.run()
    table = imaged.query("TABLE reporting.architecture_metrics").query("metric == 'auc'")
    assert table.groupby("architecture", sort=False).size().to_dict() == {
        network["architecture"]: 2 * 3 * 2 for network in PAPERS_NINE
    }
    assert table.query("features == 'ids'")["value"].nunique() > 20
    chosen = table[table["is_chosen"].isin([True, "t"])]
    assert {*chosen["validation_auc"]} == {table["validation_auc"].max()}
    headline = imaged.query("TABLE reporting.model_metrics")
    assert len(chosen.merge(headline)) == len(chosen) == 12

    cohort = imaged.query("TABLE restricted.cohort")
    logits = imaged.table("imaging.resnet18.score_scans_validation", "logits").merge(cohort)
    assert (logits["fold"] == (2 * logits["model"] + 2) % 10).all()
    aucs = [
        roc_auc_score(t["is_case"], t["slice_0"] + t["slice_1"]) for _, t in logits.groupby("model")
    ]
    reported = table.query("architecture == 'resnet18'")["validation_auc"].iloc[0]
    assert reported == pytest.approx(sum(aucs) / 5)
    assert f"{chosen['architecture'].iloc[0]} had the best mean AUC" in imaged.report()
    assert_scores_again(imaged)


def test_a_network_that_cannot_run_stops_the_study_before_any_trains(imaged):
    with imaged.editing("study.yaml") as study:
        study["imaging"]["compare"] = ["resnet18", "inception_v3"]
    said = imaged.run(status=2).stdout
    assert "inception_v3 does not work with these `weights` and `overrides` at 32 pixels" in said
    assert "train_network" not in said


def test_a_killed_run_of_the_published_recipe_resumes_to_the_same_weights(imaged, tmp_path):
    with imaged.editing("study.yaml") as study:
        study["imaging"]["per_slice"], study["imaging"]["training"]["epochs"] = True, 4
    command = [sys.executable, "-m", "oculomics", "run", "study.yaml", "release.yaml"]
    with subprocess.Popen(command, cwd=imaged.folder, stderr=subprocess.PIPE, text=True) as run:
        for wanted in "Network 2 of 2", "epoch 2":
            next(line for line in run.stderr if wanted in line)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    first_fold = imaged.run().stdout.partition("train_network_fold0")[0]
    assert "Resuming at epoch" in first_fold
    assert "epoch 1:" not in first_fold
    assert not list(imaged.workspace.glob("store/*/progress"))
    clean = imaged.twin(tmp_path / "clean", tmp_path / "data")
    clean.run()
    ours, theirs = (
        {key: stored["digest"] for key, stored in each.outputs().items() if "imaging" in key[0]}
        for each in (imaged, clean)
    )
    assert ours == theirs
    assert_scores_again(clean)


def test_photographs_and_the_idss_own_igs_are_further_predictors(project, small_release):
    project.init(small_release, "--quick")
    project.shorten()
    with project.editing("study.yaml") as study:
        imaging = study["imaging"]
        imaging["training"]["epochs"], study["idps"] = 4, []
        study["genetics"]["ids_igs"] = True
        study["fundus"] = {name: imaging[name] for name in ("network", "training", "aggregation")}
        study["fundus"] |= {
            "recipe": {"size_px": 32},
            "training": imaging["training"] | {"epochs": 8},
        }
    project.run()
    aucs = project.aucs("development")
    assert aucs["ci_low"]["imaged", "logistic", "fundus"] > 0.5
    assert ("imaged", "xgboost", "prs+ids+covariates+ids_igs+fundus") in aucs.index
    assert ("not_imaged", "xgboost", "prs+covariates+ids_igs") in aucs.index
    truth = pd.read_parquet(small_release / "truth/people.parquet").set_index("participant_id")
    proxy = project.table("genetics.total_scores", "ids_igs").groupby("participant_id").mean()
    unseen = truth[~truth["is_scanned"]]
    assert proxy["ids_igs"].corr(unseen["genetic_rnfl"] + unseen["genetic_gcipl"]) < -0.15
    traits = project.table("genetics.gather_traits", "traits").dropna(subset="idp:ids_igs")
    ids = project.table("imaging.aggregate_slices", "scores").merge(traits)
    assert ids["ids"].tolist() == ids["idp:ids_igs"].tolist() != []
    assert "IGS of the IDS" in project.report()
    assert_scores_again(project)


def test_maps_stay_apart_from_the_report_which_has_the_learning_curves(finished):
    (page,) = finished.workspace.glob("restricted/risk/*/maps.html")
    maps = pd.read_parquet(page.with_suffix(".parquet"))
    scores = finished.table("imaging.aggregate_slices", "scores").groupby("participant_id")["ids"]
    highest = scores.mean()[scores.size() > 1].nlargest(20)
    assert maps["participant_id"].unique().tolist() == highest.index.tolist()
    assert {*re.findall(r"(900\d{4}), a c", page.read_text())} == {*highest.index}
    assert maps["heat"].map(len).eq(32 * 32).all()
    assert finished.outputs()["imaging.draw_maps", "maps"]["role"] == "participant"
    assert "Learning curves" in finished.report()
    assert "image/jpeg" not in finished.report()
