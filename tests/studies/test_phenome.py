from datetime import date

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from oculomics.cohort.sentences import WITHHELD, screened
from oculomics.documents import read_document, to_yaml
from oculomics.errors import BadInputError
from oculomics.release import drift
from oculomics.release.discover import discover
from oculomics.release.expectations import run_suites
from oculomics.release.manifest import Release
from oculomics.release.options import DriftLimits
from oculomics.release.request import Request
from oculomics.release.tables import definitions
from oculomics.release.ukb import fields
from oculomics.release.ukb.dictionary import NUMBERS, Dictionary
from oculomics.runtime.artifacts import In, Out, Record, Table
from oculomics.runtime.local import walk
from oculomics.runtime.plan import Plan
from oculomics.runtime.step import Run, step
from oculomics.runtime.store import Store
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Local
from oculomics.storage.local import digest_file
from oculomics.studies.embeddings.phenome import Phenome, add_phenotypes
from oculomics.studies.embeddings.propose_phenome import propose_phenome
from oculomics.studies.intake.plan import add_validation
from oculomics.studies.intake.settings import Study
from oculomics.studies.intake.survey import survey
from tests.phenotypes import derive, read

NAN = np.nan
ALZHEIMERS = Phenome(diseases={"brain": {"G30": {"fields": [130836, 131036]}}})
CLINIC = """participant_id,age,sex,Eye Pressure,diabetes,stroke,birth_date,death_date,ward
a,60,f,15.5,yes,2009-01-01,1950-01-01,,east
b,50,m,,no,2012-01-01,1960-01-01,,west
c,70,m,21,,,1940-01-01,2014-01-01,east
d,40,f,18,no,2011-01-01,1970-01-01,,east
"""
IMAGES = """participant_id,file,modality,date
a,1.png,fundus,2010-01-01
b,1.png,fundus,2010-01-01
c,1.png,fundus,2010-01-01
c,2.png,fundus,2012-01-01
"""


def biobank(folder, rows):
    table = pd.DataFrame(rows, dtype=object)
    table.insert(0, "eid", 9_000_000 + table.index)
    table.to_csv(folder / "ukb.csv", index=False)
    return discover(folder, None, digest_file)


def clinic(folder, people=CLINIC, images=IMAGES, **changes):
    for name, text in {"participants.csv": people, "images.csv": images}.items():
        (folder / name).write_text(text)
    for name in ("1.png", "2.png"):
        (folder / name).touch()
    return discover(folder, None, digest_file).model_copy(update=changes)


def at_visit(visit):
    return lambda tables: tables["visits"].query(f"visit == {visit}")


def test_follow_up_ends_at_the_first_of_event_death_loss_and_censoring(tmp_path):
    a, b, died, lost = "p130836", "p131036", "p40000_i0", "p191"
    courses = [  # The records, then prevalent, the day when follow-up ends, and the event.
        ({}, 0, "2022-05-31", 0),
        ({a: "2015-01-01", b: "2012-01-01"}, 0, "2012-01-01", 1),
        ({a: "2022-05-31"}, 0, "2022-05-31", 1),
        ({a: "2022-06-01"}, 0, "2022-05-31", 0),
        ({died: "2016-01-01", "p40000_i1": "2015-01-01"}, 0, "2015-01-01", 0),
        ({a: "2016-01-01", died: "2016-01-01"}, 0, "2016-01-01", 1),
        ({a: "2016-01-01", lost: "2013-01-01", died: "2017-01-01"}, 0, "2013-01-01", 0),
        ({lost: "2010-01-01"}, 0, None, NAN),
        ({a: "2010-01-01"}, 1, None, NAN),
        ({a: "1902-02-02"}, 1, None, NAN),
        ({a: "1903-03-03"}, 1, None, NAN),
        ({a: "2005-01-01", b: "1900-01-01"}, 1, None, NAN),
        ({a: "2015-01-01", b: "Code has no event date"}, NAN, None, NAN),
        *(({a: day}, NAN, None, NAN) for day in ("1901-01-01", "1909-09-09", "2037-07-07")),
        ({"p53_i0": None, a: "2015-01-01"}, NAN, None, NAN),
        ({"p53_i0": None}, 0, None, NAN),
    ]
    rows, prevalent, ends, events = zip(*courses, strict=True)
    release = biobank(tmp_path, [{"p53_i0": "2010-01-01", "p21003_i0": 50} | r for r in rows])

    found = derive(tmp_path / "out", release, ALZHEIMERS)

    days = (pd.to_datetime(list(ends)) - pd.Timestamp("2010-01-01")).days
    np.testing.assert_array_equal(found.prevalent["G30"], prevalent)
    np.testing.assert_array_equal(found.events["G30"], events)
    np.testing.assert_allclose(found.times["G30"], days / 365.25)
    for said in ("2 people's images have no", "1 people have no follow-up", "4 people have a diag"):
        assert said in found.warnings
    assert WITHHELD not in screened(found.warnings)


def test_values_come_from_the_scans_visit_or_else_the_nearest(tmp_path):
    visits = {"p53_i0": "2008-01-01", "p53_i1": "2013-01-01", "p53_i2": "2015-01-01"}
    rows = [
        {"p21021_i0": 1, "p21021_i1": 2, "p21021_i2": 3, "p21003_i1": 54, "p22001": 1},
        {"p21021_i0": 1, "p21021_i2": 3},
        {"p21021_i0": 1, "p21021_i2": 3, "p53_i2": "2019-01-01"},
        {},
    ]
    always = visits | {"p21003_i0": 50, "p31": 0, "p23400_i0": 4.5, "p23400_i1": 9}
    release = biobank(tmp_path, [always | row for row in rows])
    phenome = Phenome(traits={"heart": ["p21021"]}, metabolites=["p23400"])

    first, second = (derive(tmp_path / str(v), release, phenome, at_visit(v)) for v in (0, 1))

    np.testing.assert_array_equal(second.traits["p21021"], [2, 3, 1, NAN])
    np.testing.assert_allclose(second.covariates["age"], [54, 55, 55, 55], atol=0.01)
    assert second.covariates["is_male"].tolist() == [1, 0, 0, 0]
    assert first.metabolites["p23400"].tolist() == [4.5] * 4
    assert second.metabolites["p23400"].isna().tolist() == [True] * 4
    assert first.labels.loc["p23400", "title"] == "Total Cholesterol"


def test_repeated_readings_give_the_best_or_the_mean_and_codes_are_blank(tmp_path):
    sphere = {"p5085_i0_a0": -1, "p5085_i0_a1": -3}
    rows = [
        sphere | {"p5276_i0": 1, "p4080_i0": "120|130", "p22671_i2": 0, "p4282_i0": "Abandoned"},
        sphere | {"p5276_i0": 0, "p4080_i0": "[110]", "p22671_i2": 650, "p4282_i0": -1},
        sphere | {"p6348_i2": 0, "p4282_i0": 7},
        sphere | {"p5276_i0": 4, "p6348_i2": 200},
    ]
    expected = {"p5085": [-3, -1, -2, -2], "p4080": [125, 110, NAN, NAN]}
    expected |= {"p22671": [NAN, 650, NAN, NAN], "p4282": [NAN, NAN, 7, NAN]}
    expected |= {"p6348": [NAN, NAN, NAN, 200]}
    release = biobank(tmp_path, [row | {"p53_i0": "2010-01-01"} for row in rows])
    found = derive(tmp_path / "out", release, Phenome(traits={"all": list(expected)}))
    np.testing.assert_array_equal(found.traits, pd.DataFrame(expected))
    assert found.covariates.columns.empty
    assert "Nobody's age is known" in found.warnings


def test_all_faults_in_a_phenome_are_reported_without_values(tmp_path):
    rows = [{"p53_i0": "2010-01-01", "p21003_i2": 345, "p4080_i0": "high", "p130836": "soon"}]
    release = biobank(tmp_path, rows).model_copy(update={"censoring_date": None})
    phenome = ALZHEIMERS.model_copy(update={"traits": {"heart": ("p4080", "p4079")}})
    reading, problems = read(release, phenome)
    run_suites(reading, definitions(phenome.added_to(Request())), failed := [])
    said = " ".join([*problems, *map(str, failed)])
    for fault in (
        *("no field 4079 (p4079), 131036 (G30)", "p4080_i0: not a number", "p130836: not a date"),
        *("no censoring_date", "field 21003: an impossible age"),
    ):
        assert fault in said
    assert not any(value in said for value in ("high", "soon", "345", "9000000"))
    assert "lacks field 40000" in " ".join(reading.warnings)


@pytest.mark.parametrize(
    ("phenome", "fault"),
    [
        ({"traits": {"a": ["height"]}}, "Name a field"),
        ({"traits": {"a": ["p31"]}}, "does not hold numbers"),
        ({"metabolites": ["p999999"]}, "special values of p999999 are unknown"),
        ({"diseases": {"a": {"x": {"fields": [41270]}}}}, "needs `fields` of dates"),
        ({"diseases": {"a": {"x": {"dates": "x"}}}}, "needs `fields` of dates"),
    ],
)
def test_a_field_must_suit_its_use(tmp_path, phenome, fault):
    with pytest.raises(BadInputError, match=fault):
        read(biobank(tmp_path, [{"p31": 1}]), Phenome(**phenome))


@pytest.mark.parametrize(
    "phenome",
    [
        {"traits": {"a": ["x"]}, "metabolites": ["X"]},
        {"traits": {"a": ["age"]}},
        {"diseases": {"a": {"x": {"dates": "x", "present": "x"}}}},
    ],
)
def test_a_phenome_cannot_be_ambiguous(phenome):
    with pytest.raises(ValidationError, match=r"listed twice|give one of"):
        Phenome(**phenome)


def test_a_clinics_columns_are_proposed_and_followed(tmp_path):
    phenome, notes = propose_phenome(release := clinic(tmp_path))
    assert phenome.traits == {"other": ("eye_pressure",)}
    assert "Set `censoring_date`" in notes[-1]
    assert "no censoring_date" in read(release, phenome, modalities=("fundus",))[1][0]
    (tmp_path / "phenome.yaml").write_text(text := to_yaml(phenome))
    assert read_document(tmp_path / "phenome.yaml", Phenome) == phenome
    assert "null" not in text

    release = clinic(tmp_path, censoring_date=date(2020, 1, 1))
    found = derive(
        tmp_path / "out", release, phenome, lambda t: t["scans"][::-1], modalities=("fundus",)
    )

    assert found.prevalent.fillna(-1).to_dict("list") == {
        "diabetes": [1, 0, -1],
        "stroke": [1, 0, 0],
    }
    assert found.times.round(2).dropna().to_dict() == {"stroke": {"b": 2, "c": 2}}
    assert found.events.dropna().to_dict() == {"stroke": {"b": 1, "c": 0}}
    assert found.covariates["age"].round(2).tolist() == [60, 50, 72]
    assert found.labels["title"].tolist() == ["Eye Pressure", "diabetes", "stroke"]


def test_images_without_dates_allow_only_diseases_present_at_the_scan(tmp_path):
    dated = propose_phenome(clinic(tmp_path))[0]
    release = clinic(tmp_path, images=IMAGES.replace("date", "taken"))
    phenome = propose_phenome(release)[0]
    found = derive(tmp_path / "out", release, phenome, lambda t: t["scans"], modalities=("fundus",))
    assert (list(found.prevalent), list(found.times)) == (["diabetes"], [])
    assert found.covariates["age"].tolist() == [60, 50, 70]
    assert "no dates to time" in read(release, dated, modalities=("fundus",))[1][0]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_only_imaged_peoples_phenome_is_read(tmp_path, suffix):
    people = pd.DataFrame({"participant_id": ["7.0", " 8.0", "9.0"], "x": ["1", "2", "unread"]})
    release = clinic(tmp_path, images="participant_id,file,modality\n7,1.png,oct\n8,2.png,oct\n")
    write = getattr(people, f"to_{suffix}".replace("xlsx", "excel"))
    write(tmp_path / f"people.{suffix}", index=False)
    release = release.model_copy(update={"tables": [f"people.{suffix}"]})
    reading, problems = read(release, Phenome(metabolites=["x"]), modalities=("oct",))
    assert problems == []
    assert reading.tables["metabolites"].to_numpy().tolist() == [["7", 1], ["8", 2]]


def test_drift_is_a_change_of_units_or_a_loss_of_diagnoses_but_not_their_growth(tmp_path):
    def profile(scale=1, every=5):
        rows = {"p53_i0": "2010-01-01", "p4080_i0": scale * np.linspace(100, 180, 2000)}
        rows |= {"p130836": np.where(np.arange(2000) % every, None, "2022-01-01"), "p131036": None}
        phenome = ALZHEIMERS.model_copy(update={"traits": {"heart": ("p4080",)}})
        tables = read(biobank(tmp_path, rows), phenome)[0].tables
        return pd.DataFrame(drift.profile_phenome(tables, ["G30"]), columns=drift.COLUMNS)

    def drifted(**change):
        verdicts = drift.compare(profile(), profile(**change), DriftLimits(), [])
        return {verdict.subject for verdict in verdicts if not verdict.passed}

    assert drifted(every=2) == set()
    assert drifted(scale=0.133, every=20) == {"trait p4080", "disease G30"}


def test_the_shipped_lists_are_numeric_fields_of_the_left_eye():
    known = Dictionary()
    listed = [*(f for family in fields.FAMILIES.values() for f in family), *fields.METABOLITES]
    assert len({*listed}) == len(listed) == 42 + 67 + 879 + 251
    assert all(known.field(f).value_type in NUMBERS and known.field(f).by_visit for f in listed)
    assert all(known.coding(f).meanings for f in listed if known.field(f).coding)
    assert all(known.field(f).title.endswith("(left)") for f in fields.FAMILIES["eye"])


def test_a_survey_may_do_without_an_outcome(tmp_path, small_release):
    release = clinic(tmp_path, CLINIC.replace("yes", "maybe"))
    with pytest.raises(BadInputError, match="no column is_case"):
        survey(release, None)
    found = survey(release, None, needs_outcome=False)
    assert (found.outcome, found.has_kinship, found.covariates["age"]) == (None, False, "number")
    found = survey(discover(small_release, None, digest_file), None, needs_outcome=False)
    assert found.offered == {"oct": (1200, 2), "fundus": (1200, 1)}
    assert found.has_kinship
    assert "2022-05-31" in found.notes[-1]


def test_an_impossible_censoring_date_is_named(tmp_path):
    text = to_yaml(biobank(tmp_path, [{"p31": 1}]))
    (tmp_path / "release.yaml").write_text(text.replace("'2022-05-31'", "2022-31-05"))
    with pytest.raises(BadInputError, match="censoring_date: "):
        read_document(tmp_path / "release.yaml", Release)


class Scanned(Study):
    phenome: Phenome

    @property
    def request(self):
        return self.phenome.added_to(Request(modalities=("oct",)))


@step(image="analysis")
def choose(scans: In[Table], chosen: Out[Table]):
    chosen.write(scans.read().query("eye == 'left'").tail(500))


def test_a_plan_takes_a_release_through_the_gate_to_phenotypes(tmp_path, small_release):
    release = discover(small_release, lambda _: [], digest_file)
    (file := tmp_path / "release.yaml").write_text(to_yaml(release))
    study = Scanned(study="s", name="s", phenome=propose_phenome(release)[0])
    tables, accepted = add_validation(plan := Plan(), study)
    chosen = plan.add(choose, scans=tables["scans"])["chosen"]
    node = add_phenotypes(plan, "oct", study.phenome, tables, chosen)
    run = Run("run", Workspace(Local(tmp_path / "workspace")).open(), file, Local(file))

    done = dict(walk(plan, run))

    def output(node, name, kind=Table):
        return kind(Store(run.workspace).path(done[node].outputs[name])).read()

    people = output(node, "covariates").set_index("participant_id")
    truth = pd.read_parquet(small_release / "truth/people.parquet").set_index("participant_id")
    assert len(people) == 500
    assert (people["age"] - truth["age"] - 4 * truth["scan_visit"]).dropna().tolist() == [0] * 500
    for name in ("prevalent", "events"):
        assert list(
            output(node, name).set_index("participant_id").sum().loc[lambda n: n < 30].index
        ) == ["G10"]
    assert {"trait p25011", "metabolite p23400", "disease H35", "deaths"} < {
        *output(accepted, "profile")["subject"]
    }
    assert "clinician" in output(node, "notes", Record)["warnings"][-1]
