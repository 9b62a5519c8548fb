import pandas as pd
import pytest

from oculomics.cohort.outcome import find_evidence, time_cases
from oculomics.documents import read_document
from oculomics.errors import BadInputError
from oculomics.release.manifest import Release
from oculomics.release.reader import read_tables
from oculomics.release.request import Request
from oculomics.release.ukb.fields import IDPS, Slot, slot_of
from oculomics.studies.intake.survey import GLAUCOMA, Outcome

CRITERIA = read_document(GLAUCOMA, Outcome).criteria


def read(folder, *tables, covariates=()):
    names = []
    for number, rows in enumerate(tables):
        names.append(f"{number}.csv")
        frame = pd.DataFrame(rows, dtype=object)
        if "eid" not in frame:
            frame.insert(0, "eid", 9_000_000 + frame.index)
        frame.to_csv(folder / names[-1], index=False)
    release = Release(release_id="r", cohort="c", shape="ukb", folder=folder, tables=names)
    request = Request(
        coded_fields=tuple({criterion.field for criterion in CRITERIA}),
        covariates=dict.fromkeys(covariates, "category"),
    )
    problems = []
    return read_tables(release, request, [], problems), [str(problem) for problem in problems]


@pytest.mark.parametrize(
    "name", ["p20002_i1_a3", "participant.p20002_i1_a3", "20002-1.3", "f.20002.1.3", "n_20002_1_3"]
)
def test_column_dialects_name_the_same_slot(name):
    assert slot_of(name) == Slot(20002, 1, 3)


def test_the_idps_are_the_46_fields():
    macula = {27800, 27801, 27822, 27823, *range(28500, 28538)}
    assert sorted(IDPS.values()) == sorted(macula | {27851, 27853, 27855, 27857})
    assert all(IDPS[name] % 2 == name.endswith("right") for name in IDPS if IDPS[name] in macula)


def test_each_route_finds_its_cases_and_no_lookalike(tmp_path):
    rows = [
        ({"p41270": "I10|H401"}, "hospital diagnosis"),
        ({"p41270": '["H400","H409"]'}, "hospital diagnosis"),
        ({"p41271": "3651"}, "hospital diagnosis"),
        ({"p6148_i0": "4|2"}, "self-report"),
        ({"p20002_i1_a2": "1277"}, "self-report"),
        ({"p20003_i0_a0": "1141146188"}, "medication"),
        ({"p5327_i0": "3"}, "laser or surgery"),
        ({"p41272": "C652"}, "laser or surgery"),
        ({"p41270": "H400|H420", "p41271": "3650", "p6148_i0": "-7", "p5326_i0": "5"}, None),
        ({"p20003_i0_a0": "1140860340", "p41272": "C623", "p20002_i1_a2": "1278"}, None),
        ({"p41270": "[]"}, None),
    ]
    reading, problems = read(tmp_path, [row for row, _ in rows])
    found = find_evidence(reading.tables["records"], CRITERIA).set_index("participant_id")["route"]
    assert problems == []
    assert found.to_dict() == {str(9_000_000 + n): r for n, (_, r) in enumerate(rows) if r}


def test_dates_pair_with_codes_by_position(tmp_path):
    early, late = "2001-01-01", "2015-01-01"
    rows = [
        {"p41270": "I10|H401", "p41280_a0": early, "p41280_a1": late},
        {"p41270": "H401|I10", "p41280_a0": early, "p41280_a1": late},
        {"p41270": "H401"},
        {"p20002_i0_a0": "1277", "p20008_i0_a0": "-1"},
        {"p20002_i1_a0": "1277", "p20008_i1_a0": "2003.5", "p53_i1": late},
        {"p6148_i1": "2", "p4689_i1": "50", "p21003_i1": "70", "p53_i1": late},
    ]
    reading, _ = read(tmp_path, [row | {"p53_i0": "2008-06-01"} for row in rows])
    visits = reading.tables["participants"].set_index("participant_id")["visit_date"]
    timing = time_cases(find_evidence(reading.tables["records"], CRITERIA), visits)
    assert timing.tolist() == ["incident", "prevalent", "undated", *["prevalent"] * 3]


def test_special_values_go_by_each_fields_coding(tmp_path):
    row = {"p41270": "I10", "p20116_i0": -3, "p6138_i0": -7, "p22000": -3, "p26265": -1}
    reading, _ = read(tmp_path, [row], covariates=["smoking", "education"])
    person = reading.tables["participants"].iloc[0]
    assert pd.isna(person["smoking"])
    assert person[["education", "batch", "biobank_prs"]].tolist() == ["none", "-3", -1]


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ({"p41270": "I10", "p41280_a1": "2001-01-01"}, "a date with no code"),
        ({"p41270": "I10", "p21003_i0": 5}, "an impossible age"),
        ({"p41270": "I10", "p31": 2}, "an unknown code"),
    ],
)
def test_impossible_values_are_problems(tmp_path, row, fault):
    _, (problem,) = read(tmp_path, [row])
    assert fault in problem


def test_an_absent_route_is_reported(tmp_path):
    reading, _ = read(tmp_path, [{"p41270": "I10"}])
    assert any("lacks field 20003" in warning for warning in reading.warnings)
    with pytest.raises(BadInputError, match="none of the outcome's fields"):
        read(tmp_path, [{"p31": 1}])


def test_tables_join_on_ids_and_must_cover_the_same_people(tmp_path):
    sexes = [{"eid": 9_000_001, "p31": 1}, {"eid": 9_000_000, "p31": 0}]
    reading, _ = read(tmp_path, [{"p41270": "I10"}] * 2, sexes)
    assert reading.tables["participants"]["sex"].tolist() == ["female", "male"]
    with pytest.raises(BadInputError, match=r"ids that 0\.csv lacks in 1 row"):
        read(tmp_path, [{"p41270": "I10"}], sexes)
