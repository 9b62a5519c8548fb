"""Freezing, the gate and refusals, in a cohort of covariates alone."""

import json
import shutil

import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from tests.projects import Project, write_clinic
from tests.versions import configure, scores_of, scoring_twin, versions_of, warnings_of

pytestmark = pytest.mark.xdist_group("versions")


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("versions")
    write_clinic(folder / "2026", people=600).head(500).to_csv(
        folder / "2026/participants.csv", index=False
    )
    write_clinic(folder / "2027", people=600)
    project = Project(folder / "project")
    project.init(folder / "2026", "--quick")
    project.run()
    return project


@pytest.fixture
def later(trained, tmp_path):
    twin = scoring_twin(trained, tmp_path / "later", trained.folder.parent / "2027")
    with twin.editing("release.yaml") as release:
        release["release_id"] = "2027"
    return twin


def current(project):
    return json.loads((project.workspace / "models/risk/current.json").read_text())["version"]


def folder_of(project):
    return project.workspace / "models/risk/versions" / current(project)


def test_a_version_that_passes_the_gate_becomes_current_and_the_old_one_can_be_pinned(
    trained, later
):
    old = current(later)
    configure(later, refresh="retrain").run()
    assert versions_of(later) == {"published": current(later), "replaced": old}
    assert current(later).startswith("2027-")
    assert f"passed the gate against {old}" in later.report()
    assert "version" not in warnings_of(later)
    gate = later.query("TABLE reporting.model_gate").set_index("metric")
    retrained = scores_of(later)
    assert "\n0 steps ran" in later.run().stdout

    configure(later, refresh="score", version=old).run()
    assert versions_of(later) == {"published": old} != {"published": current(later)}
    pinned, first = scores_of(later), scores_of(trained)
    pd.testing.assert_series_equal(pinned[first.index], first, atol=1e-6, rtol=0)
    tested = later.query("TABLE restricted.cohort").query("split == 'test'")
    for column, scores in ("candidate", retrained), ("previous", pinned):
        risk = scores[:, "covariates", "xgboost"][tested["participant_id"]]
        assert gate[column]["auc"] == pytest.approx(
            roc_auc_score(tested["is_case"], risk), abs=1e-3
        )
    assert gate["n"].tolist() == [len(tested)] * 2


def test_a_version_that_fails_the_gate_is_kept_but_the_current_ones_scores_are_published(later):
    old = current(later)
    configure(later, fusion={"rounds": 1, "learning_rate": 0.001, "max_depth": [1]}).run()
    assert "trained with other settings of `fusion`," in warnings_of(later)
    expected = scores_of(later)
    said = configure(later, refresh="retrain").run().stdout
    versions = versions_of(later)
    assert versions["published"] == current(later) == old
    assert f"{versions['rejected']} failed the gate" in warnings_of(later)
    assert "failed the gate" in " ".join(said.split())
    assert "count in none" in warnings_of(later)
    pd.testing.assert_series_equal(scores_of(later), expected)

    configure(later, gate={"max_auc_drop": 1, "max_brier_rise": 10}).run()
    assert versions_of(later) == {"published": versions["rejected"], "replaced": old}
    assert current(later) == versions["rejected"]
    assert scores_of(later)[:, "covariates", "xgboost"].std() < 0.01


def test_returning_to_earlier_settings_faces_the_version_that_is_current_now(later):
    configure(later, refresh="retrain", gate={"max_auc_drop": 1, "max_brier_rise": 10})
    names = [current(later)]
    for seed in 2, 3, 2, 3:
        configure(later, seed=seed).run()
        assert versions_of(later) == {"published": current(later), "replaced": names[-1]}
        names.append(current(later))
    assert names[1:3] == names[3:]


def test_a_version_for_other_predictors_is_not_compared_and_the_warnings_say_so(later):
    configure(later, covariates={"age": "number"})
    assert "`covariates` changed after training" in later.run(status=2).stdout
    configure(later, refresh="retrain").run()
    assert current(later).startswith("2027-")
    assert "current without passing the gate" in warnings_of(later)


def move_someone(project):
    (batch,) = project.workspace.glob("ledgers/*/*.parquet")
    rows = pd.read_parquet(batch)
    rows.loc[0, "fold"] = (rows.loc[0, "fold"] + 2) % 10
    rows.to_parquet(batch)


def edit_manifest(project, **fields):
    path = folder_of(project) / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


def call_it_simulated(project):
    with project.editing("release.yaml") as release:
        release["simulated"] = True


REFUSALS = {
    "no model version yet": lambda p: shutil.rmtree(p.workspace / "models"),
    "no model version 2025-abc. It has 2026-": lambda p: configure(p, version="2025-abc"),
    "It has none": lambda p: (folder_of(p) / "manifest.json").unlink(),
    "`outcome.column` changed": lambda p: configure(p, outcome={"name": "x", "column": "other"}),
    "was lost or changed": lambda p: shutil.rmtree(p.workspace / "ledgers"),
    "who trained each fold is unknown": move_someone,
    "trained on real data": call_it_simulated,
    "has format 2, and this oculomics reads format 1": lambda p: edit_manifest(p, format=2),
    "damaged: its manifest": lambda p: edit_manifest(p, ledger=[]),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_scoring_is_refused_before_a_ledger_is_touched(later, cause):
    REFUSALS[cause](later)
    batches = [*later.workspace.glob("ledgers/*/*")]
    assert cause in " ".join(later.run(status=2).stdout.split())
    assert [*later.workspace.glob("ledgers/*/*")] == batches


def test_a_damaged_version_is_refused_and_its_training_run_mends_it(trained, tmp_path):
    project = scoring_twin(trained, tmp_path / "again", trained.folder.parent / "2026")
    path = folder_of(project) / "fusion/not_imaged_logistic.json"
    whole = path.read_bytes()
    path.write_bytes(whole.replace(b'"intercept": -', b'"intercept":  '))
    said = " ".join(project.run(status=2).stdout.split())
    assert "damaged: fusion/not_imaged_logistic.json" in said
    configure(project, refresh="retrain").run()
    assert path.read_bytes() == whole
    assert versions_of(project) == {"published": current(trained)}


def test_a_simulated_release_never_replaces_real_models(later):
    old = current(later)
    call_it_simulated(configure(later, refresh="retrain", gate=None))
    assert "has real models" in " ".join(later.run(status=2).stdout.split())
    assert current(later) == old
