"""Step 1 of REGENIE's method (Mbatchou et al. 2021): what the rest of the genome predicts."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from oculomics import threads
from oculomics.errors import BadInputError
from oculomics.genetics import ridge, stacking
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.null_models import (
    fit_logistic,
    linear_panel,
    orthonormal_basis,
    with_intercept,
)
from oculomics.genetics.plink2 import scratch
from oculomics.genetics.stored import Background, allocate
from oculomics.genetics.traits import Traits

FOLDS = 5
LEAVE_ONE_OUT_BELOW = 5_000
"""People, for binary traits, whose folds would be short of cases."""
MAX_VARIANTS = 1_000_000
SCRATCH_BYTES = 2**36
"""Traits are taken in batches whose block predictions fit in this much disk."""

log = logging.getLogger(__name__)


def fit_background(
    chromosomes: Sequence[Genotypes], traits: Traits, block_size: int, folder: Path
) -> Background:
    """Fit block ridges, stack them, and store leave-one-chromosome-out predictions in a folder."""
    if (variants := sum(each.n_variants for each in chromosomes)) > MAX_VARIANTS:
        raise BadInputError(
            f"The two-step model's first step has {variants:,} variants, over the limit of "
            f"{MAX_VARIANTS:,}. Give it array calls or a list of variants."
        )
    predictions = allocate(folder, "predictions", len(chromosomes) + 1, *traits.values.T.shape)
    blocks = sum(len(list(each.spans(block_size))) for each in chromosomes)
    for places, people, kind in traits.kinds():
        order, folds = _folds(kind)
        views = [
            replace(each, participant_ids=each.participant_ids.iloc[people[order]])
            for each in chromosomes
        ]
        width = max(SCRATCH_BYTES // (4 * len(people) * blocks * len(ridge.HERITABILITIES)), 1)
        for batch in np.array_split(np.arange(len(places)), -(-len(places) // width)):
            own = Traits(
                kind.values[order][:, batch], kind.is_binary[batch], kind.covariates[order]
            )
            with scratch(folder) as working:
                for trait, parts in _fit(views, own, block_size, folds, working):
                    total = parts.sum(axis=0)
                    predictions[:, places[batch[trait]], people[order]] = [*total - parts, total]
    background = Background(np.array([each.chromosome for each in chromosomes]), predictions)
    background.save(folder)
    return background


def _folds(traits: Traits) -> tuple[np.ndarray, list[slice]]:
    """An order of people, and the runs of it that are folds.

    REGENIE cuts the file's own order. People are shuffled only if that order follows a trait.
    """
    people = len(traits.values)
    if traits.is_binary[0] and people < LEAVE_ONE_OUT_BELOW:
        return np.arange(people), []
    folds = [slice(*ends) for ends in pairwise([*np.arange(FOLDS) * (people // FOLDS), people])]
    counted = [~np.isnan(traits.values)]
    counted += [traits.values == value for value in (0, 1) if traits.is_binary[0]]
    counts = np.array([[each[fold].sum(axis=0) for each in counted] for fold in folds])
    if (counts < counts.mean(axis=0) / 4).any():
        return np.random.default_rng(0).permutation(people), folds
    return np.arange(people), folds


def _fit(
    chromosomes: Sequence[Genotypes],
    traits: Traits,
    block_size: int,
    folds: list[slice],
    working: Path,
) -> Iterator[tuple[int, np.ndarray]]:
    """Each trait's index, with its `chromosomes x people` predictions."""
    if not traits.is_binary[0]:  # As in REGENIE, a missing value counts as the mean in this step.
        mean = np.nansum(traits.values, axis=0) / np.maximum(traits.effective_n, 1)
        traits = replace(traits, values=np.where(np.isnan(traits.values), mean, traits.values))
    panel = linear_panel(traits.values, traits.covariates)
    basis = orthonormal_basis(traits.covariates).astype(np.float32)
    known = ~np.isnan(traits.values.T[panel.traits])[:, None]
    by_chromosome = [[each[span] for span in each.spans(block_size)] for each in chromosomes]
    blocks = [block for own in by_chromosome for block in own]
    variants, shrinkages = sum(block.n_variants for block in blocks), len(ridge.HERITABILITIES)
    ends = shrinkages * np.cumsum([0, *map(len, by_chromosome)])
    rows = [slice(*pair) for pair in pairwise(ends)]
    w = allocate(working, "blocks", len(known), ends[-1], len(basis))

    def level_0(number: int) -> None:
        centred = blocks[number].read().centred()
        predicted = ridge.predict_block(centred, basis, panel.residuals, folds, variants)
        w[:, number * shrinkages : (number + 1) * shrinkages] = _standardised(predicted, known)

    def level_1(test: int) -> tuple[int, np.ndarray]:
        trait, y = panel.traits[test], panel.residuals[:, test]
        if not y.any():
            return trait, np.zeros((len(rows), len(y)))
        if not traits.is_binary[trait]:
            return trait, stacking.stack_linear(w[test], y, folds, rows)
        y, used, offset = traits.values[:, trait], known[test, 0], np.zeros(len(y))
        offset[used] = fit_logistic(with_intercept(traits.covariates[used]), y[used], offset[used])
        return trait, stacking.stack_logistic(w[test], y, offset, folds, rows)

    for done, _ in enumerate(threads.in_order(level_0, range(len(blocks))), 1):
        if done % 25 == 0 or done == len(blocks):
            log.info("Fitted %d of %d blocks", done, len(blocks))
    return threads.in_order(level_1, range(len(known)))


def _standardised(predicted: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Among the people who have each trait. The rest get 0."""
    count = np.maximum(known.sum(axis=2), 2).astype(np.float32)
    predicted *= known
    predicted -= (predicted.sum(axis=2) / count)[..., None]
    predicted *= known
    sd = np.sqrt(np.vecdot(predicted, predicted) / (count - 1))
    predicted /= np.where(sd > 0, sd, 1)[..., None]
    return predicted
