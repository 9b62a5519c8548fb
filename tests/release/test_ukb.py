import pandas as pd
import pytest

from oculomics.cohort.options import Criterion
from oculomics.cohort.outcome import find_evidence, time_cases
from oculomics.errors import BadInputError
from oculomics.release.manifest import Release
from oculomics.release.reader import read_tables
from oculomics.release.request import Request
from oculomics.release.ukb.dictionary import Dictionary
from oculomics.release.ukb.fields import IDPS
from oculomics.studies.intake.outcomes import disease_lists, glaucoma

CRITERIA = glaucoma().criteria


def read(folder, *tables, dictionary=(), **request):
    names = []
    for number, rows in enumerate(tables):
        names.append(f"{number}.csv")
        frame = pd.DataFrame(rows, dtype=object)
        if "eid" not in frame:
            frame.insert(0, "eid", 9_000_000 + frame.index)
        frame.to_csv(folder / names[-1], index=False)
    release = Release(
        release_id="r",
        cohort="c",
        shape="ukb",
        folder=str(folder),
        tables=names,
        dictionary=dictionary,
    )
    problems = []
    reading = read_tables(release, Request(**{"criteria": CRITERIA} | request), [], problems)
    return reading, [str(problem) for problem in problems]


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
        {"p20002_i1_a0": "1277", "p20008_i1_a0": "-1", "p53_i1": late},
        {"p41270": "H401", "p41280_a0": "2012-01-01", "p20003_i1_a0": "1141146188", "p53_i1": late},
        {"p41270": "H401|I10", "p41280_a0": late},
    ]
    reading, _ = read(tmp_path, [row | {"p53_i0": "2008-06-01"} for row in rows])
    visits = reading.tables["participants"].set_index("participant_id")["visit_date"]
    timing = time_cases(find_evidence(reading.tables["records"], CRITERIA), visits)
    assert timing.tolist() == [
        "incident",
        "prevalent",
        "undated",
        *["prevalent"] * 3,
        "undated",
        "incident",
        "undated",
    ]
    assert "2 cases have fewer dates in field 41280" in " ".join(reading.warnings)


def test_special_values_go_by_each_fields_coding(tmp_path):
    row = {"p41270": "I10", "p20116_i0": -3, "p6138_i0": -7, "p22000": -3, "p26265": -1}
    reading, _ = read(tmp_path, [row], covariates={"smoking": "category", "education": "category"})
    person = reading.tables["participants"].iloc[0]
    assert pd.isna(person["smoking"])
    assert person[["education", "batch", "biobank_prs"]].tolist() == [
        "none of the above",
        "ukbileveax_b3",
        -1,
    ]


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ({"p41270": "I10", "p41280_a1": "2001-01-01"}, "a date with no code"),
        ({"p41270": "I10", "p21003_i0": 5}, "an impossible age"),
        ({"p41270": "I10", "p31": 2}, "an unknown code"),
        ({"p41270": "I10|H401", "p41280_a0": "2001-01-01"}, "more codes than there are dates"),
        ({"p20002_i0_a0": "glaucome"}, "an unknown label"),
        ({"p41270": "E119 H401"}, "an unknown label"),
        ({"p41270": "E11.9 Without complications; H40.1 Primary"}, "an unknown label"),
        ({"p41270": "H401", "p41280_a0": "2109-01-01"}, "not a date"),
        ({"p20003_i0_a0": "1.14115E+09"}, "an unknown label"),
        ({"p41270": "I10", "p31": 0, "31-0.0": 1}, "which is the same field"),
    ],
)
def test_impossible_values_are_problems(tmp_path, row, fault):
    _, (problem,) = read(tmp_path, [row])
    assert fault in problem


def test_an_absent_route_is_reported(tmp_path):
    reading, _ = read(tmp_path, [{"p41270": "I10"}])
    assert any("lacks field 20003" in warning for warning in reading.warnings)
    assert "none of the outcome's fields" in read(tmp_path, [{"p31": 1, "p41270": None}])[1][0]


def test_tables_join_on_ids_and_must_cover_the_same_people(tmp_path):
    sexes = [{"eid": 9_000_001, "p31": 1}, {"eid": 9_000_000, "p31": 0}]
    reading, _ = read(tmp_path, [{"p41270": "I10"}] * 2, sexes)
    assert reading.tables["participants"]["sex"].tolist() == ["female", "male"]
    assert "ids that 0.csv lacks in 1 row" in read(tmp_path, [{"p41270": "I10"}], sexes)[1][0]


def test_first_occurrences_follow_their_special_dates(tmp_path):
    criteria = disease_lists()["eye"]["H35"].criteria
    timings = {
        "2015-06-01": "incident",
        "1902-02-02": "prevalent",
        "1903-03-03": "prevalent",
        "1900-01-01": "undated",
        "1901-01-01": "undated",
        "2037-07-07": "undated",
        "Code has no event date": "undated",
        "Code has event date matching participant's date of birth": "prevalent",
    }
    rows = [{"p131182": date, "p53_i0": "2008-01-01"} for date in [*timings, None]]
    reading, problems = read(tmp_path, rows, criteria=criteria)
    visits = reading.tables["participants"].set_index("participant_id")["visit_date"]
    assert problems == []
    found = time_cases(find_evidence(reading.tables["records"], criteria), visits)
    assert found.tolist() == list(timings.values())


def test_each_listed_disease_names_its_own_fields():
    lists, known = disease_lists(), Dictionary()
    assert [len(group) for group in lists.values()] == [19, 10, 16]
    for code, outcome in (item for group in lists.values() for item in group.items()):
        assert outcome.needs_review
        assert known.field(outcome.criteria[-1].field).title.startswith(f"Date {code} first")


def test_a_label_that_two_codes_share_cannot_stand_for_one(tmp_path):
    def problems(cell, *codes):
        return read(tmp_path, [{"p20002_i0_a0": cell}], criteria=(Criterion("r", 20002, codes),))[1]

    assert "codes 1260 and 1437 have one label" in problems("myasthenia gravis", "1437")[0]
    assert problems("myasthenia gravis", "1260", "1437") == problems("1437", "1437") == []


def test_a_criterion_must_suit_its_field(tmp_path):
    assert (
        "List its codes"
        in read(tmp_path, [{"p41270": "I10"}], criteria=(Criterion("r", 41270),))[1][0]
    )
    with pytest.raises(ValueError, match="not a label or a range"):
        Criterion("r", 41270, prefixes=("H40-H42",))


def test_the_releases_own_dictionary_adds_fields_and_labels(tmp_path):
    (tmp_path / "field.tsv").write_text(
        "field_id\ttitle\tvalue_type\tencoding_id\n1289\tCooked vegetable intake\t11\t100373\n"
    )
    (tmp_path / "esimpint.tsv").write_text(
        "encoding_id\tvalue\tmeaning\n100373\t-10\tLess than one\n100373\t-1\tDo not know\n"
    )
    (tmp_path / "app.codings.csv").write_text(
        'coding_name,code,meaning\ndata_coding_10,11028,"New, centre"'
    )
    rows = [
        {"p41270": "I10", "Cooked vegetable intake | Instance 0": cell, "p54_i0": "New, centre"}
        for cell in ("3", "Less than one", "-10", "Do not know", "-1")
    ]
    request = {"covariates": {"p1289": "number", "centre": "category"}}
    with pytest.raises(BadInputError, match="special values of p1289 are unknown"):
        read(tmp_path, rows, **request)
    files = ["field.tsv", "esimpint.tsv", "app.codings.csv"]
    assert "its coding, 100373" in " ".join(
        read(tmp_path, rows, dictionary=files[:1], **request)[1]
    )
    reading, problems = read(tmp_path, rows, dictionary=files, **request)
    assert problems == []
    assert reading.tables["participants"]["p1289"].fillna(-99).tolist() == [3, 0.5, 0.5, -99, -99]


def test_a_plain_column_can_be_the_outcome_for_some_people(tmp_path):
    graded = [{"eid": 9_000_002, "AMD": "yes"}, {"eid": 9_000_000, "AMD": "no"}]
    reading, problems = read(tmp_path, [{"p31": 1}] * 3, graded, criteria=(), outcome_column="amd")
    assert problems == []
    assert reading.tables["participants"]["is_case"].fillna(-1).tolist() == [0, -1, 1]


def test_columns_that_the_study_does_not_need_are_not_read(tmp_path):
    hospital_rows = [{"eid": 9_000_000, "p50_i0": "tall"}] * 2
    _, problems = read(
        tmp_path, [{"p41270": "I10", "p21001_i2": "x", "p50_i0": "x"}], hospital_rows
    )
    assert problems == []
