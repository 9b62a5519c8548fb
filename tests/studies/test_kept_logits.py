"""A scan is scored once by each network that needs it."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

from oculomics.cohort.folds import TEST
from oculomics.imaging.cache import file_name
from oculomics.imaging.scorer import Scorer
from oculomics.runtime.step import Run
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Local
from oculomics.studies.intake.owners import note_owners
from oculomics.studies.intake.withdrawn import add_list
from oculomics.studies.loading import load_study
from oculomics.studies.risk.networks import Networks
from oculomics.studies.risk.versions.shelf import Shelf
from tests.runtime.test_housekeeping import pass_days
from tests.versions import add_copies, scores_of, scoring_twin


@pytest.fixture
def later(finished, small_release, tmp_path):
    data = shutil.copytree(small_release, tmp_path / "data")
    twin = scoring_twin(finished, tmp_path / "later", data)
    shutil.copytree(finished.workspace / "scans", twin.workspace / "scans")
    return twin


@pytest.fixture
def source(later):
    """The cache, as the step that applies the networks is given it."""
    node = load_study(later.folder / "study.yaml")[1].nodes["models.apply_networks_ids"]
    files = later.folder / "study.yaml", Local(later.folder / "release.yaml")
    return node.sources_during(Run("run", Workspace(later.workspace), *files))["cache"]


@pytest.fixture
def networks(source):
    shelf = Shelf(source.run.workspace, "risk")
    return Networks.frozen(shelf.open(shelf.current()), "ids", source.open())


@pytest.fixture
def scans(finished):
    return finished.table("scans.decode_scans", "scans")


def test_only_what_is_not_kept_is_scored_and_it_equals_a_fresh_score(
    finished, networks, scans, tmp_path, monkeypatch
):
    people, seen, predict = finished.table("cohort.assign_split", "cohort"), [], Scorer.predict

    def counted(scorer, cached, groups, *rest):
        seen.extend(cached.digests[np.any(groups, axis=0)])
        return predict(scorer, cached, groups, *rest)

    monkeypatch.setattr(Scorer, "predict", counted)
    own = scans.merge(people).query("fold != @TEST").drop_duplicates("participant_id")
    damaged, lost, turned, moved = (own.iloc[n] for n in range(4))
    kept = networks.logit_cache().storage
    content = (kept / file_name(damaged["digest"])).read()
    (kept / file_name(damaged["digest"])).write(content[:-1] + bytes([content[-1] ^ 1]))
    (kept / file_name(lost["digest"])).remove()
    other_eye = "left" if turned["eye"] == "right" else "right"
    scans.loc[scans["digest"] == turned["digest"], "eye"] = other_eye
    people.loc[people["participant_id"] == moved["participant_id"], "fold"] = TEST

    reused = networks.predict(people, scans, 64, tmp_path, reuse=True, keep=True)

    theirs = scans["digest"][scans["participant_id"] == moved["participant_id"]].tolist()
    assert sorted(seen) == sorted(
        [damaged["digest"], lost["digest"], turned["digest"], *theirs * 4]
    )
    seen.clear()
    assert networks.predict(people, scans, 64, tmp_path, reuse=True).equals(reused)
    assert seen == []
    pd.testing.assert_frame_equal(reused, networks.predict(people, scans, 64, tmp_path), atol=1e-5)


def test_other_weights_have_logits_of_their_own(networks):
    before = networks.logit_cache().storage
    assert before.names()
    shutil.copy(networks.folders[0] / "model.safetensors", networks.folders[1])
    assert not networks.logit_cache().storage.names()


def test_a_step_in_flight_removes_the_logits_of_someone_who_withdrew(
    source, networks, scans, tmp_path
):
    kept, workspace = networks.logit_cache().storage, source.run.workspace
    before, (who, *_) = {*kept.names()}, scans["participant_id"]
    note_owners(workspace, scans)
    (tmp_path / "list.csv").write_text(who)
    add_list(workspace, Local(tmp_path / "list.csv"))
    assert source.updated_by_step
    source.forget_withdrawn()
    theirs = {*map(file_name, scans["digest"][scans["participant_id"] == who])}
    assert before - {*kept.names()} == theirs


def test_tidying_keeps_just_the_scans_and_logits_of_kept_releases(finished, later, scans, tmp_path):
    table = pd.read_csv(path := tmp_path / "data/ukb_participant.csv", dtype=str)
    lost = scans[scans["participant_id"].isin(scans["participant_id"][:6])]
    table[~table["eid"].isin(lost["participant_id"])].to_csv(path, index=False)
    later.run()
    workspace = Workspace(later.workspace)
    before = {*workspace.scans.names()}
    (workspace.scans / "logits-of-other-weights" / file_name(scans["digest"].iloc[-1])).write(b"")
    pass_days(workspace, 40)
    (workspace.scans / (recent := "another-recipe/00/00.scan")).write(b"")

    later.call("tidy")

    theirs = {name for name in before if name.endswith((*map(file_name, lost["digest"]),))}
    assert len(theirs) == 2 * len(lost)
    assert {*workspace.scans.names()} == before - theirs | {recent}
    for claim in later.workspace.glob("store/*/*/claim.json"):
        claim.unlink()
    later.call("tidy")
    assert {*workspace.scans.names()} == before - theirs | {recent}


def test_a_refresh_with_no_new_scan_imports_no_pytorch(finished, later, tmp_path):
    tested = finished.query("TABLE restricted.cohort").query("split == 'test'")
    add_copies(tmp_path / "data", tested["participant_id"][:10])
    said = later.run(env={"PYTHONPROFILEIMPORTTIME": "1"}).stdout
    imported = re.findall(r"^import time:.*\| +(\S+)$", said, re.MULTILINE)
    assert {"xgboost", "torch"} & {*imported} == {"xgboost"}
    assert "Scored 0 of" in said
    before = scores_of(finished)
    pd.testing.assert_series_equal(scores_of(later)[before.index], before, atol=1e-5, rtol=0)
