"""What a GWAS is run on."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Traits:
    """Traits and covariates, with a row for each person of the genotypes, in their order."""

    values: np.ndarray
    """`people x traits`. NaN leaves a person out of that trait's test."""
    is_binary: np.ndarray
    """For each trait: whether it is 1 for a case and 0 for a control."""
    covariates: np.ndarray
    """`people x covariates`, without an intercept."""

    def kinds(self) -> Iterator[tuple[np.ndarray, np.ndarray, Self]]:
        """The binary traits, then the rest: their indices, their people's, and those alone."""
        for is_kind in (self.is_binary, ~self.is_binary):
            values = self.values if is_kind.all() else self.values[:, is_kind]
            if len(people := np.flatnonzero(~np.isnan(values).all(axis=1))):
                values = values if len(people) == len(values) else values[people]
                own = type(self)(values, self.is_binary[is_kind], self.covariates[people])
                yield np.flatnonzero(is_kind), people, own

    def rank_normalised(self) -> Self:
        """Quantitative traits as normal scores, by Blom's formula, with ties sharing a rank."""
        from scipy.special import ndtri

        ranks = pd.DataFrame(self.values).rank()
        scores = ndtri(((ranks - 3 / 8) / (ranks.count() + 1 / 4)).to_numpy())
        return replace(self, values=np.where(self.is_binary, self.values, scores))

    @property
    def effective_n(self) -> np.ndarray:
        """Each trait's people, or 4 / (1/cases + 1/controls)."""
        n, cases = (~np.isnan(self.values)).sum(axis=0), (self.values == 1).sum(axis=0)
        sizes: np.ndarray = np.where(self.is_binary, 4 * cases * (n - cases) / np.maximum(n, 1), n)
        return sizes
