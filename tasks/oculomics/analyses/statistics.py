"""Outside summary statistics, matched to an LD reference and checked against it."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from oculomics.analyses.outputs import PARQUET_FIELDS, VARIANT_COLUMNS
from oculomics.errors import BadInputError
from oculomics.genetics import consistency, matching
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.score import mean_dosages
from oculomics.genetics.stored import Sumstats
from oculomics.release.sumstats import read_sumstats

FIELDS = ("beta", "se", "n", "frequency")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Statistics:
    """One or more GWAS of the same variants."""

    source: str
    traits: list[str]
    variants: pd.DataFrame
    values: np.ndarray
    """`FIELDS x variants x traits`."""
    unusable: int
    """Rows that were left out, for lack of an effect or an error."""

    def alone(self) -> Self:
        """Itself, if it holds one GWAS."""
        if len(self.traits) > 1:
            raise BadInputError(f"{self.source} holds several traits. Export one as GWAS-SSF.")
        return self


def files_in(paths: Sequence[Path]) -> list[Path]:
    """A folder stands for the Parquet files that `gwas` wrote there."""
    return [f for p in paths for f in (sorted(p.glob("chr*.parquet")) if p.is_dir() else [p])]


def read_statistics(
    paths: Sequence[Path], traits: Collection[str] = (), n: float | None = None
) -> Statistics:
    """Parts of one GWAS, or what `gwas` wrote as Parquet. `n` overrides the sample sizes."""
    if not (files := files_in(paths)):
        raise BadInputError(f"{paths[0]} holds no chrN.parquet. Name a file of statistics.")
    names = [_traits_in(file) for file in files]
    if any(own != names[0] for own in names):
        raise BadInputError("The files of statistics hold different traits. Give one GWAS's parts.")
    if absent := {*traits} - {*names[0]}:
        raise BadInputError(f"{paths[0].name} has no trait {', '.join(sorted(absent))}.")
    if chosen := [name for name in names[0] if name in traits or not traits]:
        columns = [f"{trait}:{PARQUET_FIELDS[field]}" for field in FIELDS for trait in chosen]
        table = pd.concat(pd.read_parquet(f, columns=VARIANT_COLUMNS + columns) for f in files)
    else:
        chosen, columns = [paths[0].name.partition(".")[0]], list(FIELDS)
        table = pd.concat(map(read_sumstats, files))
    values = table[columns].to_numpy(np.float32).reshape(len(table), len(FIELDS), -1).swapaxes(0, 1)
    has_effect, values = ~np.isnan(values[0]), values.copy()
    values[2] = n or values[2]
    if not has_effect.any(axis=0).all():
        raise BadInputError(f"{paths[0].name} has a trait with no effects and standard errors.")
    if not (values[2] > 0)[has_effect].all():
        raise BadInputError(
            f"{paths[0].name} lacks sample sizes. Give the GWAS's with --n, or as `n` in a study."
        )
    kept = has_effect.any(axis=1)
    variants = table.loc[kept, VARIANT_COLUMNS]
    return Statistics(paths[0].name, chosen, variants, values[:, kept], (~kept).sum())


def _traits_in(path: Path) -> list[str]:
    try:
        names = pyarrow.parquet.read_schema(path).names if path.suffix == ".parquet" else []
    except (OSError, pa.ArrowException):
        raise BadInputError(f"{path.name} is missing, or is not a whole Parquet file.") from None
    return [name.removesuffix(":beta") for name in names if name.endswith(":beta")]


def align(
    statistics: Statistics, reference: Sequence[Genotypes], *, drop_ambiguous: bool
) -> tuple[list[Sumstats], str]:
    """Effects for each chromosome of a reference, per its ALT alleles, and an account of them.

    Either side may be far denser than the other, so the match rate is that of the sparser.
    """
    variants = pd.concat([view.variants for view in reference])
    matches = matching.match(statistics.variants, variants, drop_ambiguous=drop_ambiguous)
    covered = np.isin(variants["chromosome"], statistics.variants["chromosome"].unique()).sum()
    matches.require(min(len(statistics.variants), covered or len(variants)), statistics.source)
    beta, se, n, theirs = statistics.values[:, matches.theirs]
    swapped = matches.is_swapped[:, None]
    found = Sumstats(np.where(swapped, -beta, beta), se, n)
    theirs = np.where(swapped, 1 - theirs, theirs)
    frequency = np.concatenate([mean_dosages(view) for view in reference]) / 2
    faults = consistency.find_faults(found, theirs, frequency[matches.ours])
    is_sound = ~np.isnan(beta) & ~np.any(list(faults.values()), axis=0)
    dropped = ", ".join(f"{mask.sum():,} {cause}" for cause, mask in faults.items() if mask.any())
    if (is_sound.sum(axis=0) <= consistency.MIN_SOUND_SHARE * (~np.isnan(beta)).sum(axis=0)).any():
        raise BadInputError(
            f"Half or more of {statistics.source}'s results do not fit the reference: {dropped}. "
            "Use a reference of the GWAS's ancestry, restrict both to common variants, and check "
            "which allele the frequencies refer to."
        )
    out = np.full((3, len(variants), beta.shape[1]), np.nan, np.float32)
    out[:, matches.ours] = np.where(is_sound, [found.beta, se, n], np.nan)
    account = f"{statistics.source}: {matches}. Results that failed QC: {dropped or 'none'}."
    if statistics.unusable:
        account += f" {statistics.unusable:,} more rows have no usable effect or error."
    log.info("%s", account)
    ends = np.cumsum([view.n_variants for view in reference])[:-1]
    return [Sumstats(*part) for part in np.split(out, ends, axis=1)], account
