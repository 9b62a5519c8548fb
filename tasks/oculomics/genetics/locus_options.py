"""What a study may set about its signals, loci and replication."""

from dataclasses import dataclass
from typing import Annotated

from oculomics.limits import Limits


@dataclass(frozen=True)
class Cojo:
    """Stepwise conditional and joint selection."""

    p_value: Annotated[float, Limits(gt=0, le=1e-3)] = 5e-8
    """A variant enters, and stays, only while its p-value given the others is below this."""
    window_kb: Annotated[int, Limits(gt=0)] = 1_500
    """Variants further apart than this are taken as independent."""
    max_collinearity: Annotated[float, Limits(gt=0, le=0.99)] = 0.9
    """Highest squared multiple correlation of a signal with the trait's other signals."""
    max_frequency_gap: Annotated[float, Limits(gt=0, le=1)] = 0.2
    """A result is left out if its allele frequency is further than this from the reference's."""
    min_reference_mac: Annotated[float, Limits(ge=1)] = 5
    """A variant is left out if the reference has fewer of its minor alleles than this."""
    allow_for_ld_error: bool = True
    """Widen errors by the sampling error of the LD. Without it, a small reference adds signals."""


@dataclass(frozen=True)
class Loci:
    """Merging the signals of all traits."""

    radius_kb: Annotated[int, Limits(ge=0)] = 500
    """A locus takes the signals that are within this distance of its lead."""


@dataclass(frozen=True)
class Replication:
    """Testing signals in other people."""

    alpha: Annotated[float, Limits(gt=0, lt=0.5)] = 0.05
    """The one-sided level, before and after Bonferroni's correction."""
