"""Any release, read into the canonical tables and validated."""

import itertools
import re
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

import pandas as pd

from oculomics.errors import BadInputError
from oculomics.release import generic, workbook
from oculomics.release.manifest import Release
from oculomics.release.problems import Problem
from oculomics.release.request import Request
from oculomics.release.samples import check_samples
from oculomics.release.sheet import Sheet
from oculomics.release.tables import Reading, conform, definitions
from oculomics.release.tabular import NOT_UTF8, find_header, read_columns, require_header
from oculomics.release.ukb import bulk
from oculomics.release.ukb import reader as ukb

MANGLED_ID = re.compile(
    r"\d(\.\d+)?[eE]\+\d+|\d+\.\d*[eE]\d+|\d{1,3}(\.\d{3})+|#.*[!?]|#N/A|NA|NaN"
)
YEAR = pd.Timedelta(days=365)
ID_HEADINGS = ("participant_id", "eid", "f.eid", "iid", "#iid")


def read_tables(
    release: Release, request: Request, withdrawal_lists: Iterable[Path], problems: list[Problem]
) -> Reading:
    """Every canonical table, empty where the release or the request has nothing for it."""
    check_files(release, request.chromosomes, problems)
    lists = [*map(release.fetch, release.withdrawals), *withdrawal_lists]
    withdrawn = {participant_id for path in lists for participant_id in read_id_list(path)}
    shape = ukb if release.shape == "ukb" else generic
    reading: Reading = shape.read(release, request, withdrawn, problems)
    people = reading.tables["participants"]["participant_id"]
    if people.empty:
        problems.append(Problem(release.tables[0], "no participants", "Export the table again."))
    check_samples(release, request.chromosomes, people, problems)
    if release.kinship:
        pairs = _kinship(release.fetch(release.kinship), reading, problems)
        known = pairs[["participant_id", "relative_id"]].isin({*people, *withdrawn})
        if len(pairs) and not known.to_numpy().any():
            fault = "none of its ids is in the participant table"
            problems.append(
                Problem(
                    release.kinship, fault, "Use the same project's file, with ids written alike."
                )
            )
        reading.tables["kinship"] = pairs[
            pairs["participant_id"].isin(people) & pairs["relative_id"].isin(people)
        ]
    reading.tables = {
        name: conform(reading.tables.get(name, pd.DataFrame()), definition)
        for name, definition in definitions(request).items()
    }
    if request.has_dated_diseases:
        _check_censoring(release, reading, problems)
    required = () if request.is_optional else request.modalities
    for modality in sorted({*required} - {*reading.tables["scans"]["modality"]}):
        fault = f"no {modality} images of its participants, which the study declares"
        remedy = "Add them, or set that section of the study to null."
        problems.append(Problem("The release", fault, remedy))
    return reading


def check_files(release: Release, chromosomes: Collection[int], problems: list[Problem]) -> None:
    """Note what is missing. Without its tables, nothing more can be said about a release."""
    missing = release.missing_files(chromosomes)
    remedy = "Restore it, or run `oculomics init` again to describe what is there."
    faults = [Problem(str(release.root / name), "a missing file", remedy) for name in missing]
    if {*missing} & {*release.table_files()}:
        raise BadInputError("\n  ".join(map(str, faults)))
    problems += faults
    for chromosome in chromosomes:
        count = sum(chromosome in fileset.chromosomes for fileset in release.genotypes)
        if count != 1:
            fault = f"{count} genotype files for chromosome {chromosome}"
            remedy = "List exactly one, or drop the chromosome from the study."
            problems.append(Problem("release.yaml", fault, remedy))


def list_scans(release: Release) -> pd.DataFrame:
    """`participant_id`, `modality` and `file` of every image that a release names."""
    if release.image_table:
        return generic.list_scans(release, [])[1]
    return bulk.list_scans(release)[["participant_id", "modality", "file"]]


def read_id_list(path: Path) -> set[str]:
    """The ids under an id column, or else one to a line. A title line is passed over."""
    header = find_header(path, ID_HEADINGS.__contains__)
    if header:
        ids = set(read_columns(header, lambda _: False)[header.id_column].drop_null().to_pylist())
    else:
        if path.suffix.lower() == ".xlsx":
            text = "\n".join(",".join(row) for rows in workbook.sheets(path) for row in rows)
        else:
            text = unicodedata.normalize("NFKC", path.read_text("utf-8-sig", errors="replace"))
        if "\0" in text:
            raise BadInputError(f"{path.name} {NOT_UTF8}")
        lines = [set(re.findall(r"""[^\s,;"']+""", line)) for line in text.splitlines()]
        below_title = list(itertools.dropwhile(lambda cells: len(cells) != 1, lines))
        if any(len(cells) > 1 for cells in below_title or lines):
            raise BadInputError(
                f"{path.name} has a line that is not one id. If it has several columns, head the "
                "one with the ids participant_id."
            )
        ids = set().union(*below_title)
        # A first line such as "withdrew 1234567" is no title, and passing over it would keep them.
        shapes = {re.sub(r"\d", "0", cell) for cell in ids if re.search(r"\d{4}", cell)}
        title = set().union(*lines[: len(lines) - len(below_title)])
        if any(re.sub(r"\d", "0", cell) in shapes for cell in title):
            raise BadInputError(
                f"{path.name} begins with a line that has an id among other words. Put that id on "
                "a line of its own, or remove the line."
            )
    if mangled := [cell for cell in ids if MANGLED_ID.fullmatch(cell)]:
        raise BadInputError(
            f"{path.name} has {len(mangled):,} ids that a spreadsheet has rounded or replaced, so "
            "those people would not be withdrawn. Restore the list as it was sent."
        )
    return ids | {participant_id.removesuffix(".0") for participant_id in ids}


def _check_censoring(release: Release, reading: Reading, problems: list[Problem]) -> None:
    if not release.censoring_date:
        fault = "no censoring_date, which the study's dated diseases need"
        remedy = "Set it to the last day on which diagnoses are complete, as YYYY-MM-DD."
        problems.append(Problem("release.yaml", fault, remedy))
    elif reading.tables["diagnoses"]["date"].max() < pd.Timestamp(release.censoring_date) - YEAR:
        reading.warnings.append(
            "The last diagnosis is over a year before the censoring date. If the records end "
            "earlier, correct `censoring_date` in release.yaml."
        )


def _kinship(path: Path, reading: Reading, problems: list[Problem]) -> pd.DataFrame:
    columns = ("id2", "kinship")
    sheet = Sheet(require_header(path, "id1".__eq__, "ID1"), columns.__contains__, problems)
    if len(sheet.columns) < len(columns):
        raise BadInputError(f"{path.name} needs the columns ID1, ID2 and Kinship.")
    reading.places["kinship", "kinship"] = sheet.place("kinship")
    return pd.DataFrame(
        {
            "participant_id": sheet.ids,
            "relative_id": sheet.other_ids("id2"),
            "kinship": sheet.numbers("kinship"),
        }
    )
