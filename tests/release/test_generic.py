import gzip

import pandas as pd
import pytest

from oculomics.errors import BadInputError
from oculomics.release.expectations import run_suites
from oculomics.release.manifest import Release
from oculomics.release.reader import read_id_list, read_tables
from oculomics.release.request import Request
from oculomics.release.tables import definitions

CLEAN = (
    "participant_id,is_case,age,sex,bmi\n007,1,61,female,22.5\n008,0,45,male,\n010,,50,male,30.25\n"
)


def read(folder, content, name="participants.csv", images=None, **files):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    if images:
        (folder / "images.csv").write_text(images)
    release = Release(
        release_id="r",
        cohort="c",
        shape="generic",
        folder=str(folder),
        tables=[name],
        image_table=images and "images.csv",
        **files,
    )
    request = Request(
        "is_case", covariates={"bmi": "number"}, modalities=("fundus",) * bool(images)
    )
    problems = []
    reading = read_tables(release, request, [], problems)
    run_suites(reading, definitions(request), problems)
    return reading.tables, [str(problem) for problem in problems]


def test_ids_keep_their_zeros_and_blanks_stay_blank(tmp_path):
    tables, problems = read(tmp_path, CLEAN)
    people = tables["participants"].set_index("participant_id")
    assert problems == []
    assert people["bmi"].dropna().to_dict() == {"007": 22.5, "010": 30.25}
    assert people["is_case"].dropna().to_dict() == {"007": 1, "008": 0}


SAVED = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "a byte order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "a title": "Eye clinic, 2026\n\n" + CLEAN,
    "blank rows": CLEAN.replace("\n008", "\n\n,,,,\n  \n008") + "\n\n",
    "capitals and spaces": CLEAN.upper().replace("_", " ").replace(",", " , "),
    "words for values": CLEAN.replace(",1,61,female", ",Yes,61,F").replace("male,\n", "M,NA\n"),
    "another order": "\n".join(CLEAN.split()[:1] + CLEAN.split()[:0:-1]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it_reads_as_the_clean_one(tmp_path, form):
    tables, problems = read(tmp_path, SAVED[form])
    assert problems == []
    assert tables["participants"].equals(read(tmp_path, CLEAN)[0]["participants"])


def test_gzip_and_parquet_read_as_the_clean_one(tmp_path):
    clean = read(tmp_path, CLEAN)[0]["participants"]
    frame = pd.read_csv(tmp_path / "participants.csv", dtype={"participant_id": str})
    for name, content in (
        ("p.csv.gz", gzip.compress(CLEAN.encode())),
        ("p.parquet", frame.to_parquet()),
    ):
        assert read(tmp_path, content, name)[0]["participants"].equals(clean)


def test_every_problem_is_reported_at_once_without_ids_or_values(tmp_path):
    _, problems = read(tmp_path, CLEAN + "007,2,250,x,heavy\n,1,40,male,20\n")
    assert sorted(problem.split(". ")[0] for problem in problems) == [
        "participants.csv, column age: an impossible age (outside 0 to 120) in 1 row",
        "participants.csv, column bmi: not a number in 1 row",
        "participants.csv, column is_case: an unknown value in 1 row",
        "participants.csv, column participant_id: blank in 1 row",
        "participants.csv, column participant_id: duplicate ids in 2 rows",
        "participants.csv, column sex: an unknown value in 1 row",
    ]
    assert not any(secret in " ".join(problems) for secret in ("007", "250", "heavy"))


def test_an_absent_column_is_reported_with_the_rest(tmp_path):
    _, problems = read(tmp_path, CLEAN.replace("bmi", "weight").replace("61", "610"))
    assert ["no column bmi" in problems[0], "impossible age" in problems[1]] == [True, True]


def test_a_workbook_reads_as_the_clean_table(tmp_path):
    clean = read(tmp_path, CLEAN)[0]["participants"]
    frame = pd.read_csv(tmp_path / "participants.csv", dtype={"participant_id": str})

    def saved(*sheets):
        with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
            pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About", index=False)
            for sheet in sheets:
                frame.to_excel(book, sheet_name=sheet, startrow=3, startcol=1, index=False)
        return read(tmp_path, (tmp_path / "book.xlsx").read_bytes(), "p.xlsx")[0]["participants"]

    assert saved("People").equals(clean)
    with pytest.raises(BadInputError, match="2 sheets with an id column"):
        saved("People", "Copy")
    with pytest.raises(BadInputError, match="not a whole, unprotected xlsx"):
        read(tmp_path, b"PK", "p.xlsx")


def test_a_comma_that_could_group_thousands_is_refused(tmp_path):
    _, (problem,) = read(tmp_path, 'participant_id,is_case,bmi\n1,1,"22,500"\n')
    assert "thousands" in problem
    _, (problem,) = read(tmp_path, "participant_id;is_case;bmi\n1;1;22.500\n2;0;30\n")
    assert "thousands" in problem


def test_a_quoted_cell_may_span_lines(tmp_path):
    tables, _ = read(tmp_path, 'participant_id,is_case,bmi,note\n1,1,20,"a\nb"\n2,0,20,5" tall\n')
    assert len(tables["participants"]) == 2


@pytest.mark.parametrize(
    ("ids", "fault"),
    [("1 2 3", "Only 0 of the 3"), ("007 8", "leading zeros"), ("007 007", "duplicate")],
)
def test_sample_ids_are_checked_with_the_tables(tmp_path, ids, fault):
    (tmp_path / "participants.csv").write_text(CLEAN)
    (tmp_path / "g.bgen").touch()
    (tmp_path / "g.sample").write_text(
        "ID_1 ID_2\n0 0\n" + "".join(f"0 {i}\n" for i in ids.split())
    )
    genotypes = [{"format": "bgen", "file": "g.bgen", "sample": "g.sample", "chromosomes": [1]}]
    release = Release(
        release_id="r",
        cohort="c",
        shape="generic",
        folder=str(tmp_path),
        tables=["participants.csv"],
        genotypes=genotypes,
    )
    read_tables(release, Request("is_case", chromosomes=(1,)), [], problems := [])
    assert fault in str(problems[0])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "011,1\n", "a row of 2 cells under a header of 5"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (CLEAN.replace("age", "BMI"), "more than one column named bmi"),
        ('participant_id,is_case,bmi,note\n1,1,20,"see letter\n2,0,20,\n', "opens a quote"),
        ("id,is_case\n1,1\n", "no column participant_id"),
    ],
    ids=range(5),
)
def test_an_unreadable_table_names_the_cause(tmp_path, content, message):
    with pytest.raises(BadInputError, match=message) as raised:
        read(tmp_path, content)
    assert "011" not in str(raised.value)


def scans(folder, *dates, who="007"):
    for number in range(len(dates)):
        (folder / f"{number}.png").touch()
    rows = [f"{who},{number}.png,Fundus,OD,{date}" for number, date in enumerate(dates)]
    tables, problems = read(
        folder, CLEAN, images="\n".join(["participant_id,file,modality,eye,date", *rows])
    )
    return tables["scans"].sort_values("file"), problems


@pytest.mark.parametrize(
    "dates", [("2021-03-25", "2020-02-01"), ("25/03/2021", "01/02/2020"), ("3/25/2021", "2/1/2020")]
)
def test_dates_number_the_visits(tmp_path, dates):
    table, problems = scans(tmp_path, *dates)
    assert problems == []
    assert table["date"].astype(str).tolist() == ["2021-03-25", "2020-02-01"]
    assert table[["visit", "eye"]].to_numpy().tolist() == [[1, "right"], [0, "right"]]


def test_ambiguous_dates_and_unknown_people_are_refused(tmp_path):
    assert "day-first or month-first" in scans(tmp_path, "01/02/2020")[1][0]
    assert "leading zeros" in scans(tmp_path, "2020-01-02", who="7")[1][0]


def test_a_withdrawal_list_survives_a_spreadsheet(tmp_path):
    (tmp_path / "w.csv").write_bytes(b'\xef\xbb\xbf9000001\r\n\r\n"9000002";\r\n 9000003.0 \r\n')
    assert read_id_list(tmp_path / "w.csv") >= {"9000001", "9000002", "9000003"}


@pytest.mark.parametrize(
    "text", ["7 7\n8 8\n", "date,participant_id\n9,7\n9,8\n", "Since 9 May\n7\n8\n"]
)
def test_a_withdrawal_list_may_have_more_than_ids(tmp_path, text):
    (tmp_path / "w.csv").write_text(text)
    assert read_id_list(tmp_path / "w.csv") == {"7", "8"}


def test_a_withdrawal_list_with_unnamed_columns_is_refused(tmp_path):
    (tmp_path / "w.csv").write_text("2026-01-01,7\n2026-01-01,8\n")
    with pytest.raises(BadInputError, match="several columns"):
        read_id_list(tmp_path / "w.csv")


def test_a_withdrawal_that_could_miss_its_person_is_refused(tmp_path):
    (tmp_path / "w.csv").write_text("9.000001E+06\n")
    with pytest.raises(BadInputError, match="a spreadsheet has rounded"):
        read_id_list(tmp_path / "w.csv")
    (tmp_path / "w.csv").write_text("7\n")
    assert "matches a withdrawal except" in read(tmp_path, CLEAN, withdrawals=["w.csv"])[1][0]


def test_ids_written_as_floats_still_find_their_relatives(tmp_path):
    people = "participant_id,is_case,bmi\n7.0,1,20\n8.0,0,20\n"
    (tmp_path / "k.csv").write_text("ID1,ID2,Kinship\n7,8.0,0.25\n")
    assert read(tmp_path, people, kinship="k.csv")[0]["kinship"].to_numpy().tolist() == [
        ["7", "8", 0.25]
    ]
    assert "none of its ids" in read(tmp_path, CLEAN, kinship="k.csv")[1][0]


def test_a_withdrawal_lists_first_id_is_not_taken_for_a_title(tmp_path):
    (tmp_path / "w.csv").write_text("withdrew 9000001\n9000002\n")
    with pytest.raises(BadInputError, match="an id among other words"):
        read_id_list(tmp_path / "w.csv")
    (tmp_path / "w.csv").write_text("Withdrawals of 20270101\n9000002\n")
    assert read_id_list(tmp_path / "w.csv") == {"9000002"}
