"""Many polygenic scores in one pass over the genotypes."""

from collections.abc import Iterator

import numpy as np

from oculomics import threads
from oculomics.genetics.dosages import Dosages
from oculomics.genetics.genotypes import DENSE_CELLS, Genotypes


def score(
    genotypes: Genotypes, weights: np.ndarray, mean_dosage: np.ndarray | None = None
) -> np.ndarray:
    """`people x scores`: sums of ALT dosages times `variants x scores` weights.

    A missing call counts as `mean_dosage`. If that comes from the people who trained the weights,
    nobody's score depends on who else is scored. Without it, it is the mean of the people here.
    """

    def partial(span: slice) -> np.ndarray:
        total = np.zeros((genotypes.n_people, weights.shape[1]))
        for part, block in genotypes[span].blocks():
            mean = block.means() if mean_dosage is None else mean_dosage[span][part].astype(float)
            total += block.scores(weights[span][part], mean)
            total += mean @ weights[span][part]
        return total

    totals = np.zeros((genotypes.n_people, weights.shape[1]))
    for total in threads.in_order(partial, genotypes.spans()):
        totals += total
    return totals


def score_heterozygosity(
    genotypes: Genotypes, weights: np.ndarray, mean: np.ndarray | None = None
) -> np.ndarray:
    """The same for 1 - |dosage - 1|, whose `mean` stands in for a missing call."""
    totals = np.zeros((genotypes.n_people, weights.shape[1]))
    for span, block in _heterozygosity(genotypes):
        own = block.means() if mean is None else mean[span]
        totals += block.scores(weights[span], own) + own @ weights[span]
    return totals


def mean_heterozygosity(genotypes: Genotypes) -> np.ndarray:
    """Each variant's mean of 1 - |dosage - 1|, over the people with a call."""
    return np.concatenate([np.zeros(0), *(each.means() for _, each in _heterozygosity(genotypes))])


def mean_dosages(genotypes: Genotypes) -> np.ndarray:
    """Each variant's mean over the people with a call."""

    def partial(span: slice) -> np.ndarray:
        return np.concatenate([block.means() for _, block in genotypes[span].blocks()])

    return np.concatenate(list(threads.in_order(partial, genotypes.spans())))


def never_called(genotypes: Genotypes) -> np.ndarray:
    """For each variant, whether nobody has a call."""
    spans = genotypes.spans(1 + DENSE_CELLS // genotypes.n_people)
    parts = [(genotypes[span].read().dosages() < 0).all(axis=1) for span in spans]
    return np.concatenate([np.zeros(0, bool), *parts])


def _heterozygosity(genotypes: Genotypes) -> Iterator[tuple[slice, Dosages]]:
    for span in genotypes.spans(1 + DENSE_CELLS // genotypes.n_people):
        dosages = genotypes[span].read().dosages()
        yield span, Dosages(np.where(dosages < 0, -9, 1 - np.abs(dosages - 1)))
