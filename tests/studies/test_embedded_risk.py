"""Embeddings as a predictor of the `risk` study."""

import json
import shutil
from graphlib import TopologicalSorter

import numpy as np
import pandas as pd
import pytest
import yaml
from pydantic import ValidationError

from oculomics.cli.predicting import predict
from oculomics.cli.running import run_study
from oculomics.errors import BadInputError
from oculomics.imaging.fundus.options import PhotographRecipe
from oculomics.runtime.workspace import Workspace
from oculomics.simulation.options import Simulation
from oculomics.simulation.pictures import write_pictures
from oculomics.simulation.release import simulate
from oculomics.studies.loading import plan_of
from oculomics.studies.risk.settings import RiskStudy
from oculomics.studies.risk.versions.shelf import Shelf
from tests.projects import Project, holds
from tests.studies.test_leaks import DIAGNOSES, TABLE
from tests.versions import configure, scoring_twin

pytestmark = pytest.mark.xdist_group("embedded")

ID = "participant_id"
COHORT = Simulation(participants=600, variants=0, scans=540, seed=3, slices=1, case_share=0.4)
HEADLINE = "idps+covariates+embeddings"
BARE = {"study": "risk", "name": "risk", "outcome": {"name": "Glaucoma", "column": "is_case"}}


def run(project):
    """In this process, which imports PyTorch once. Each node's receipt, by its id."""
    before = {*project.workspace.glob("runs/*")}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.folder)
        run_study(project.folder / "study.yaml", project.folder / "release.yaml")
    (folder,) = {*project.workspace.glob("runs/*")} - before
    project.receipts = {file.stem: json.loads(file.read_text()) for file in folder.glob("*.json")}
    return project


def table(project, node, output):
    path = project.receipts[node]["outputs"][output]["path"]
    return pd.read_parquet(project.workspace / "store" / path)


def scores(project):
    published = table(project, "results.evaluate_models", "risk_scores")
    return published.set_index(["features", "learner", ID])["score"].sort_index()


def predicted(project, data, out, features=None):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(project.folder)
        unset = dict.fromkeys(("study", "version", "outcome", "cohort"))
        predict(str(data), out, features=features, overwrite=True, **unset)
    return pd.read_parquet(out).set_index(ID)


def decoded(twin, trained):
    """With the other's scan cache, to save time."""
    shutil.copytree(trained.workspace / "scans", twin.workspace / "scans")
    return twin


def version_of(project):
    shelf = Shelf(Workspace(project.workspace), "risk")
    return shelf.open(shelf.current())


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Most people lack photographs, some the left eye's scan too, and some share a photograph."""
    simulate(folder := tmp_path_factory.mktemp("embedded") / "release", COHORT)
    photographs = sorted(folder.rglob("*_21015_*"))
    scans, rights = (sorted(folder.rglob(f"*_{field}_*")) for field in (21017, 21016))
    for file in *photographs[130:], *rights[10:], *scans[:20], *scans[-20:]:
        file.unlink()
    for first, second in zip(photographs[60:70], photographs[70:80], strict=True):
        shutil.copy(first, second)
    return folder


@pytest.fixture(scope="module")
def trained(tmp_path_factory, data):
    """The `embeddings` study, and then a `risk` study with a copy of its two sections."""
    project = Project(tmp_path_factory.mktemp("trained"))
    project.init(data, "--quick")
    risk = yaml.safe_load((file := project.folder / "study.yaml").read_text())
    for name in "study.yaml", "release.yaml":
        (project.folder / name).unlink()
    project.init(data, "--quick", "--study=embeddings")
    with project.editing("study.yaml") as study:
        study["phenome"] = {}
        sections = {name: study[name] for name in ("oct", "fundus")}
        sections["oct"]["training"] |= {"epochs": 8, "cooldown_epochs": 4}
        sections["fundus"]["training"] |= {"epochs": 2, "cooldown_epochs": 1}
        sections["fundus"]["autoencoder"]["dimensions"] = 2
        sections["fundus"]["recipe"]["size_px"] = 32
    run(project)
    risk |= {"embeddings": sections, "imaging": None, "idps": risk["idps"][:1]}
    risk |= {"covariates": {"age": "number"}, "idp_quality_above": None}
    risk["fusion"] |= {"max_depth": [2], "rounds": 30}
    file.write_text(yaml.safe_dump(risk))
    return run(project)


def test_the_embeddings_studys_images_and_autoencoders_are_reused(trained):
    steps = "scans.prepare_images", "autoencoders.train_autoencoder", "autoencoders.embed_scans"
    shared = [f"{step}_{name}" for step in steps for name in ("oct", "fundus")]
    assert [node for node in shared if not trained.receipts[node]["cached"]] == []
    assert not trained.receipts["autoencoders.join_embeddings"]["cached"]


def test_embeddings_predict_the_disease_alone_and_join_the_headline_model(trained):
    metrics = table(trained, "results.evaluate_models", "model_metrics")
    aucs = metrics.query("metric == 'auc' and split == 'test' and population == 'imaged'")
    assert aucs.set_index(["features", "learner"])["ci_low"]["embeddings", "logistic"] > 0.5
    gains = table(trained, "results.evaluate_models", "model_comparisons")
    assert "idps+covariates" in {*gains.query("features == @HEADLINE")["versus"]}
    shares = table(trained, "results.evaluate_models", "shap_shares").set_index("modality")
    assert shares["share"]["embeddings"] > 0
    card = (version_of(trained).folder / "card.html").read().decode()
    (report,) = trained.workspace.glob("reports/risk/*.html")
    for page in card, report.read_text(encoding="utf-8"):
        assert "XGBoost on IDPs + covariates + retinal embeddings has a test AUC" in page


def test_people_without_an_embedding_are_scored_only_with_other_predictors(trained):
    imaged = {*table(trained, "cohort.assign_split", "cohort").query("population == 'imaged'")[ID]}
    oct_, fundus = ({*table(trained, f"autoencoders.embed_scans_{n}", "embeddings")[ID]}
                    for n in ("oct", "fundus"))  # fmt: skip
    assert imaged - oct_ - fundus
    assert imaged & (fundus - oct_)
    published = scores(trained).dropna()
    assert {*published[HEADLINE, "xgboost"].index} == imaged
    assert {*published["embeddings", "xgboost"].index} == imaged & (oct_ | fundus)
    warnings = " ".join(table(trained, "results.evaluate_models", "warnings")["message"])
    assert f"{len(imaged - fundus)} imaged people have no usable fundus image" in warnings


def test_people_who_share_an_embedded_image_share_a_fold(trained, data, tmp_path):
    fresh = decoded(trained.twin(tmp_path, data), trained)
    shutil.rmtree(fresh.workspace / "ledgers")
    with fresh.editing("study.yaml") as study:
        study["embeddings"]["oct"], study["embeddings"]["fundus"]["training"]["epochs"] = None, 1
    run(fresh)
    dealt = table(fresh, "cohort.assign_split", "dealt")
    folds = table(fresh, "scans.prepare_images_fundus", "scans").merge(dealt).groupby("pixels")
    assert (folds[ID].nunique() > 1).sum() >= 5
    assert folds["fold"].nunique().max() == 1


def test_test_peoples_images_and_labels_change_no_fitted_model(trained, data, tmp_path):
    data, rng = shutil.copytree(data, tmp_path / "data"), np.random.default_rng(0)
    tested = table(trained, "cohort.assign_split", "cohort").query("split == 'test'")[ID]
    people = pd.read_csv(data / TABLE, dtype=str)
    rows, codes = people["eid"].isin(tested), people.filter(regex=DIAGNOSES).columns
    people.loc[rows, codes] = rng.permutation(people.loc[rows, codes].to_numpy())
    people.to_csv(data / TABLE, index=False)
    truth = pd.read_parquet(data / "truth/people.parquet")
    for person in truth[truth["is_scanned"] & truth[ID].isin(tested)].to_dict("records"):
        write_pictures(data, person | {"lesion": 3, "rnfl": -3, "cup": 3}, COHORT, rng)

    changed = run(decoded(trained.twin(tmp_path / "changed", data), trained))

    before, after = (
        {(node, n): o for node, r in each.receipts.items() for n, o in r["outputs"].items()}
        for each in (trained, changed)
    )
    differing = {key for key in before if before[key]["digest"] != after[key]["digest"]}
    models = {key for key, stored in before.items() if stored["role"] == "model"}
    assert {name for _, name in models} == {"weights", "models"}
    assert models & differing == set()
    assert {"cases", "embeddings", "model_metrics"} <= {name for _, name in differing}


def test_a_refresh_and_the_gate_apply_the_frozen_encoders(trained, data, tmp_path):
    twin = run(decoded(scoring_twin(trained, tmp_path, data), trained))
    assert not [node for node in twin.receipts if "autoencoder" in node]
    pd.testing.assert_series_equal(scores(twin), scores(trained), atol=1e-5, rtol=0)

    with configure(twin, refresh="retrain", seed=2).editing("study.yaml") as study:
        for section in study["embeddings"].values():
            section["training"]["epochs"] = 1
    run(twin)
    auc = "metric == 'auc' and population == 'imaged'"
    gate = table(twin, "results.evaluate_predictors", "model_gate").query(auc).squeeze()
    metrics = table(trained, "results.evaluate_models", "model_metrics").query(auc)
    then = metrics.set_index(["features", "learner", "split"])["value"][HEADLINE, "xgboost", "test"]
    assert gate["previous"] == pytest.approx(then)
    assert gate["candidate"] != pytest.approx(then)


def test_predict_gives_the_training_runs_scores(trained, data, tmp_path):
    ours = predicted(trained, data, tmp_path / "scores.parquet")
    ours = ours[ours["features"] == HEADLINE]
    gaps = (ours["score"] - (theirs := scores(trained)[HEADLINE, "xgboost"])).dropna()
    assert len(gaps) > 0.95 * len(theirs)
    assert gaps.abs().max() < 1e-5
    assert ours["contribution_embeddings"].std() > 0
    lacking = ours[ours["notes"].str.contains("no usable oct image of the left eye")]
    assert len(lacking) > 20
    assert (lacking["blank_inputs"].str.count("oct_embedding") == 1).all()


def test_predict_leaves_embeddings_out_of_data_without_images(trained, data, tmp_path):
    bare = shutil.copytree(data, tmp_path / "data", ignore=shutil.ignore_patterns("Bulk"))
    ours = predicted(trained, bare, tmp_path / "scores.parquet")
    assert (ours["features"] == "idps+covariates").sum() > 300
    assert not ours["features"].str.contains("embeddings").any()


def test_a_version_names_nobody_and_refuses_other_processing_or_a_damaged_encoder(
    trained, data, tmp_path, monkeypatch
):
    twin = scoring_twin(trained, tmp_path / "twin", data)
    folder, out = version_of(twin).folder.path, tmp_path / "scores.parquet"
    files = [path for path in folder.rglob("*") if path.is_file()]
    for who in table(trained, "autoencoders.join_embeddings", "joined")[ID][:3]:
        assert not [path for path in files if holds(path.read_bytes(), who)]
    (folder / "embeddings/oct/model.safetensors").write_bytes(b"")
    with pytest.raises(BadInputError, match=r"damaged: embeddings/oct/model\.safetensors"):
        predicted(twin, data, out)
    monkeypatch.setattr(PhotographRecipe, "processing", ("fundus next",))
    with pytest.raises(BadInputError, match="decoded otherwise"):
        predicted(trained, data, out)
    with pytest.raises(
        BadInputError, match=r"`embeddings\.fundus\.processing` changed after training"
    ):
        run(twin)


def test_a_study_without_embeddings_records_nothing_of_them():
    node = plan_of(RiskStudy(**BARE)).nodes["models.freeze_version"]
    assert "embeddings" not in json.dumps([node.settings[n] for n in ("settings", "definition")])


def test_both_refreshes_fit_in_one_graph_beside_the_other_networks():
    arms = {"oct": {}, "fundus": {}}
    study = RiskStudy(**BARE, imaging={"modality": "oct"}, fundus={}, embeddings=arms)
    retrain, score = (plan_of(study, refresh).nodes for refresh in study.refreshes)
    assert study.request.modalities == ("oct", "fundus")
    assert {"models.apply_encoder_oct", "models.join_embeddings"} <= retrain.keys() & score.keys()
    assert all(retrain[node].step is score[node].step for node in retrain.keys() & score.keys())
    edges = {}
    for node in *retrain.values(), *score.values():
        edges.setdefault(node.id, set()).update(node.upstream)
    assert len([*TopologicalSorter(edges).static_order()]) == len(edges)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"embeddings": {"oct": {}}}, "imaging or idps says who"),
        ({"embeddings": {}, "idps": ["rnfl"]}, "give oct, fundus or both"),
    ],
)
def test_embeddings_need_a_modality_and_imaged_people(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        RiskStudy(**BARE, **settings)
