import re
import shutil

import numpy as np
import pandas as pd
from PIL import Image

from tests.projects import write_clinic


def page(output):
    with open(re.search("Data Docs: (.*)", output)[1], encoding="utf-8") as file:  # noqa: PTH123
        return file.read()


def test_all_problems_are_reported_stored_and_shown_without_values(
    project, small_release, tmp_path
):
    data = shutil.copytree(small_release, tmp_path / "data")
    project.init(data, "--quick")
    table = pd.read_csv(data / "ukb_participant.csv", dtype=str).drop(columns="p21001_i0")
    table.loc[5, ["p21003_i0", "p20002_i0_a0"]] = "31415", "private matter"
    pd.concat([table, table.tail(1)]).to_csv(data / "ukb_participant.csv", index=False)
    next(data.rglob("*.bed")).unlink()

    output = project.run(status=2).stdout

    stored = project.query("SELECT * FROM reporting.validation_results")
    failed = stored[~stored["passed"]]
    assert (len(failed), stored["passed"].any()) == (5, True)
    for text in (output, page(output), " ".join(failed["message"])):
        for fault in (
            "a missing file",
            "no field 21001",
            "unknown label",
            "impossible age",
            "duplicate ids",
        ):
            assert fault in text
        assert not re.search(r"31415|private matter|\b900\d{4}\b", text)
    assert "values must be unique" in page(output)
    assert "://" not in page(output)


def test_drift_stops_a_release_until_the_study_allows_it(project, tmp_path):
    write_clinic(tmp_path / "first")
    project.init(tmp_path / "first", "--quick")
    project.run()
    table = write_clinic(tmp_path / "second")
    table.assign(pressure=table["pressure"] * 0.133, note="x").to_csv(
        tmp_path / "second/participants.csv", index=False
    )
    project.init(tmp_path / "second", "--quick")

    refusal = project.run(status=2).stdout

    assert re.search(
        r"pressure: mean went from 1\d\.\d+ to 2\.\d+, past `drift.mean_shift`", refusal
    )
    assert project.query("TABLE reporting.releases")["release_id"].str.startswith("first").all()
    assert len(project.query("SELECT * FROM reporting.validation_results WHERE NOT passed")) == 2
    with project.editing("study.yaml") as study:
        study["drift"]["stop"] = False
    project.run()
    assert "Since the previous release, pressure: mean" in project.report()
    assert "New since the previous release: column note" in project.report()
    assert "\n0 steps ran" in project.run().stdout


def test_unusable_scans_and_a_new_camera_are_reported(project, tmp_path):
    rng = np.random.default_rng(0)
    for name, newer in (("first", 0), ("second", 30)):
        folder = tmp_path / name
        people = write_clinic(folder, 120)
        for number in range(120):
            side = 48 if number >= 120 - newer else 40
            Image.fromarray(rng.integers(256, size=(side, side, 3), dtype=np.uint8)).save(
                folder / f"eye {number}.jpg"
            )
        (folder / "eye 3.jpg").write_bytes(b"")
        files = [f"eye {number}.jpg" for number in range(120)]
        people[["participant_id"]].assign(file=files, modality="fundus").to_csv(
            folder / "images.csv", index=False
        )
        project.init(folder, "--quick")
        with project.editing("study.yaml") as study:
            study["imaging"]["training"]["epochs"] = 1
        output = project.run().stdout
    assert "1 of 120 fundus scans could not be used (1 unreadable)" in output
    assert "89 from JPEG, 40 x 40 px, 8-bit; 30 from JPEG, 48 x 48 px, 8-bit" in output
    assert "New since the previous release: scans from JPEG, 48 x 48 px" in output


def test_macular_degeneration_is_studied_by_editing_yaml_alone(project, tmp_path):
    project.call(
        "simulate", tmp_path / "data", "--participants", 600, "--variants", 0, "--scans", 0
    )
    table = pd.read_csv(tmp_path / "data/ukb_participant.csv", dtype=str)
    table.loc[:39, ["p20002_i0_a0", "p20008_i0_a0"]] = (
        "macular degeneration",
        "Date uncertain or unknown",
    )
    table.loc[30:69, "p41270"] = table["p41270"].str.replace(
        r"^\w+", "H35.3 Degeneration of macula", regex=True
    )
    table.loc[60:79, "p131182"] = "2015-01-01"
    table.filter(regex=r"^(?!p2[78]\d{3}_)").to_csv(
        tmp_path / "data/ukb_participant.csv", index=False
    )
    for name in ("w00000_20260101.csv", "ukb_phenome.csv"):
        (tmp_path / "data" / name).unlink()
    assert "lacks these IDPs" in project.init(tmp_path / "data", "--quick").stdout
    with project.editing("study.yaml") as study:
        study["outcome"] = {
            "name": "macular degeneration",
            "criteria": [
                {"route": "hospital", "field": 41270, "prefixes": ["H35.3"]},
                {"route": "self-report", "field": 20002, "codes": [1528]},
                {"route": "first occurrence", "field": 131182},
                {"route": "death", "field": 40001, "prefixes": ["H353"]},
            ],
        }

    assert "the route 'death' is incomplete or absent" in project.run().stdout

    cases = project.query("SELECT participant_id FROM restricted.cohort WHERE is_case")
    expected = (
        (table.index < 40)
        | table["p41270"].str.contains("H35", na=False)
        | table["p131182"].notna()
    )
    assert set(cases["participant_id"]) == set(table["eid"][expected])
    assert "Risk of macular degeneration" in project.report()


def test_a_diagnosis_between_two_visits_is_prevalent_for_measures_from_the_second(
    project, tmp_path
):
    project.call(
        "simulate", tmp_path / "data", "--participants", 300, "--variants", 0, "--scans", 0
    )
    table = pd.read_csv(tmp_path / "data/ukb_participant.csv", usecols=["eid", "p31"])
    table["p131186"] = np.where(table.index % 3, None, "2011-01-01")
    table["p28500_i1"] = np.where(table.index < 150, 30.0 + table.index % 7, None)
    table.assign(p53_i0="2009-01-01", p53_i1="2013-01-01").to_csv(
        tmp_path / "data/ukb_participant.csv", index=False
    )
    project.init(tmp_path / "data", "--quick", "--outcome", "H40")
    project.run()
    timings = project.table("cohort.assign_split", "cohort").dropna(subset="timing")
    assert set(timings["population"] + " " + timings["timing"]) == {
        "imaged prevalent",
        "not_imaged incident",
    }
