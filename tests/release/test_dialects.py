"""One simulated release, written in every dialect, yields the same canonical tables."""

import json
import re

import pandas as pd
import pytest

from oculomics.release.discover import discover
from oculomics.release.reader import read_tables
from oculomics.release.ukb.dictionary import SHIPPED
from oculomics.simulation.options import Simulation
from oculomics.simulation.release import simulate
from oculomics.storage.local import digest_file
from oculomics.studies.intake.survey import survey
from oculomics.studies.risk.propose import propose

FIELDS, CODINGS = (pd.read_table(path, dtype=str, quoting=3) for path in SHIPPED)
FIELDS = FIELDS.set_index("field_id")
LABELS = CODINGS.set_index(["encoding_id", "value"])["meaning"].to_dict()
NAME = re.compile(r"p(\d+)(?:_i(\d+))?(?:_a(\d+))?")
LISTS = ["p41270", "p41271", "p41272", "p6138_i0", "p6148_i0"]


def labelled(table):
    def label(coding, code):
        if coding in ("19", "240"):
            return f"{code[:3]}.{code[3:]}".rstrip(".") + " Crohn's [regional], unspecified"
        if coding == "87":
            return f"{code} Glaucoma, or not"
        return LABELS.get((coding, code), code)

    def column(cells):
        coding = FIELDS["encoding_id"][NAME.fullmatch(cells.name)[1]]
        return cells.map(lambda cell: "|".join(label(coding, c) for c in cell.split("|")), "ignore")

    return table[["eid"]].join(table.drop(columns="eid").apply(column))


def lists_as(write):
    def change(table):
        return table.assign(
            **{n: table[n].map(lambda c: write(c.split("|")), "ignore") for n in LISTS}
        )

    return change


def dates_as_lists(table):
    for field in ("p41280", "p41281", "p41282"):
        dates = table.filter(like=field)
        table = table.drop(columns=dates.columns)
        table[field] = dates.apply(lambda row: "|".join(row.dropna()), axis=1).replace("", None)
    return table


def arrays_as_columns(table):
    parts = [table[name].str.split("|", expand=True).add_prefix(f"{name}_a") for name in LISTS]
    return pd.concat([table.drop(columns=LISTS), *parts], axis=1)


def named(identifier, pattern):
    def rename(name):
        if name == "eid":
            return identifier
        f, i, a = NAME.fullmatch(name).groups()
        title = FIELDS["title"][f] + f" | Instance {i}" * bool(i) + f" | Array {a}" * bool(a)
        return pattern.format(f=f, i=i or 0, a=a or 0, name=name, title=title)

    return lambda table: table.rename(columns=rename)


def spelled(spelling):
    def change(table):
        dates = table.filter(regex=r"^p(53|4128\d)_")
        return table.assign(
            **{n: pd.to_datetime(c).dt.strftime(spelling) for n, c in dates.items()}
        )

    return change


def typed(table):
    def column(cells):
        if re.match(r"p(53|4128\d)_", cells.name):
            return pd.to_datetime(cells)
        return cells if cells.name in LISTS else pd.to_numeric(cells)

    return table.apply(column)


def as_csv(name="table.csv", **options):
    return lambda table, folder: table.to_csv(folder / name, index=False, **options)


def as_parquet(table, folder):
    table.to_parquet(folder / "table.parquet")


def as_workbook(table, folder):
    table.to_excel(folder / "table.xlsx", index=False, startrow=2)


def as_three_files(table, folder):
    for number in range(3):
        part = table[[table.columns[0], *table.columns[1 + number :: 3]]]
        part.sample(frac=1, random_state=number).to_csv(folder / f"part {number}.csv", index=False)


DIALECTS = {
    "legacy CSV": (arrays_as_columns, named("eid", "{f}-{i}.{a}"), as_csv(quoting=1)),
    "legacy R": (
        arrays_as_columns,
        named("f.eid", "f.{f}.{i}.{a}"),
        as_csv("ukb.tab", sep="\t", na_rep="NA"),
    ),
    "Stata": (spelled("%d%b%Y"), arrays_as_columns, named("n_eid", "n_{f}_{i}_{a}"), as_csv()),
    "read.csv": (arrays_as_columns, named("eid", "X{f}.{i}.{a}"), as_csv()),
    "janitor": (arrays_as_columns, named("eid", "x{f}_{i}_{a}"), as_csv()),
    "ukbtools": (labelled, arrays_as_columns, named("eid", "a_title_f{f}_{i}_{a}"), as_csv()),
    "extract_dataset": (
        lists_as(json.dumps),
        named("participant.eid", "participant.{name}"),
        as_csv(),
    ),
    "labels": (labelled, as_csv("participants.csv")),
    "labels in Python lists": (labelled, lists_as(repr), as_csv("table.tsv.gz", sep="\t")),
    "titles": (labelled, named("Participant ID", "{title}"), as_csv("participants.csv")),
    "titles in three files": (labelled, named("Participant ID", "{title}"), as_three_files),
    "dates in lists": (dates_as_lists, as_csv()),
    "Parquet": (typed, lists_as(list), as_parquet),
    "xlsx": (typed, as_workbook),
    "a German spreadsheet": (
        typed,
        as_csv(sep=";", decimal=",", date_format="%d.%m.%Y", encoding="utf-8-sig"),
    ),
    "day-first dates": (spelled("%d/%m/%Y"), as_csv()),
}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dialects") / "release"
    simulate(folder, Simulation(400, 0, scans=60, seed=2, slices=1))
    return folder, canonical(folder)


def canonical(folder):
    release = discover(folder, None, digest_file)
    problems = []
    reading = read_tables(release, propose(survey(release, None), quick=True).request, [], problems)
    assert list(map(str, problems)) == []
    return reading.tables


@pytest.mark.parametrize("dialect", DIALECTS)
def test_a_dialect_yields_the_same_canonical_tables(original, tmp_path, dialect):
    folder, expected = original
    for shared in (folder / "Bulk", *folder.glob("w*.csv")):
        (tmp_path / shared.name).symlink_to(shared)
    *changes, save = DIALECTS[dialect]
    table = pd.read_csv(folder / "ukb_participant.csv", dtype=str)
    for change in changes:
        table = change(table)
    save(table, tmp_path)

    tables = canonical(tmp_path)

    assert (
        min(len(expected[name]) for name in ("participants", "records", "measures", "scans")) > 50
    )
    for name, frame in expected.items():
        pd.testing.assert_frame_equal(tables[name], frame, check_exact=True)
