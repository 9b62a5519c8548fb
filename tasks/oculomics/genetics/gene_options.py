"""What a study may set about its tests of genes and gene sets."""

from dataclasses import dataclass
from typing import Annotated

from oculomics.limits import Limits


@dataclass(frozen=True)
class GeneAnalysis:
    """The test of each gene."""

    window_kb: Annotated[float, Limits(ge=0, le=1_000)] = 0
    """A gene also takes the variants within this distance of either end."""
    correlation_kb: Annotated[int, Limits(gt=0)] = 5_000
    """Genes further apart than this are taken as independent."""


@dataclass(frozen=True)
class SetAnalysis:
    """The competitive test of each gene set."""

    min_genes: Annotated[int, Limits(ge=1)] = 2
    """A set is tested only if this many of its genes were."""
