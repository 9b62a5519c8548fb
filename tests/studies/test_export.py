"""Release differences and the export, through the command line."""

import csv
import io
import re
import shutil

import pandas as pd
import pytest

from oculomics.warehouse import headlines
from oculomics.warehouse.database import connect
from oculomics.warehouse.query import write_rows
from tests.projects import Project, write_clinic
from tests.versions import configure, scores_of

pytestmark = pytest.mark.xdist_group("export")

COLUMN = "=1+1<script>'); drop table reporting.releases; --"
LEVELS = ["=cmd()", '@x","=y', "-2+3"]


def release(project, folder, table):
    folder.mkdir()
    table.to_csv(folder / "participants.csv", index=False)
    if not (project.folder / "study.yaml").exists():
        project.init(folder, "--quick")
    with project.editing("release.yaml") as described:
        described |= {"release_id": folder.name, "folder": str(folder)}


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    """The second release loses 3 people, adds 37, and finds 2 new cases."""
    root = tmp_path_factory.mktemp("export")
    project, table = Project(root / "project"), write_clinic(root / "all", people=537)
    table[COLUMN] = LEVELS * 179
    table.loc[5, "participant_id"] = "NA0005"
    release(project, root / "first", first := table.head(500))
    with project.editing("study.yaml") as study:
        study["fusion"] |= {"max_depth": [2], "rounds": 10}
        study["drift"] |= {"stop": False, "growth": 0.01}
    project.output = project.run().stdout
    project.first_report, project.first_scores = project.report(), scores_of(project)
    project.first_metrics = project.aucs()["value"]
    second = table.iloc[3:].copy()
    second.loc[second.index[second["is_case"] == 0][:2], "is_case"] = 1
    release(project, root / "second", second)
    project.output += configure(project, gate=None).run().stdout
    project.tables = first, second
    return project


def changes_of(project):
    return project.query("TABLE reporting.cohort_changes").set_index("change")


def read_export(project, folder, *options):
    output = project.call("export", folder, *options).stdout
    return output, {path.name: path.read_text() for path in folder.glob("*/*")}


def words_of(texts):
    return re.sub('"data:.*?"', "", " ".join(texts))


def test_the_differences_are_what_was_planted(clinic):
    first, second = clinic.tables
    changes = changes_of(clinic)
    assert changes["n"].tolist() == [500, 3, 37, 2, 0, 0, 0, 534]
    assert changes["n_cases"].dropna().tolist() == [
        part["is_case"].sum() for part in (first, first.head(3), second.tail(37), second)
    ]
    assert set(changes["previous_release"]) == {"first"}
    both = pd.concat([clinic.first_scores, scores_of(clinic)], axis=1, keys=["a", "b"]).dropna()
    old, new = (both[name][:, "covariates", "xgboost"] for name in "ab")
    shift = clinic.query("TABLE reporting.score_shifts").set_index("features").loc["covariates"]
    assert shift["n":].tolist() == pytest.approx(
        [497, old.mean(), new.mean(), (new - old).abs().mean(), old.corr(new)]
    )
    shifts = clinic.query("TABLE reporting.metric_shifts").query(
        "split == 'test' & metric == 'auc'"
    )
    change = shifts.set_index(["population", "learner", "features"])["change"].to_dict()
    assert change == pytest.approx((clinic.aucs()["value"] - clinic.first_metrics).to_dict())
    assert "Since the previous release" not in clinic.first_report
    assert (
        "Since the release first, about 40 people joined the cohort, fewer than 5 left it, and "
        "fewer than 5 became cases."
    ) in clinic.report()
    assert "\n0 steps ran" in clinic.run().stdout


def test_the_export_holds_screened_aggregates_and_names_nobody(clinic, tmp_path):
    output, files = read_export(clinic, tmp_path / "out")
    assert "release_profile, which has no disclosure rule" in output
    assert {"report.html", "model_card.html", "model_metrics.csv", "roc.csv"} <= files.keys()
    assert not {"cohort.csv", "risk_scores.csv", "release_profile.csv"} & files.keys()
    tables = {n: pd.read_csv(io.StringIO(t)) for n, t in files.items() if n.endswith(".csv")}
    counts = pd.concat(t.filter(regex="(^|_)n(_cases)?$").stack() for t in tables.values()).dropna()
    assert len(counts) > 100
    assert ((counts % 10 == 0) & (counts > 0)).all()
    assert tables["cohort_changes.csv"]["n"].fillna(0).tolist() == [500, 0, 40, 0, 0, 0, 0, 530]
    with connect(clinic.workspace / "postgres") as connection:
        told = [f(connection, "risk", "second") for f in (headlines.figures, headlines.drift)]
    assert told[1] == ["participants: count rose, past `drift.growth`."]
    assert re.match(r"Test AUC .* in about 1\d0 people", told[0][0])
    everything = words_of([*files.values(), *told[0], clinic.first_report])
    assert "participants: count rose" in files["warnings.csv"]
    assert not re.search(r"(?<![\w.])(534|497)\b", everything)
    assert not re.search(r"P\d{5}|NA0005", everything + output + clinic.output)


def test_hostile_labels_stay_text_in_sql_csv_and_html(clinic, tmp_path):
    _, files = read_export(clinic, tmp_path / "out")
    rows = list(csv.DictReader(io.StringIO(files["cohort_characteristics.csv"])))
    assert {f"'{level}" for level in LEVELS} <= {row["level"] for row in rows}
    assert any("drop_table" in row["variable"] and row["variable"][0] == "'" for row in rows)
    for name in "report.html", "model_card.html":
        assert "script" in files[name]
        assert "<script" not in files[name]
    attack = "x' OR true; DROP TABLE reporting.releases; --"
    for option in "--release", "--study":
        refusal = clinic.call("export", tmp_path / "none", option, attack, status=2).stdout
        assert "has been published" in refusal
    assert not (tmp_path / "none").exists()
    other = Project(tmp_path / "other")
    for name in "study.yaml", "release.yaml":
        shutil.copy(clinic.folder / name, other.folder)
    with other.editing("release.yaml") as described:
        described["release_id"] = attack
    assert "release_id" in other.run(status=2).stdout
    assert len(clinic.query("TABLE reporting.releases")) == 2


def test_a_line_break_in_a_label_starts_no_formula():
    write_rows(["=a"], [["a\r=1+1"], ["-\n1+1"], [-1e-9]], out := io.StringIO())
    read = list(csv.reader(io.StringIO(out.getvalue(), newline="")))
    assert read == [["'=a"], ["a\r=1+1"], ["'-\n1+1"], ["-1e-09"]]


def test_an_earlier_release_is_exported_without_a_report_that_was_never_screened(clinic, tmp_path):
    (clinic.workspace / "reports/risk/first.html").unlink()
    (old := clinic.workspace / "reports/risk/first.html").write_text("<p>3 people</p>")
    output, files = read_export(clinic, tmp_path / "out", "--release", "first")
    old.unlink()
    assert "report.html, which predates the disclosure rules" in output
    assert not {"report.html", "cohort_changes.csv"} & files.keys()
    assert "first,risk,1,in the release,500," in files["cohort_flow.csv"]


def test_an_export_overwrites_nothing(clinic, project, tmp_path):
    (tmp_path / "mine.txt").write_text("mine")
    for taken in tmp_path, tmp_path / "mine.txt":
        assert "not an empty folder" in clinic.call("export", taken, status=2).stdout
    assert (tmp_path / "mine.txt").read_text() == "mine"
    assert "holds no results" in project.call("export", "out", status=2).stdout
    assert not any(project.folder.iterdir())


def test_a_score_only_refresh_counts_someone_who_was_purged_as_lost(project, tmp_path):
    release(project, tmp_path / "first", table := write_clinic(tmp_path / "all"))
    project.run()
    (project.folder / "list").write_text(table["participant_id"][0])
    project.call("withdraw", "list")
    release(project, tmp_path / "second", table)
    configure(project, refresh="score").run()
    changes = changes_of(project)
    assert changes["n"].tolist() == [300, 1, 0, 0, 0, 0, 0, 299]
    assert changes["n_cases"]["lost"] == table["is_case"][0]
    shifts = project.query("TABLE reporting.score_shifts")
    assert shifts["n"].tolist() == [299, 299]
    assert shifts["mean_absolute_change"].max() < 1e-6
    assert "\n0 steps ran" in project.run().stdout
