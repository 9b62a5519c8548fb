import re
import shutil

import pandas as pd
import pytest

TABLE = "ukb_participant.csv"


def edit(change):
    def apply(data):
        change(pd.read_csv(data / TABLE, dtype=str)).to_csv(data / TABLE, index=False)

    return apply


def few_imaged_cases(data):
    truth = pd.read_parquet(data / "truth/people.parquet").query("is_case and is_scanned")
    for participant_id in truth["participant_id"][12:]:
        for path in data.glob(f"Bulk/Retinal*/Slices*/90/{participant_id}_*"):
            path.unlink()


def damaged_scans(data):
    for path in sorted(data.rglob("*.zip"))[::10]:
        path.write_bytes(path.read_bytes()[:500])


BREAKAGES = {
    "a missing file": (
        lambda data: next(data.rglob("*_c2_*.bim")).unlink(),
        r"_c2_b0_v2\.bim: a missing file\. Restore it",
    ),
    "duplicate ids": (
        edit(lambda table: pd.concat([table, table.head(3)])),
        r"column eid: duplicate ids in 6 rows\. Keep one row per person",
    ),
    "an impossible age": (
        edit(
            lambda table: table.assign(p21003_i0=table["p21003_i0"].mask(table.index == 7, "250"))
        ),
        r"column p21003_i0: an impossible age .* in 1 row\. Correct it",
    ),
    "too few cases": (
        edit(lambda table: table.head(40)),
        r"too few cases for the folds: \d+, .* add participants",
    ),
    "too few imaged cases": (
        few_imaged_cases,
        r"imaged people include too few cases .* Add participants",
    ),
    "a broken link": (
        lambda data: (next(data.rglob("*.zip")).parent / "9000002_21017_0_1.zip").symlink_to(
            "gone"
        ),
        r"a broken link in 1 row\. Restore",
    ),
    "many damaged scans": (damaged_scans, r"scans could not be used \(\d+ unreadable\)\. Restore"),
}


@pytest.mark.parametrize("breakage", BREAKAGES)
def test_a_broken_release_stops_before_training(project, small_release, tmp_path, breakage):
    damage, message = BREAKAGES[breakage]
    data = shutil.copytree(small_release, tmp_path / "data")
    project.init(data, "--quick")
    damage(data)

    output = project.run(status=2).stdout

    assert re.search(message, output), output
    assert not re.search(r"\b900\d{4}|Traceback|\] (genetics|imaging|fusion)\.", output)
    assert project.query("TABLE reporting.releases").empty
    assert not [*project.workspace.glob("reports/*/*.html"), *project.workspace.glob("ledgers")]
    if breakage in ("duplicate ids", "an impossible age", "many damaged scans"):
        (details,) = project.workspace.glob("restricted/*")
        assert str(details) in output
        assert re.search(r"900\d{4}", details.read_text())
