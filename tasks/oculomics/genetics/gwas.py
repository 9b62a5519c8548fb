"""Every trait tested together, in one pass over the genotypes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from oculomics import threads
from oculomics.genetics.blocks import Block
from oculomics.genetics.firth import Firth
from oculomics.genetics.genotypes import Genotypes
from oculomics.genetics.null_models import linear_panel, logistic_panel
from oculomics.genetics.options import Gwas
from oculomics.genetics.score_tests import BETA, DF, FIELDS, SE, Tester
from oculomics.genetics.significance import log10_p
from oculomics.genetics.stored import Background
from oculomics.genetics.traits import Traits


@dataclass(frozen=True)
class Associations:
    """A run of variants on one chromosome. Arrays are `variants x traits`, per ALT allele."""

    variants: pd.DataFrame
    beta: np.ndarray
    """In the trait's units or as a log odds ratio. It is NaN where there was no test."""
    se: np.ndarray
    n: np.ndarray
    frequency: np.ndarray
    log10_p: np.ndarray
    """Minus the logarithm of the p-value."""


def run_gwas(
    chromosomes: Sequence[Genotypes],
    traits: Traits,
    options: Gwas,
    background: Background | None = None,
) -> Iterator[Associations]:
    """Test every variant, adjusted for the other chromosomes if their background is given.

    A person with no call is left out of that variant's test. Without a background, quantitative
    traits get least squares. Everything else gets a score test, whose `beta` is one Newton step
    from the null model, and a binary trait's small p-values are then refitted by Firth's method.
    """
    kinds = [_Kind(*kind, options, background) for kind in traits.kinds()]

    def jobs() -> Iterator[tuple[Genotypes, list[_Tests]]]:
        for genotypes in chromosomes:
            tests = [kind.on(genotypes.chromosome) for kind in kinds]
            yield from ((genotypes[span], tests) for span in genotypes.spans())

    def test(job: tuple[Genotypes, list[_Tests]]) -> Associations:
        genotypes, tests = job
        out = np.full((len(FIELDS), genotypes.n_variants, len(traits.is_binary)), np.nan, "f4")
        for span, block in genotypes.blocks():
            for each in tests:
                each.run(block, out[:, span])
        out[DF] = log10_p((out[BETA] / out[SE]).ravel(), out[DF].ravel()).reshape(out.shape[1:])
        return Associations(genotypes.variants, *out)

    return threads.in_order(test, jobs())


@dataclass(frozen=True)
class _Tests:
    places: np.ndarray
    people: np.ndarray
    tester: Tester
    firth: Firth | None = None
    firth_above: float = np.inf

    def run(self, block: Block, out: np.ndarray) -> None:
        block = block.of_people(self.people)
        self.tester.test(block, out, self.places)
        if not self.firth:
            return
        for trait, place in enumerate(self.places):
            beta, se = out[BETA, :, place], out[SE, :, place]
            if len(strong := np.flatnonzero(np.abs(beta) > self.firth_above * se)):
                beta[strong], se[strong] = self.firth.refit(block, trait, strong, beta[strong])


class _Kind:
    """The binary traits or the quantitative ones, with what every chromosome shares."""

    def __init__(
        self,
        places: np.ndarray,
        people: np.ndarray,
        traits: Traits,
        options: Gwas,
        background: Background | None,
    ) -> None:
        self.places, self.people, self.traits = places, people, traits
        self.options, self.background = options, background
        is_binary = traits.is_binary[0]
        self.linear = None if is_binary else linear_panel(traits.values, traits.covariates)
        self.shared = None if background else self._fit(None)

    def on(self, chromosome: int) -> _Tests:
        if self.background:
            return self._fit(self.background.without(chromosome)[self.places][:, self.people].T)
        assert self.shared
        return self.shared

    def _fit(self, offsets: np.ndarray | None) -> _Tests:
        options, traits = self.options, self.traits
        if self.linear:
            panel = self.linear if offsets is None else self.linear.less(offsets)
            tester = Tester(panel, options.min_mac, exact=offsets is None)
            return _Tests(self.places, self.people, tester)
        panel, penalised = logistic_panel(traits.values, traits.covariates, offsets)
        return _Tests(
            self.places,
            self.people,
            Tester(panel, options.min_mac, exact=False),
            Firth(panel, traits.values, penalised),
            -NormalDist().inv_cdf(options.firth_below_p / 2),
        )
