"""Checking that two files name the same people in the same way."""

from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oculomics.errors import BadInputError

MIN_OVERLAP = 0.1


def read_sample_ids(path: Path) -> pd.Series:
    """The individual ids of a `.fam`, `.psam` or `.sample` file, in order."""
    lines = path.read_text("utf-8-sig", errors="replace").splitlines()
    rows = [cells for line in lines if (cells := line.split()) and not line.startswith("##")]
    first = [name.lstrip("#") for name in rows[0]] if rows else []
    if rows and rows[0][0].startswith("#") and "IID" in first:
        column, skip = first.index("IID"), 1
    elif path.suffix == ".sample":
        column, skip = int(first[1:2] == ["ID_2"]), 2
    else:
        column, skip = 1, 0
    if uneven := sum(len(row) != len(first) or len(row) <= column for row in rows):
        raise BadInputError(f"{path.name} has {uneven:,} lines unlike its first. Restore it.")
    return pd.Series([row[column] for row in rows[skip:]], dtype="str")


def among(ids: pd.Series, others: pd.Series) -> pd.Series:
    """`ids.isin(others)`, which pandas does with a Python loop over the others."""
    found = pc.is_in(*(pa.array(each, pa.large_string()) for each in (ids, others)))
    return pd.Series(found.to_numpy(zero_copy_only=False), index=ids.index)


def near_misses(ids: pd.Series, others: pd.Series) -> pd.Series:
    """The ids that would match one of the others but for letter case or leading zeros."""
    ids, others = ids[~among(ids, others)], others[~among(others, ids)]
    loose, looser = (each.str.lower().str.lstrip("0") for each in (ids, others))
    return ids[among(loose, looser)]


def match_samples(
    samples: pd.Series,
    participant_ids: pd.Series,
    file_name: str,
    table: str = "the participant table",
) -> pd.Series:
    """Which of a genotype file's samples are participants."""
    is_kept = among(samples, participant_ids)
    kept = samples[is_kept]
    if len(kept) < max(1, MIN_OVERLAP * min(len(samples), len(participant_ids))):
        raise BadInputError(
            f"Only {len(kept):,} of the {len(samples):,} sample ids in {file_name} are in "
            f"{table}. Use files from the same project, with ids written alike. "
            "A BGEN file may need its .sample."
        )
    for bad, fault, remedy in (
        (kept[kept.duplicated()], "duplicate ids", "Keep one sample for each person."),
        (
            near_misses(samples, participant_ids),
            f"ids that match {table} except for letter case or leading zeros",
            "Write both alike.",
        ),
    ):
        if len(bad):
            message = f"{file_name} has {len(bad):,} {fault}. {remedy}"
            raise BadInputError(message, details="\n".join(bad))
    return is_kept
