"""Finding an outside file's variants among ours, by position and alleles."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from oculomics.errors import BadInputError

MIN_MATCH_RATE = 0.75
STRAND_EVIDENCE, STRAND_DISSENT = 10, 0.005
"""Unambiguous SNPs show the strand if there are this many, and at most this share disagree."""
OTHER_STRAND = "of those on the other strand"
COMPLEMENT = {"A": "T", "C": "G", "G": "C", "T": "A"}


@dataclass(frozen=True)
class Matches:
    """Pairs of rows, in the order of our variants. No row of either table appears twice."""

    theirs: np.ndarray
    ours: np.ndarray
    is_swapped: np.ndarray
    """Their effect allele is our other allele."""
    counts: dict[str, int]
    """What became of their rows."""
    moved: int
    """Unmatched rows whose id we have at another position."""

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {what}" for what, count in self.counts.items() if count)

    def without(self, ours: np.ndarray, cause: str) -> Self:
        """Less the pairs that have these of our rows."""
        kept = ~np.isin(self.ours, ours)
        counts = self.counts | {"matched": int(kept.sum()), cause: int((~kept).sum())}
        pairs = self.theirs[kept], self.ours[kept], self.is_swapped[kept]
        return type(self)(*pairs, counts, self.moved)

    def require(self, wanted: int, name: str, build: str | None = None) -> None:
        """Refuse a file that would give a quiet, bad score."""
        if len(self.ours) >= MIN_MATCH_RATE * max(wanted, 1):
            return
        declared = f" The file's positions are on {build}." if build else ""
        cause = "Check that both are on the same genome build, and cover the same variants."
        if self.moved > len(self.ours):
            cause = (
                f"{self.moved:,} have the same id at another position, so the genome builds "
                "differ. Use a file on the genotypes' build."
            )
        raise BadInputError(
            f"Only {len(self.ours):,} of {wanted:,} variants match between {name} and the "
            f"genotypes ({len(self.ours) / max(wanted, 1):.1%}), and {MIN_MATCH_RATE:.0%} must: "
            f"{self}. {cause}{declared}"
        )


def match(theirs: pd.DataFrame, ours: pd.DataFrame, *, drop_ambiguous: bool = False) -> Matches:
    """Both have `chromosome`, `position`, `rsid`, `effect_allele` and `other_allele`.

    A row of theirs with no position (0) goes by `rsid`, and one with no other allele by its effect
    allele alone. A/T and C/G SNPs are kept only if the rest of the file shows its strand.
    """
    left, right = _candidates(theirs, ours)
    alleles = [t[c] for t in (theirs, ours) for c in ("effect_allele", "other_allele")]
    (e, o, alt, ref), complement = _coded(alleles, [left, left, right, right])
    is_ambiguous, is_snp = complement[alt] == ref, (complement[alt] >= 0) & (complement[ref] >= 0)
    as_written = (e == alt) & ((o == ref) | (o < 0)), (e == ref) & ((o == alt) | (o < 0))
    is_written = as_written[0] | as_written[1]
    e, o = complement[e], complement[o]
    reversed_ = is_snp & (e == alt) & (o == ref), is_snp & (e == ref) & (o == alt)
    is_flipped = (reversed_[0] | reversed_[1]) & ~np.isin(left, left[is_written])
    forward, backward = (is_written & is_snp & ~is_ambiguous & (o >= 0)).sum(), is_flipped.sum()
    is_known = max(forward, backward) >= STRAND_EVIDENCE and not drop_ambiguous
    is_known &= min(forward, backward) <= STRAND_DISSENT * max(forward, backward)
    is_turned = is_written & is_ambiguous & (backward > forward)
    is_swapped = np.where(is_flipped, reversed_[1], as_written[1] ^ is_turned)

    fits = is_written | is_flipped
    is_sure = fits & (is_known | ~is_ambiguous)
    is_alone = [np.bincount(rows, is_sure)[rows] == 1 for rows in (left, right)]
    kept = np.flatnonzero(is_sure & is_alone[0] & is_alone[1])
    kept = kept[np.argsort(right[kept])]
    found, fitting, sure = (
        np.count_nonzero(np.bincount(left[mask])) for mask in (slice(None), fits, is_sure)
    )
    counts = {
        "matched": len(kept),
        "of those with alleles swapped": is_swapped[kept].sum(),
        OTHER_STRAND: (is_flipped | is_turned)[kept].sum(),
        "of those A/T or C/G": is_ambiguous[kept].sum(),
        "dropped as A/T or C/G": fitting - sure,
        "dropped as duplicates": sure - len(kept),
        "with other alleles": found - fitting,
        "not found": len(theirs) - found,
    }
    moved = _count_moved(theirs, ours, left) if len(kept) < found / 2 + len(theirs) / 4 else 0
    return Matches(left[kept], right[kept], is_swapped[kept], counts, moved)


def match_again(earlier: pd.DataFrame, ours: pd.DataFrame) -> Matches:
    """As `match`, for variants from an earlier release of the same genotypes.

    Unless the strand has changed, a variant that is written exactly as it was is the same one. That
    keeps what `match` would drop, such as an insertion and a deletion at one position.
    """
    found = match(earlier, ours)
    if found.counts[OTHER_STRAND] > STRAND_DISSENT * len(found.ours):
        return found
    keys = ["chromosome", "position", "effect_allele", "other_allele"]
    left, right = (
        table[keys].reset_index(drop=True).drop(taken).reset_index()
        for table, taken in ((earlier, found.theirs), (ours, found.ours))
    )
    same = left.drop_duplicates(keys, keep=False).merge(
        right.drop_duplicates(keys, keep=False), on=keys
    )
    theirs, rows = np.append(found.theirs, same["index_x"]), np.append(found.ours, same["index_y"])
    is_swapped, order = np.append(found.is_swapped, np.zeros(len(same), bool)), np.argsort(rows)
    counts = {name: n for name, n in found.counts.items() if name.startswith("of those")}
    counts = {"matched": len(rows)} | counts | {"unmatched": len(earlier) - len(rows)}
    return Matches(theirs[order], rows[order], is_swapped[order], counts, found.moved)


def with_both_alleles(ours: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Our variants, with the allele that nobody here carries taken from the known variant there.

    A file of a few people often names only the allele that they have, and writes `.` for the other.
    """
    place, alleles = ["chromosome", "position"], ["effect_allele", "other_allele"]
    alone = known[[*place, *alleles]].drop_duplicates().drop_duplicates(place, keep=False)
    theirs = ours[place].merge(alone, how="left").set_axis(ours.index)
    first, second = (theirs[name] for name in alleles)
    turned = first.map(COMPLEMENT), second.map(COMPLEMENT)
    ours = ours.copy()
    for absent, present in alleles, alleles[::-1]:
        # As written before the other strand, so that `match` alone decides an A/T or C/G SNP's.
        for one, other in (first, second), (second, first), turned, turned[::-1]:
            fits = (ours[absent] == ".") & (ours[present] == one) & other.notna()
            ours[absent] = ours[absent].mask(fits, other)
    return ours


def listed(variants: pd.DataFrame, wanted: pd.DataFrame) -> np.ndarray:
    """Indices of the variants that a list names, by position where it has one, or else by id."""
    return np.unique(_candidates(wanted, variants)[1])


def _candidates(theirs: pd.DataFrame, ours: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of rows at the same place."""
    placed = theirs["position"].to_numpy() > 0
    keys = [
        t["chromosome"].to_numpy(np.int64) << 32 | t["position"].to_numpy() for t in (theirs, ours)
    ]
    if not placed.all():
        names = pd.concat([theirs["rsid"], ours["rsid"].mask(ours["rsid"] == ".")]).factorize()[0]
        by_name = np.where(placed, -1, names[: len(theirs)]), names[len(theirs) :]
        pairs = _equal(np.where(placed, keys[0], -1), keys[1]), _equal(*by_name)
        left, right = np.concatenate(pairs, axis=1)
        return left, right
    return _equal(*keys)


def _equal(theirs: np.ndarray, ours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair of rows with the same key, unless it is negative."""
    order = np.argsort(ours, kind="stable")
    low, high = (np.searchsorted(ours[order], theirs + step) for step in (0, 1))
    count = (high - low) * (theirs >= 0)
    left = np.repeat(np.arange(len(theirs)), count)
    return left, order[np.arange(len(left)) + (low - count.cumsum() + count)[left]]


def _coded(columns: list[pd.Series], rows: list[np.ndarray]) -> tuple[list[np.ndarray], np.ndarray]:
    """Some rows' alleles as shared numbers, and each number's complement. -1 stands for none."""
    known = {base: number for number, base in enumerate(COMPLEMENT)}
    coded = []
    for column, own in zip(columns, rows, strict=True):
        codes, distinct = column.factorize()
        # Only bases are the same in either case. Some files have alleles named D and d.
        names = [name if name.strip("ACGTacgt") else name.upper() for name in distinct]
        numbers = [known.setdefault(name, len(known)) for name in names]
        coded.append(np.array([*numbers, -1])[codes[own]])
    return coded, np.array([*(known.get(COMPLEMENT.get(name, ""), -1) for name in known), -1])


def _count_moved(theirs: pd.DataFrame, ours: pd.DataFrame, found: np.ndarray) -> int:
    lost = theirs[~np.isin(np.arange(len(theirs)), found) & (theirs["position"] > 0)]
    return len(np.unique(_candidates(lost.assign(position=0), ours)[0]))
