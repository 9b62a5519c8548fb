"""Any release, read into the canonical tables and validated."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from oculomics.errors import BadInputError
from oculomics.release import generic
from oculomics.release.manifest import Release
from oculomics.release.problems import Problem
from oculomics.release.request import Request
from oculomics.release.sheet import Sheet
from oculomics.release.tables import Reading, conform, definitions
from oculomics.release.tabular import NOT_UTF8, find_header, read_columns, require_header
from oculomics.release.ukb import reader as ukb

ID_HEADINGS = ("participant_id", "eid", "iid", "#iid")


def read_tables(
    release: Release, request: Request, withdrawal_lists: Iterable[Path], problems: list[Problem]
) -> Reading:
    """Every canonical table, empty where the release or the request has nothing for it."""
    release.require_files(list(request.chromosomes))
    lists = [*(release.folder / name for name in release.withdrawals), *withdrawal_lists]
    withdrawn = {participant_id for path in lists for participant_id in read_id_list(path)}
    shape = ukb if release.shape == "ukb" else generic
    reading: Reading = shape.read(release, request, withdrawn, problems)
    people = reading.tables["participants"]["participant_id"]
    if people.empty:
        problems.append(Problem(release.tables[0], "no participants", "Export the table again."))
    if release.kinship:
        pairs = _kinship(release.folder / release.kinship, reading, problems)
        known = pairs[pairs[["participant_id", "relative_id"]].isin(set(people)).all(axis=1)]
        if len(pairs) > 10 and known.empty:
            fault = "no pair's ids are both in the participant table"
            problems.append(Problem(release.kinship, fault, "Use the same project's files."))
        reading.tables["kinship"] = known
    if request.modality and len(reading.tables.get("scans", ())) == 0:
        fault = f"no {request.modality} images of its participants, which the study declares"
        problems.append(Problem("The release", fault, "Add them, or set `imaging: null`."))
    reading.tables = {
        name: conform(reading.tables.get(name, pd.DataFrame()), definition)
        for name, definition in definitions(request).items()
    }
    return reading


def list_scans(release: Release) -> pd.DataFrame:
    """`participant_id`, `modality` and `file` of every image that a release names."""
    if release.image_table:
        return generic.list_scans(release, [])[1]
    return ukb.list_scans(release)


def read_id_list(path: Path) -> set[str]:
    """The ids under an id column, or else one to a line. A title line is passed over."""
    header = find_header(path, ID_HEADINGS.__contains__)
    if header and len(header.names) > 1:
        ids = set(read_columns(header, lambda _: False)[header.id_column].drop_null().to_pylist())
    else:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
        if "\0" in text:
            raise BadInputError(f"{path.name} {NOT_UTF8}")
        lines = [set(re.findall(r"""[^\s,;"']+""", line)) for line in text.splitlines()]
        if sum(len(cells) > 1 for cells in lines) > sum(len(cells) == 1 for cells in lines):
            raise BadInputError(
                f"{path.name} has several columns. Head the one with the ids participant_id."
            )
        ids = {cell for cells in lines if len(cells) == 1 for cell in cells}
    return ids | {participant_id.removesuffix(".0") for participant_id in ids}


def _kinship(path: Path, reading: Reading, problems: list[Problem]) -> pd.DataFrame:
    columns = ("id2", "kinship")
    sheet = Sheet(require_header(path, "id1".__eq__, "ID1"), columns.__contains__, problems)
    if len(sheet.columns) < len(columns):
        raise BadInputError(f"{path.name} needs the columns ID1, ID2 and Kinship.")
    reading.places["kinship", "kinship"] = sheet.place("kinship")
    return pd.DataFrame(
        {
            "participant_id": sheet.ids,
            "relative_id": sheet.text("id2"),
            "kinship": sheet.numbers("kinship"),
        }
    )
