"""The score-only refresh, with the version that the small release trained."""

import json
import re
import shutil
from graphlib import TopologicalSorter

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from oculomics.studies.loading import load_study
from oculomics.warehouse.server import private_server
from tests.versions import (
    add_copies,
    configure,
    other_allele_counted,
    rewrite_genotypes,
    scores_of,
    scoring_twin,
    versions_of,
    warnings_of,
)


@pytest.fixture
def data(small_release, tmp_path):
    return shutil.copytree(small_release, tmp_path / "data")


@pytest.fixture
def later(finished, data, tmp_path):
    return scoring_twin(finished, tmp_path / "later", data)


def test_both_plans_fit_in_one_graph(finished):
    retrain, score = (
        load_study(finished.folder / "study.yaml", mode)[1].nodes for mode in (None, "score")
    )
    assert {*score} - {*retrain} == {"models.open_version"}
    assert not [name for name in score if re.match("genetics|imaging|fusion|.*components", name)]
    assert [*score][-1] == [*retrain][-1] == "results.publish_results"
    union = TopologicalSorter()
    for name, node in [*retrain.items(), *score.items()]:
        assert node.step is retrain.get(name, node).step
        union.add(name, *node.upstream)
    assert len([*union.static_order()]) == len(retrain) + 1


def test_a_version_names_nobody_and_points_nowhere(finished):
    (folder,) = finished.workspace.glob("models/risk/versions/*")
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".parquet", ".npy", ".safetensors", ".html"}
    assert not any(path.is_symlink() for path in folder.rglob("*"))
    for path in files:
        text = path.read_text() if path.suffix in (".json", ".html") else ""
        if path.suffix == ".parquet":
            table = pd.read_parquet(path)
            assert "participant_id" not in table
            text = table.select_dtypes(exclude="number").to_csv()
        if path.suffix == ".npy":
            assert np.load(path, allow_pickle=False).dtype.kind == "f"
        assert not re.search(r"(?<![.\d])900\d{4}\b", text)
        assert str(finished.folder) not in text
    listed = json.loads((folder / "manifest.json").read_text())["files"]
    assert {folder / name for name in (*listed, "manifest.json", "card.html")} == {*files}
    auc = finished.aucs()["value"]["imaged", "xgboost", "prs+ids+idps+covariates"]
    assert f"has a test AUC of {auc:.3f}" in (folder / "card.html").read_text()
    cuts = pd.read_parquet(folder / "thresholds.parquet").query("learner == 'logistic'")
    by_target = cuts.groupby("target_specificity")["test_specificity"].mean()
    assert by_target.tolist() == pytest.approx([0.8, 0.9, 0.95], abs=0.04)


def test_scoring_the_training_release_gives_the_training_runs_results(finished, later):
    later.run()
    pd.testing.assert_series_equal(scores_of(later), scores_of(finished), atol=1e-5, rtol=0)
    for view in "model_metrics", "predictor_metrics", "shap_shares", "model_versions":
        ours, theirs = (p.query(f"TABLE reporting.{view}") for p in (later, finished))
        pd.testing.assert_frame_equal(ours, theirs, atol=1e-4)
    assert all(words in later.report() for words in ("GWAS of the disease", "Learning curves"))
    assert "\n0 steps ran" in later.run().stdout


def test_newcomers_pass_through_every_fold_and_no_in_sample_score_is_counted(finished, later, data):
    cohort = finished.query("TABLE restricted.cohort")
    chosen = cohort.groupby(["split", "population"]).head(5).set_index("participant_id")
    new = add_copies(data, chosen.index)
    later.run()

    before, after = scores_of(finished), scores_of(later)
    # A changed frequency can move a variant across the limit of QC, but these are far from it.
    assert "variants of the frozen PRS" not in warnings_of(later)
    pd.testing.assert_series_equal(after[before.index], before, atol=1e-5, rtol=0)
    for old, split in chosen["split"].items():
        gap = (after[new[old]] - before[old]).abs().max(skipna=False)
        assert gap < 1e-5 if split == "test" else gap > 1e-3
    # The doubles of development people were scored by models that trained on their originals.
    pd.testing.assert_frame_equal(
        later.aucs("development"), finished.aucs("development"), atol=1e-4
    )
    cohort = later.query("TABLE restricted.cohort")
    dealt = cohort[cohort["participant_id"].isin(new.values())]["split"].value_counts()
    assert f"the other {dealt['development']} count in none" in warnings_of(later)
    tested = cohort.query("split == 'test'")
    tested = tested[tested["population"] == "imaged"].set_index("participant_id")["is_case"]
    row = later.aucs().loc["imaged", "xgboost", "prs+ids"]
    assert row["n"] == len(tested) == finished.aucs()["n"]["imaged", "xgboost", "prs+ids"] + 5
    risk = after[:, "prs+ids", "xgboost"][tested.index]
    assert row["value"] == pytest.approx(roc_auc_score(tested, risk), abs=1e-3)
    assert versions_of(later) == versions_of(finished)


def test_swapped_alleles_and_lost_variants_still_score_and_another_build_is_refused(
    finished, later, data
):
    def changed(codes, bim, fam):
        codes[::2], bim.loc[::2, [4, 5]] = other_allele_counted(codes[::2]), bim.values[::2, [5, 4]]
        kept = np.arange(len(bim)) % 50 != 7
        return codes[kept], bim[kept].replace({1: {"^rs": "new"}}, regex=True), fam

    rewrite_genotypes(data, changed)
    later.run()
    before, after = (scores_of(p)[:, "prs", "logistic"] for p in (finished, later))
    assert 0.95 < before.corr(after) < 0.99999
    assert abs((after - before).mean()) < 0.005
    assert re.search(r"with alleles swapped.* 1\d unmatched", warnings_of(later))

    def moved(codes, bim, fam):
        bim[3] = bim[3].astype(int) + 1
        return codes, bim, fam

    rewrite_genotypes(data, moved)
    assert re.search("cannot score this release: Only 0 of", later.run(status=2).stdout)


def test_a_version_that_is_moved_to_s3_gives_the_same_scores(finished, later, bucket, tmp_path):
    (bucket / "workspace").put(later.workspace)
    with private_server(tmp_path / "postgres") as url:
        settings = {"OCULOMICS_WORKSPACE": str(bucket / "workspace"), "OCULOMICS_DATABASE_URL": url}
        later.run(env=settings)
        total = "SELECT count(*), round(sum(score)::numeric, 2) FROM restricted.risk_scores"
        assert (
            later.call("query", total, env=settings).stdout == finished.call("query", total).stdout
        )


def test_a_changed_recipe_is_refused_before_any_work(later):
    with later.editing("study.yaml") as study:
        study["imaging"]["recipe"]["size_px"] = 48
    said = later.run(status=2).stdout
    assert "`imaging.recipe` changed after training" in said
    assert "validate_release" not in said


def test_a_rejected_version_leaves_nothing_of_itself_in_the_results(finished, later):
    with configure(later, refresh="retrain").editing("study.yaml") as study:
        study["fusion"] |= {"rounds": 1, "learning_rate": 0.001}
        study["imaging"]["training"]["epochs"] = 1
        study["genetics"]["ldpred"]["p"] = [1.0]
    later.run()
    assert versions_of(later)["published"] == versions_of(finished)["published"]
    pd.testing.assert_series_equal(scores_of(later), scores_of(finished), atol=1e-5, rtol=0)
    ours, theirs = (p.query("TABLE reporting.predictor_metrics") for p in (later, finished))
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-4)
    assert not [*later.workspace.glob("restricted/risk/*/maps.html")]
