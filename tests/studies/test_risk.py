"""The small release, end to end, against its truth."""

import re

import pandas as pd
import pytest
from sklearn.metrics import brier_score_loss, roc_auc_score

PUBLISHED = {
    "imaged": "prs ids idps igs covariates prs+ids prs+igs prs+igs+covariates "
    "prs+ids+idps+covariates biobank_prs age_sex thumbnail",
    "not_imaged": "prs igs covariates prs+igs prs+igs+covariates biobank_prs age_sex",
}


@pytest.fixture(scope="module")
def truth(small_release):
    return pd.read_parquet(small_release / "truth/people.parquet").set_index("participant_id")


def test_the_cohort_is_everyone_without_a_planted_trouble(finished, truth):
    cohort = finished.query("TABLE restricted.cohort").set_index("participant_id")
    expected = truth[truth["trouble"] == ""]
    assert cohort["is_case"].to_dict() == expected["is_case"].to_dict()
    good = expected[["quality_left", "quality_right"]].max(axis=1) > 45
    assert (cohort["population"] == "imaged").to_dict() == (expected["is_scanned"] & good).to_dict()
    assert cohort["fold"].isna().equals(cohort["split"] == "test")
    assert (cohort["split"] == "test").mean() == pytest.approx(0.2, abs=0.01)
    flow = finished.query("TABLE reporting.cohort_flow ORDER BY position").set_index("stage")
    assert flow["n"].diff().dropna().head(6).tolist() == [-3, 0, -3, -9, -3, 0]
    assert flow.loc["in the cohort", "n_cases"] == expected["is_case"].sum()


def test_relatives_share_a_fold(finished, truth):
    fold = finished.table("cohort.assign_split", "split").set_index("participant_id")["fold"]
    fold = fold.reindex(truth.index)
    apart = fold.diff()[truth["relation"] != ""].dropna()
    assert len(apart) > 50
    assert (apart == 0).all()


def test_published_metrics_agree_with_scikit_learn_on_published_scores(finished):
    scores = finished.query("TABLE restricted.risk_scores").merge(
        finished.query("TABLE restricted.cohort")
    )
    keys = ["population", "features", "learner", "split"]
    metrics = (
        finished.query("TABLE reporting.model_metrics").set_index([*keys, "metric"]).sort_index()
    )
    groups = scores.groupby(keys)
    assert set(groups.groups) == {
        (population, features, learner, split)
        for population, names in PUBLISHED.items()
        for features in names.split()
        for learner in ("xgboost", "logistic", "lasso")
        for split in ("test", "development")
    }
    for key, people in groups:
        for name, measure in (("auc", roc_auc_score), ("brier", brier_score_loss)):
            row = metrics.loc[(*key, name)]
            assert row["value"] == pytest.approx(
                measure(people["is_case"], people["score"]), abs=1e-3
            )
            assert row["ci_low"] <= row["value"] <= row["ci_high"]
            assert (row["n"], row["n_cases"]) == (len(people), people["is_case"].sum())


def test_each_igs_predicts_its_own_layer_in_people_without_images(finished, truth):
    igs = finished.table("genetics.total_scores", "igs").groupby("participant_id").mean()
    unseen = truth[~truth["is_scanned"]]
    for name, own, other in (("rnfl_left", "rnfl", "cup"), ("cup_to_disc_left", "cup", "rnfl")):
        assert (
            igs[name].corr(unseen[f"genetic_{own}"])
            > 0.4
            > igs[name].corr(unseen[f"genetic_{other}"])
        )


def test_every_secondary_result_is_published(finished):
    singles = finished.query("SELECT DISTINCT predictor, metric FROM reporting.predictor_metrics")
    assert set(singles["predictor"] + " " + singles["metric"]) == {
        *("slice auc", "idps auc", "idps heritability", "idps correlation_with_ids", "igs auc"),
        *("igs chi_squared_p", "prs heritability", "prs correlation_with_biobank_prs"),
    }
    subgroups = finished.query("SELECT DISTINCT subgroup FROM reporting.subgroup_metrics")
    assert {"female", "50 to 59", "white", "prevalent", "incident"} <= set(subgroups["subgroup"])
    shares = finished.query("TABLE reporting.shap_shares").groupby("population")["share"]
    assert shares.size().tolist() == [4, 3]
    assert shares.sum().tolist() == pytest.approx([1, 1])


def test_the_report_is_self_contained_and_names_nobody(finished):
    report = finished.report()
    assert "Simulated data." in report
    assert all(
        link.startswith(("data:", "#")) for link in re.findall('(?:src|href)="(.*?)"', report)
    )
    for words in (
        "ROC curves",
        "Calibration",
        "GWAS of the disease",
        "Genomic inflation",
        "DeLong",
    ):
        assert words in report
    aggregates = [
        (finished.workspace / "store" / stored["path"])
        for stored in finished.outputs().values()
        if stored["role"] == "aggregate" and stored["path"].endswith(".parquet")
    ]
    texts = [pd.read_parquet(path).select_dtypes(exclude="number").to_csv() for path in aggregates]
    words = re.sub('"data:.*?"', "", report)
    assert not re.search(r"\b900\d{4}\b", " ".join([words, finished.output, *texts]))


def test_a_change_to_the_network_leaves_the_genetics_cached(finished, tmp_path):
    changed = tmp_path / "study.yaml"
    changed.write_text(
        (finished.folder / "study.yaml").read_text().replace("dropout: 0.1", "dropout: 0.2")
    )
    lines = finished.call("run", changed, "release.yaml", "--dry-run").stdout.splitlines()
    assert all(line.startswith("cached") for line in lines if " genetics." in line)
    assert [line for line in lines if "would run" in line] == [
        "would run  imaging.prepare_network (the setting `network` changed)"
    ]


def test_the_export_of_a_full_study_shows_nobody(finished, tmp_path):
    output = finished.call("export", tmp_path).stdout
    files = {path.name: path.read_text() for path in tmp_path.glob("risk/*")}
    assert {"report.html", "model_card.html", "predictor_metrics.csv"} <= files.keys()
    assert "Simulated data" in files["README.txt"]
    everything = " ".join([output, *files.values()])
    assert set(re.findall('"data:(.*?);', everything)) == {"image/svg+xml"}
    words = re.sub('"data:.*?"', "", everything)
    assert not re.search(r"(?<![\d.])900\d{4}\b|\bnan\b|\[withheld\]", words)
