"""LD scores, and computing them from genotypes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.ld import compute_ld
from oculomics.genetics.ldsc_options import SCORE_WINDOW, Ldsc
from oculomics.genetics.options import LdWindow
from oculomics.genetics.score import mean_dosages

COMMON_MAF = 0.05
MHC = 6, 25_000_000, 34_000_000
"""It covers the region on GRCh37 and GRCh38. Its LD runs far beyond any window."""


@dataclass(frozen=True, eq=False)
class LdScores:
    """The variants that a regression may use, in order along the genome."""

    variants: pd.DataFrame
    """`chromosome`, `position`, `rsid`, `score`, and `weight_score`, which discounts a variant for
    its LD with the others in the regression."""
    m: float
    """How many variants the heritability is that of."""
    _searched: list[Any] = field(default_factory=lambda: [(None, None)], init=False, repr=False)

    @classmethod
    def concat(cls, chromosomes: Sequence[Self]) -> Self:
        """Several chromosomes', given in any order, as one."""
        table = pd.concat([part.variants for part in chromosomes])
        table = table.sort_values(["chromosome", "position"], ignore_index=True)
        return cls(table, sum(part.m for part in chromosomes))

    def save(self, folder: Path) -> None:
        """For `load`."""
        self.variants.to_parquet(folder / "scores.parquet", index=False)
        np.save(folder / "m.npy", self.m)

    @classmethod
    def load(cls, folder: Path) -> Self:
        """What `save` wrote."""
        return cls(pd.read_parquet(folder / "scores.parquet"), float(np.load(folder / "m.npy")))

    def __getitem__(self, variants: np.ndarray) -> Self:
        """With only these in the regression. The heritability still covers all `m`."""
        return type(self)(self.variants.iloc[variants].reset_index(drop=True), self.m)

    def rows_named(self, ids: pd.Series) -> np.ndarray:
        """Each id's row, or -1. Files often share a list of ids, so the last answer is kept."""
        names, (last, rows) = pa.chunked_array(pa.array(ids, pa.large_string())), self._searched[0]
        if last is None or not names.equals(last):
            known = self.variants["rsid"]
            known = pa.array(known.mask(known.duplicated(keep=False) | (known == ".")), names.type)
            rows = pc.index_in(names, known, skip_nulls=True).fill_null(-1).to_numpy()
            self._searched[0] = names, rows
        return np.array(rows, np.int64)

    def rows_at(self, variants: pd.DataFrame) -> np.ndarray:
        """The row at each one's chromosome and position, or -1 unless there is exactly one."""
        theirs, ours = (
            t["chromosome"].to_numpy(np.int64) << 32 | t["position"].to_numpy(np.int64)
            for t in (variants, self.variants)
        )
        low, high = (np.searchsorted(ours, theirs + step) for step in (0, 1))
        return np.where(high - low == 1, low, -1)


def compute_ld_scores(
    genotypes: Genotypes,
    scratch: Path,
    *,
    window: LdWindow = SCORE_WINDOW,
    min_maf: float = Ldsc.min_maf,
    covariates: np.ndarray | None = None,
) -> LdScores:
    """One chromosome's, among the view's variants outside the MHC. Narrow it to HapMap3 first.

    The scores are their own weights, and `m` counts the variants with a frequency over 5%.
    """
    maf = 0.5 - np.abs(mean_dosages(genotypes) - 1) / 2
    in_mhc = genotypes.variants["position"].between(*MHC[1:]) & (genotypes.chromosome == MHC[0])
    kept = (maf > min_maf) & ~in_mhc.to_numpy()
    view, scores = genotypes[kept], np.zeros(0)
    if view.n_variants:
        with TemporaryDirectory(dir=scratch) as folder:
            scores = compute_ld(view, window, Path(folder), covariates).scores
    table = view.variants[["chromosome", "position", "rsid"]].reset_index(drop=True)
    m = np.count_nonzero(maf[kept] > COMMON_MAF)
    return LdScores(table.assign(score=scores, weight_score=scores), float(m))
