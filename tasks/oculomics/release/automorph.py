"""The `Results` folder of AutoMorph (Zhou et al. 2022): its crops, grades and vessel masks."""

import posixpath
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from oculomics.errors import BadInputError
from oculomics.release.manifest import Release
from oculomics.release.problems import Problem, list_rows

if TYPE_CHECKING:
    import pandas as pd

CROPS, GRADES = "M0/crop_info.csv", "M1/results_ensemble.csv"
MASKS = "M2/binary_vessel/binary_process"
OUTPUT = re.compile(
    r"(^|/)(M0/(images/|crop_info)|M1/((Good|Bad)_quality/|results_ensemble)"
    r"|M2/(binary_vessel|artery_vein|optic_disc_cup)/|M3/(Disc_|Macular_|Width/))"
)
"""Its pictures are named as the photographs are, and must never be taken for them."""
GOOD, USABLE, REJECT = 0, 1, 2
MAX_SOFTMAX_BAD = 0.25
"""From here up, AutoMorph does not segment a photograph that it graded usable."""
COLUMNS = {CROPS: ("centre_w", "centre_h", "radius"), GRADES: ("prediction", "softmax_bad")}


def find_folder(names: Iterable[Path]) -> str | None:
    """The one folder, among a release's files, that holds AutoMorph's grades."""
    found = [path.parents[1].as_posix() for path in names if path.match(GRADES)]
    if len(found) > 1:
        raise BadInputError(
            f"There are {len(found)} folders of AutoMorph's results, such as {found[0]} and "
            f"{found[1]}. Merge them into one, or keep only the newest."
        )
    return found[0] if found else None


def files(release: Release) -> list[str]:
    """Those that are read, relative to the release's folder."""
    if not release.automorph:
        return []
    masks = (release.root / f"{release.automorph}/{MASKS}").names()
    names = [CROPS, GRADES, *(f"{MASKS}/{name}" for name in masks if name.endswith(".png"))]
    return [posixpath.normpath(f"{release.automorph}/{name}") for name in names]


def read_results(release: Release, photographs: "pd.Series") -> "pd.DataFrame":
    """What AutoMorph made of each of these files, with their index.

    `is_rejected` is its verdict. One that it kept has a `mask`, relative to the release's folder,
    and the `row`, `column` and `radius` of its crop. One that it did not finish has neither.
    """
    import pandas as pd

    names = _stems(photographs)
    if (clash := photographs.groupby(names).transform("nunique") > 1).any():
        raise BadInputError(
            f"{clash.sum():,} photographs share a name, up to its first dot, and AutoMorph cannot "
            "tell them apart. Rename them and run it again, or set `automorph` to null.",
            details="\n".join(photographs[clash]),
        )
    crops, grades = (_table(release, name).reindex(names).set_axis(names.index) for name in COLUMNS)
    masks = posixpath.normpath(f"{release.automorph}/{MASKS}") + "/" + names + ".png"
    has_mask, grade = masks.isin(files(release)), grades["prediction"]
    is_doubtful = (grade == USABLE) & (grades["softmax_bad"] >= MAX_SOFTMAX_BAD)
    is_rejected = (grade == REJECT) | (is_doubtful & ~has_mask)
    is_kept = has_mask & grade.notna() & crops["radius"].notna() & ~is_rejected
    # AutoMorph writes the row under `centre_w`, and the column under `centre_h`.
    circle = {"row": crops["centre_w"], "column": crops["centre_h"], "radius": crops["radius"]}
    return pd.DataFrame({"is_rejected": is_rejected, "mask": masks.where(is_kept), **circle})


def _stems(paths: "pd.Series") -> "pd.Series":
    """AutoMorph knows a photograph by its file's name, up to the first dot."""
    return paths.str.replace(r"^.*[/\\]", "", regex=True).str.replace(r"\..*", "", regex=True)


def _table(release: Release, name: str) -> "pd.DataFrame":
    import numpy as np
    import pandas as pd

    from oculomics.release.sheet import Sheet
    from oculomics.release.tabular import require_header

    file, columns = f"{release.automorph}/{name}", COLUMNS[name]
    remedy = "Restore the file as AutoMorph wrote it, or set `automorph` to null in release.yaml."
    if not (release.root / file).stamp():
        raise BadInputError(f"{release.root / file} is missing. {remedy}")
    problems: list[Problem] = []
    header = require_header(release.fetch(file), "name".__eq__, "Name")
    sheet = Sheet(header, columns.__contains__, problems)
    if absent := [column for column in columns if column not in sheet.columns]:
        raise BadInputError(f"{file} has no column {' or '.join(absent)}. {remedy}")
    table = pd.DataFrame({column: sheet.numbers(column) for column in columns})
    for column, values in () if problems else table.items():
        is_valid = {
            "prediction": values.isin([GOOD, USABLE, REJECT]),
            "softmax_bad": values.between(0, 1),
        }.get(str(column), (values >= 0) & (values % 1 == 0))
        sheet.complain(
            str(column), np.flatnonzero(~is_valid), "a blank or impossible value", remedy
        )
    table = table.assign(name=_stems(sheet.ids)).dropna(subset="name").drop_duplicates()
    twice = table.index[table["name"].duplicated(keep=False)].to_numpy()
    sheet.complain(columns[0], twice, "differing results for one photograph", "Keep one of each.")
    if problems:
        raise BadInputError("\n  ".join(map(str, problems)), details=list_rows(problems))
    return table.set_index("name")
