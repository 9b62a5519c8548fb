"""LDSC's files of LD scores, and its `.sumstats` or any other statistics as z-scores."""

import logging
import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from oculomics.errors import BadInputError
from oculomics.release import sumstats, tabular
from oculomics.release.variant_files import VariantFile

SCORE_ENDINGS = ".l2.ldscore.gz", ".l2.ldscore"
NOT_SCORES = {"chr", "snp", "bp", "cm", "maf"}
MUNGED = {"snp": "rsid", "a1": "effect_allele", "a2": "other_allele", "z": "z", "n": "n"}
FILTERED = {
    "frequency": (*sumstats.FREQUENCY, "frq", "eaf", "maf"),
    "info": ("info", "imputation_info", "mach_r2", "rsq"),
}

log = logging.getLogger(__name__)


def read_ld_scores(prefix: Path) -> pd.DataFrame:
    """`chromosome`, `position`, `rsid` and `score`, in order along the genome."""
    table = pd.concat(_read_scores(path) for path in _score_files(prefix).values())
    return table.sort_values(["chromosome", "position"], ignore_index=True)


def read_variant_count(prefix: Path) -> float:
    """M, of the variants with a frequency over 5% if every file has that, and otherwise of all."""
    stems = _score_files(prefix)
    for ending in ".l2.M_5_50", ".l2.M":
        paths = [Path(stem + ending) for stem in stems]
        if all(path.is_file() for path in paths):
            log.info("Files of LD scores: %s, with M from %s", len(paths), ending)
            return sum(map(_read_count, paths))
    raise BadInputError(
        f"{prefix} lacks a .l2.M_5_50 or .l2.M file beside each file of LD scores. Restore them."
    )


def read_z_scores(path: Path) -> pd.DataFrame:
    """Each variant's place and alleles, `z` and `n`, and any `frequency` and `info`."""
    header = tabular.find_header(path, {"a1"}.__contains__)
    names = {*header.names} if header else set()
    if header and names == MUNGED.keys() and (table := _read_munged(header)) is not None:
        return table
    if header and names >= {"a2", "z"} and names.isdisjoint(sumstats.BETA + sumstats.RATIO):
        numbers = {"z": ("z",), "n": sumstats.N} | FILTERED
        file = VariantFile(header, {"a2", *(n for ns in numbers.values() for n in ns)}.__contains__)
        table = file.places().assign(effect_allele=file.text("a1"), other_allele=file.text("a2"))
        table = table.assign(**{name: file.numbers(*own) for name, own in numbers.items()})
    else:
        table = sumstats.read_sumstats(path, FILTERED)
        table["z"] = table["beta"] / table["se"]
    if ((table["frequency"] < 0) | (table["frequency"] > 1)).any():
        raise BadInputError(f"{path.name} has frequencies outside 0 to 1. Correct them.")
    return table.drop(columns=[name for name in FILTERED if table[name].isna().all()])


def _read_munged(header: tabular.Header) -> pd.DataFrame | None:
    """A file exactly as LDSC writes it, in a third of the time. None if it is anything else."""
    types = {name: pa.float32() if name in ("z", "n") else pa.large_string() for name in MUNGED}
    with suppress(*tabular.DAMAGE), pa.input_stream(header.path) as stream:
        if b'"' in (content := stream.read()) or b" " in content:
            return None
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(
                skip_rows=header.lines, column_names=header.names, use_threads=False
            ),
            pyarrow.csv.ParseOptions(delimiter="\t"),
            pyarrow.csv.ConvertOptions(column_types=types),
        )
        frame: pd.DataFrame = table.rename_columns(MUNGED).to_pandas(use_threads=False)
        if not any(np.isinf(frame[name]).any() for name in ("z", "n")):
            return frame.assign(chromosome=np.int8(0), position=np.int32(0))
    return None


def _score_files(prefix: Path) -> dict[str, Path]:
    """By their names less the ending. A chromosome's number follows the prefix, or replaces @."""
    whole = re.sub(r"\.l2\.ldscore(\.gz)?$", "", str(prefix))
    pattern = whole if "@" in prefix.name else f"{whole}{'/' * prefix.is_dir()}@"
    for stems in [whole], [str(number).join(pattern.rsplit("@", 1)) for number in range(1, 23)]:
        paths = ((stem, Path(stem + ending)) for stem in stems for ending in SCORE_ENDINGS)
        if found := {stem: path for stem, path in paths if path.is_file()}:
            return found
    raise BadInputError(
        f"There is no {whole}.l2.ldscore, with or without .gz or a chromosome's number. Give the "
        "part of the LD scores' names that comes before those."
    )


def _read_scores(path: Path) -> pd.DataFrame:
    file = VariantFile(tabular.require_header(path, {"snp"}.__contains__, "SNP"), bool)
    names = [name for name in file.columns if name not in NOT_SCORES]
    if len(names) != 1 or not file.columns.keys() >= {"chr", "bp"}:
        raise BadInputError(
            f"{path.name} needs CHR, SNP, BP and one column of LD scores, and has {len(names)} of "
            "scores. Use scores that are not partitioned by annotation."
        )
    table = file.places().assign(score=file.numbers(*names))
    if blank := table["score"].isna().sum():
        raise BadInputError(f"{path.name} has {blank:,} rows with no LD score. Remove them.")
    return table


def _read_count(path: Path) -> float:
    with suppress(OSError, ValueError):
        if 0 < (count := float(path.read_text(encoding="utf-8-sig"))) < np.inf:
            return count
    raise BadInputError(f"{path.name} should hold one positive number of variants. Restore it.")
