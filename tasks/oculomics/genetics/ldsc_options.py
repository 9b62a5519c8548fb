"""What may be set about LD score regression."""

from dataclasses import dataclass
from typing import Annotated

from oculomics.genetics.options import LdWindow, Share
from oculomics.limits import Limits

SCORE_WINDOW = LdWindow(window_cm=1.0, window_kb=1_000)
"""LDSC's usual one. A wider window adds the panel's sampling noise to every score."""


@dataclass(frozen=True)
class Ldsc:
    """Heritability and genetic correlation, by LD score regression."""

    min_maf: Annotated[float, Limits(ge=0, lt=0.5)] = 0.01
    """A variant's minor allele frequency must exceed this, where it is known."""
    min_info: Share = 0.9
    """Its imputation quality must exceed this, where it is known."""
    min_mean_chi2: Annotated[float, Limits(ge=0)] = 1.02
    """A trait gets genetic correlations only if its mean chi-squared exceeds this."""
    two_step: bool = True
    """Fit heritability's intercept to chi-squareds under 30, and then its slope to them all."""
    ignore_positions: bool = False
    """Join statistics to LD scores by id alone, so that their genome builds may differ."""
