"""What the methods ask of a block of genotypes, however it is held."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np


@dataclass(frozen=True)
class Sums:
    """Sums over called people of x = `sign` * (dosage - `mean`) + `shift`, for each variant."""

    products: np.ndarray
    """`variants x columns`, of x times each column."""
    squares: np.ndarray
    """`variants x weights`, of x squared times each weight."""
    mean: np.ndarray
    sign: np.ndarray
    shift: np.ndarray
    uncalled: np.ndarray
    """The people with no call, one variant after another."""
    uncalled_counts: np.ndarray


class Block(Protocol):
    """`variants x people` dosages of the ALT allele."""

    def of_people(self, people: np.ndarray) -> Self:
        """The people at these indices."""

    def means(self) -> np.ndarray:
        """Each variant's mean over the people with a call, or 0 if there is none."""

    def centred(self, variants: np.ndarray | slice = ...) -> np.ndarray:
        """Float32 dosages less their mean, and 0 where there is no call."""

    def dosages(self) -> np.ndarray:
        """Float32 dosages, and -9 where there is no call."""

    def sums(self, columns: np.ndarray, weights: np.ndarray) -> Sums:
        """What a GWAS needs, given two matrices with a row for each person."""

    def scores(self, weights: np.ndarray, mean: np.ndarray) -> np.ndarray:
        """`people x scores`: weighted sums of dosages less `mean`, over the called variants."""
