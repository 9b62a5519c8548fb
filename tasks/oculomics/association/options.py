"""What a study may set about the analyses of two tables at once."""

from dataclasses import dataclass
from typing import Annotated

from oculomics.limits import Limits, Positive

Grid = Annotated[tuple[Positive, ...], Limits(min_length=1)]


@dataclass(frozen=True)
class Multivariate:
    """How both tables are prepared, and their modes judged."""

    winsor: Annotated[float, Limits(ge=0, lt=0.5)] = 0.01
    """Share of each variable's values, at either end, that are pulled in to the next."""
    max_missing: Annotated[float, Limits(ge=0, le=0.5)] = 0.2
    """A variable, and then a person, with a greater share of blanks is left out."""
    alpha: Annotated[float, Limits(gt=0, lt=1)] = 0.05
    """The level at which a mode is kept."""


@dataclass(frozen=True)
class Canonical(Multivariate):
    """Canonical correlation analysis."""

    permutations: Positive = 1_000
    """The least p-value is one over one more than this."""
    modes: Positive = 10
    """At most."""


@dataclass(frozen=True)
class SparsePls(Multivariate):
    """Sparse partial least squares. Every pairing of the two grids is tried for each component."""

    components: Positive = 3
    """At most."""
    keep_x: Grid = (5, 10, 20, 30, 50)
    """Candidate numbers of variables from the first table: the embeddings."""
    keep_y: Grid = (5, 10, 15, 25, 50)
    """Candidate numbers from the second: the metabolites."""
    folds: Annotated[int, Limits(ge=2)] = 5
    """Of the cross-validation that chooses among them."""
    repeats: Positive = 5
    """Times that the folds are dealt."""
