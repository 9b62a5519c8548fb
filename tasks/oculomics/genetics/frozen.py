"""Fitted variant weights, kept so that they can score the genotypes of a later release."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from oculomics.errors import BadInputError
from oculomics.genetics import matching
from oculomics.genetics.genotypes import Genotypes, among_views
from oculomics.genetics.score import (
    mean_dosages,
    mean_heterozygosity,
    never_called,
    score,
    score_heterozygosity,
)

MAX_LOST_VARIANCE = 1 - matching.MIN_MATCH_RATE
CHECKED = 2_000
"""Frequencies are compared in at most this many people, and variants of each chromosome."""
FAR_FREQUENCY, MAX_FAR_SHARE = 0.25, 0.02
FREQUENCIES_FROM = 50
"""People. With fewer, chance alone moves frequencies that far."""
SURELY_SOME = 20
"""A count with this expectation is not 0 by chance."""
ORDER_REMEDY = (
    "Check the order of the genotype files' alleles, and `allele_order` in release.yaml, or "
    "retrain."
)


@dataclass(frozen=True)
class Weights:
    """Some scores' weights on some variants, usually one chromosome's."""

    variants: pd.DataFrame
    """With the training people's `mean_dosage`. A single score may also have `dominance`, which
    weighs heterozygosity, with `mean_heterozygosity`."""
    values: np.ndarray
    """`variants x scores`, per effect allele."""

    @classmethod
    def of(
        cls,
        view: Genotypes,
        values: np.ndarray,
        mean_dosage: np.ndarray,
        dominance: np.ndarray | None = None,
    ) -> Self:
        """Weights on a view's variants. With `dominance`, its people must be the training ones."""
        variants = view.variants.drop(columns="cm").assign(mean_dosage=mean_dosage.astype(float))
        if dominance is not None and dominance.any():
            variants["dominance"] = dominance[:, 0]
            variants["mean_heterozygosity"] = mean_heterozygosity(view)
        return cls(variants, values)

    def save(self, folder: Path) -> None:
        """Write a table and an array."""
        folder.mkdir(exist_ok=True)
        self.variants.to_parquet(folder / "variants.parquet", index=False, compression="zstd")
        np.save(folder / "weights.npy", np.ascontiguousarray(self.values))

    @classmethod
    def load_all(cls, folder: Path) -> list[Self]:
        """All that were saved under a folder, without reading the arrays."""
        return [
            cls(pd.read_parquet(path.with_name("variants.parquet")), np.load(path, mmap_mode="r"))
            for path in sorted(folder.rglob("weights.npy"))
        ]


def apply_weights(
    parts: Sequence[Weights], views: Sequence[Genotypes], name: str, main: slice = slice(None)
) -> tuple[np.ndarray, str | None]:
    """`people x scores` sums, and an account of the matching unless every variant is as it was.

    Variants are found by position and alleles. A lost one counts as its training mean, as a missing
    call does. It is bad input to lose many, or ones that carry much of the `main` scores' variance.
    """
    frozen = pd.concat([part.variants for part in parts], ignore_index=True)
    frozen = frozen.reindex(columns=frozen.columns.union(["dominance", "mean_heterozygosity"]))
    mean, dominance, heterozygosity = (
        frozen[[column]].fillna(0).to_numpy(float)
        for column in ("mean_dosage", "dominance", "mean_heterozygosity")
    )
    values = np.concatenate([part.values for part in parts])
    found = matching.match_again(frozen, pd.concat([view.variants for view in views]))
    found.require(len(frozen), name)
    is_lost = np.bincount(found.theirs, minlength=len(frozen)) == 0
    variance = (mean * (2 - mean) * np.square(values[:, main])).sum(axis=1)
    if (lost := variance[is_lost].sum() / (variance.sum() or 1)) > MAX_LOST_VARIANCE:
        raise BadInputError(
            f"The genotypes lack {is_lost.sum():,} of the {len(frozen):,} variants of {name}, "
            f"which carry {lost:.0%} of the score's variance; at most {MAX_LOST_VARIANCE:.0%} may "
            "be lost. Restore them, loosen `genetics.variants`, or retrain."
        )
    expected = np.where(found.is_swapped, 2 - mean[found.theirs, 0], mean[found.theirs, 0])
    matched = list(among_views(views, found.ours))
    _check_frequencies([(view, expected[own]) for view, own in matched], name)

    # In the weights' precision, a chromosome at a time, as training summed them.
    sums = np.zeros((views[0].n_people, values.shape[1]), values.dtype)
    for view, own in matched:
        rows = found.theirs[own]
        weights = np.where(found.is_swapped[own, None], -values[rows], values[rows])
        sums += score(view, weights, expected[own]).astype(sums.dtype)
        if len(bent := np.flatnonzero(dominance[rows])):
            rows = rows[bent]
            sums += score_heterozygosity(view[bent], dominance[rows], heterozygosity[rows, 0])
    # Counting the other allele turns w g into 2 w - w g.
    sums += 2 * values[found.theirs[found.is_swapped]].sum(axis=0, dtype=float)
    sums += mean[is_lost, 0] @ values[is_lost] + heterozygosity[is_lost, 0] @ dominance[is_lost]
    if not (is_lost.any() or found.is_swapped.any() or found.counts[matching.OTHER_STRAND]):
        return sums, None
    account = f"Of the {len(frozen):,} variants of {name}: {found}."
    if is_lost.any():
        account += f" The lost ones carry {lost:.1%} of the variance, and count as their means."
    return sums, account


def _check_frequencies(matched: Sequence[tuple[Genotypes, np.ndarray]], name: str) -> None:
    """Alleles that are labelled the wrong way round match well, and would turn every score over."""
    means = []
    for view, expected in matched:
        variants, people = (
            slice(0, None, -(-n // CHECKED)) for n in (len(expected), view.n_people)
        )
        sample = replace(view[variants], participant_ids=view.participant_ids.iloc[people])
        mean = mean_dosages(sample)
        uncalled = np.flatnonzero(mean == 0)[never_called(sample[mean == 0])]
        means.append(np.delete([mean, expected[variants]], uncalled, axis=1))
    found, trained = np.concatenate(means, axis=1)
    if (count := matched[0][0].n_people) < FREQUENCIES_FROM:
        _check_few(found, trained, count, name)
    elif (far := np.mean(np.abs(found - trained) / 2 > FAR_FREQUENCY)) > MAX_FAR_SHARE:
        raise BadInputError(
            f"{far:.0%} of the variants of {name} have an allele frequency that is over "
            f"{FAR_FREQUENCY} from the one in training. {ORDER_REMEDY}"
        )


def _check_few(found: np.ndarray, trained: np.ndarray, people: int, name: str) -> None:
    """A few people's mean dosages say nothing of one variant, and much of all together."""
    lean = trained - 1
    # It is about `lean @ lean`, or minus that if turned over. A dosage's variance is at most 1/2.
    agreement, noise = (found - 1) @ lean, np.sqrt(lean @ lean / 2)
    if agreement < min(0, lean @ lean - 4 * noise):
        raise BadInputError(
            f"At the variants of {name}, these people mostly have the allele that was the rarer "
            f"in training. {ORDER_REMEDY}"
        )
    without_alt = np.sum((1 - trained / 2) ** (2 * people))
    if without_alt > SURELY_SOME and not (found * people < 0.5).any():
        raise BadInputError(
            f"The genotypes have no variant of {name} at which everyone has the reference allele, "
            "so they seem to list only the sites that vary. Call them at every site."
        )
