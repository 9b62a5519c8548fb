"""What a study may set about its genetics."""

from dataclasses import dataclass
from typing import Annotated, Literal

from oculomics.limits import Limits

Share = Annotated[float, Limits(ge=0, le=1)]


@dataclass(frozen=True)
class VariantQc:
    """Which variants are kept. Only biallelic, autosomal ones ever are."""

    min_maf: Annotated[float, Limits(ge=0, lt=0.5)] = 0.01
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

    count: Annotated[int, Limits(ge=1, le=40)] = 10
    """How many adjust the GWAS and the LD."""
    people: Annotated[int, Limits(ge=100)] = 20_000
    """At most this many unrelated development people fit them. Everyone is projected."""


@dataclass(frozen=True)
class Gwas:
    """The association tests."""

    model: Literal["single-step", "two-step"] = "single-step"
    """`two-step` is REGENIE's method, which allows for relatives and gains power."""
    engine: Literal["builtin", "regenie", "plink2"] = "builtin"
    """Ours, or the named program. plink2 has no two-step model."""
    rank_normalise: bool = False
    """Replace each quantitative trait by the normal scores of its ranks."""
    min_mac: Annotated[float, Limits(ge=0)] = 5
    """A variant is tested only if its minor allele count among a trait's people reaches this."""
    firth_below_p: Annotated[float, Limits(gt=0, le=1)] = 0.01
    """A binary trait's results under this p-value are refitted with Firth's penalty."""
    block_size: Annotated[int, Limits(ge=10, le=10_000)] = 1_000
    """Variants in each ridge regression of the two-step model."""

    def __post_init__(self) -> None:
        if (self.model, self.engine) == ("two-step", "plink2"):
            raise ValueError("plink2 has no two-step model. Use the builtin or regenie engine")


@dataclass(frozen=True)
class LdWindow:
    """Variants further apart than this are taken as independent."""

    window_cm: Annotated[float, Limits(gt=0)] = 3.0
    """The window, where the genotypes have a genetic map."""
    window_kb: Annotated[int, Limits(gt=0)] = 3_000
    """The window, where they have none."""


@dataclass(frozen=True)
class LdReference(LdWindow):
    """Linkage disequilibrium, from the cohort's development people or from a panel."""

    people: Annotated[int, Limits(ge=100)] = 20_000
    """At most this many unrelated development people are used."""
    panel: tuple[str, ...] = ()
    """Genotype files to use instead, relative to the study file. Other variants get no weight."""


@dataclass(frozen=True)
class Ldpred:
    """LDpred2's models."""

    model: Literal["grid", "auto", "infinitesimal"] = "grid"
    """`grid` tries each p on tuning people, `auto` learns p, and `infinitesimal` takes it as 1."""
    p: Annotated[tuple[Annotated[float, Limits(gt=0, le=1)], ...], Limits(min_length=1)] = (
        *(1.0, 0.3, 0.1, 0.03, 0.01, 0.003, 0.001),
    )
    """The grid's shares of causal variants."""
    burn_in: Annotated[int, Limits(ge=0)] = 50
    """The grid's sweeps that are discarded."""
    sweeps: Annotated[int, Limits(gt=0)] = 100
    """The grid's sweeps that are averaged."""
    auto_chains: Annotated[int, Limits(gt=0)] = 12
    """The auto model's chains, which start from different values of p."""
    auto_burn_in: Annotated[int, Limits(ge=0)] = 300
    """Its sweeps that are discarded."""
    auto_sweeps: Annotated[int, Limits(gt=0)] = 200
    """Its sweeps that are averaged."""
