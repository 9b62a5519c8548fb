"""What a study may set about its genetics."""

from dataclasses import dataclass
from typing import Annotated

from annotated_types import Ge, Gt, Interval, MinLen

Share = Annotated[float, Interval(ge=0, le=1)]


@dataclass(frozen=True)
class VariantQc:
    """Which variants are kept. Only biallelic, autosomal ones ever are."""

    min_maf: Annotated[float, Interval(ge=0, lt=0.5)] = 0.01
    """Lowest minor allele frequency."""
    min_call_rate: Share = 0.95
    """Lowest share of people with a call or a dosage."""
    min_imputation_r2: Share = 0.8
    """Lowest imputation quality, from the INFO file, or else as MaCH's r2 of the dosages."""
    min_hwe_p: Share = 1e-15
    """Tests only for too many heterozygotes, since mixed ancestry alone gives too few."""


@dataclass(frozen=True)
class Components:
    """Principal components of ancestry."""

    count: Annotated[int, Interval(ge=1, le=40)] = 10
    """How many adjust the GWAS and the LD."""
    people: Annotated[int, Ge(100)] = 20_000
    """At most this many unrelated development people fit them. Everyone is projected."""


@dataclass(frozen=True)
class LdReference:
    """Linkage disequilibrium, from the cohort's own development people."""

    window_kb: Annotated[int, Gt(0)] = 3_000
    """Variants further apart than this are taken as independent."""
    people: Annotated[int, Ge(100)] = 20_000
    """At most this many unrelated development people are used."""


@dataclass(frozen=True)
class LdpredGrid:
    """LDpred's Gibbs sampler."""

    p: Annotated[tuple[Annotated[float, Interval(gt=0, le=1)], ...], MinLen(1)] = (
        *(1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001),
    )
    """Candidate shares of causal variants."""
    burn_in: Annotated[int, Ge(0)] = 50
    """Sweeps that are discarded."""
    sweeps: Annotated[int, Gt(0)] = 100
    """Sweeps that are averaged."""
