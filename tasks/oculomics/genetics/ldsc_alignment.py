"""Summary statistics, filtered for LD score regression and laid along the LD scores.

A SNP whose strand is not ambiguous has one allele that is A or T and one that is C or G, on either
strand. Counting the first aligns any two files without a reference.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from oculomics.errors import BadInputError
from oculomics.genetics.ldsc_options import Ldsc
from oculomics.genetics.ldsc_scores import LdScores
from oculomics.genetics.stored import StoredArrays, Sumstats

MIN_FOUND_SHARE = 0.1
"""An array has about a fifth of its variants in HapMap3. Another build has almost none."""
BASES = pa.array(list("ACGTacgt"))
NO_BASE = 4
SIGNS = np.array(
    [[0, 1, 1, 0, 0], [-1, 0, 0, -1, 0], [-1, 0, 0, -1, 0], [0, 1, 1, 0, 0], [0] * 5], np.int8
)
"""By effect allele and other allele: what turns z to the A or T allele, or 0 if nothing can."""


@dataclass(frozen=True)
class Aligned(StoredArrays):
    """Traits' results at some variants. They belong with the `LdScores` that they were laid on."""

    rows: np.ndarray
    """The variants' rows there, rising."""
    is_transition: np.ndarray
    """A/G or C/T. Two files that disagree on this mean different alleles."""
    z: np.ndarray
    """`traits x variants`, per A or T allele. NaN means no result."""
    n: np.ndarray
    """The same shape, or one column that serves for every variant."""

    def __getitem__(self, variants: np.ndarray) -> Self:
        """These of its variants."""
        n = self.n if self.n.shape[1] == 1 else self.n[:, variants]
        return type(self)(self.rows[variants], self.is_transition[variants], self.z[:, variants], n)


def align(
    variants: pd.DataFrame, statistics: Sumstats, scores: LdScores, options: Ldsc, name: str
) -> tuple[Aligned, str]:
    """Any chromosomes' results at the variants that pass the filters, and an account of the rest.

    `variants` has `chromosome`, `position` (0 if unknown), `rsid`, `effect_allele` and
    `other_allele`. Its `frequency` and `info` are filtered on, if it has them.
    """
    rows = _locate(variants, scores, options, name)
    effect, other = (_bases(variants[column]) for column in ("effect_allele", "other_allele"))
    signs, z = SIGNS.ravel().take(len(SIGNS) * effect + other), statistics.z
    faults = {
        "without an LD score": rows < 0,
        "without a result": np.isnan(z).all(axis=1),
        "strand-ambiguous or not SNPs": signs == 0,
    }
    if "frequency" in variants:
        frequency = variants["frequency"].to_numpy()
        faults["rare"] = (frequency <= options.min_maf) | (frequency >= 1 - options.min_maf)
    if "info" in variants:
        faults["poorly imputed"] = variants["info"].to_numpy() <= options.min_info
    is_kept, counts = np.ones(len(rows), bool), {}
    for cause, is_faulty in faults.items():
        counts[cause] = np.count_nonzero(is_kept & is_faulty)
        is_kept &= ~is_faulty
    kept = np.flatnonzero(is_kept)
    if (np.diff(rows[kept]) <= 0).any():
        kept = kept[np.bincount(rows[kept])[rows[kept]] == 1]
        kept = kept[np.argsort(rows[kept])]
    counts["duplicated"] = np.count_nonzero(is_kept) - len(kept)
    n = statistics.n if len(statistics.n) == 1 else statistics.n.take(kept, axis=0)
    z = z.take(kept, axis=0) * signs[kept, None]
    if not ((n > 0) | np.isnan(z)).all():
        raise BadInputError(f"{name} lacks sample sizes. Add a column N, or give the GWAS's as n.")
    is_transition = (np.abs(effect - other) == 2)[kept]
    aligned = Aligned(rows[kept], is_transition, *(np.array(a.T, "f4", order="C") for a in (z, n)))
    dropped = ", ".join(f"{count:,} {cause}" for cause, count in counts.items() if count)
    account = f"{name}: {len(kept):,} variants kept. Dropped: {dropped or 'none'}."
    if unknown := [column for column in ("frequency", "info") if column not in variants]:
        account += f" It has no {' or '.join(unknown)} to filter on."
    return aligned, account


def each_trait(parts: Sequence[Aligned]) -> Iterator[Aligned]:
    """From chromosomes with the same traits, one trait at a time, wherever it has a result."""
    parts = sorted(parts, key=lambda part: part.rows[:1].tolist())
    rows = np.concatenate([part.rows for part in parts])
    if (np.diff(rows) <= 0).any():
        raise ValueError("The parts overlap. Align each to the LD scores of all the chromosomes.")
    is_transition = np.concatenate([part.is_transition for part in parts])
    for trait in range(len(parts[0].z)):
        z = np.concatenate([part.z[trait] for part in parts])
        n = np.concatenate([np.broadcast_to(part.n[trait], len(part.rows)) for part in parts])
        whole, is_tested = Aligned(rows, is_transition, z[None], n[None]), np.isfinite(z)
        yield whole if is_tested.all() else whole[is_tested]


def shared(first: Aligned, second: Aligned) -> tuple[Aligned, Aligned]:
    """Each at the variants that both have with the same alleles."""
    a, b = (2 * each.rows + each.is_transition for each in (first, second))
    return first[np.isin(a, b, kind="table")], second[np.isin(b, a, kind="table")]


def _bases(alleles: pd.Series) -> np.ndarray:
    """0 to 3 for A, C, G and T."""
    found = pc.bit_wise_and(pc.index_in(pa.array(alleles), BASES), pa.scalar(3, pa.int32()))
    return np.asarray(found.fill_null(NO_BASE), np.int8)


def _locate(variants: pd.DataFrame, scores: LdScores, options: Ldsc, name: str) -> np.ndarray:
    """Each variant's row of the scores, by its id or else by its place. -1 if it has none."""
    rows, ours = scores.rows_named(variants["rsid"]), scores.variants
    is_placed = (variants["position"].to_numpy() > 0) & (not options.ignore_positions)
    wanted = min(len(variants), len(ours))
    if is_placed.any():
        is_named = is_placed & (rows >= 0)
        theirs, own = (table["position"].to_numpy() for table in (variants, ours))
        moved = theirs[is_named] != own[rows[is_named]]
        if moved.sum() > len(moved) / 2:
            raise BadInputError(
                f"{moved.sum():,} of {name}'s variants have an id that the LD scores put at "
                "another position, so the genome builds differ. Use one build, or join by id "
                "alone with --ignore-positions."
            )
        rows[is_placed & ~is_named] = scores.rows_at(variants[is_placed & ~is_named])
    if (chromosomes := variants["chromosome"]).any():  # Either may cover only part of the genome.
        wanted = min(
            chromosomes.isin(ours["chromosome"].unique()).sum(),
            ours["chromosome"].isin(chromosomes.unique()).sum(),
        )
    if (found := np.count_nonzero(rows >= 0)) < MIN_FOUND_SHARE * wanted:
        raise BadInputError(
            f"Only {found:,} of {name}'s {len(variants):,} variants have an LD score. Check that "
            "both use the same kind of id, such as rsIDs, or positions on the same genome build."
        )
    return rows
