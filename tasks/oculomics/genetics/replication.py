"""Whether discovered signals recur, in the same direction, in other people."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import ndtr

from oculomics.errors import BadInputError
from oculomics.genetics import matching
from oculomics.genetics.locus_options import Replication
from oculomics.genetics.stored import Sumstats

KEYS = ["chromosome", "position", "effect_allele", "other_allele"]


def look_up(
    signals: pd.DataFrame,
    discovery_variants: pd.DataFrame,
    variants: pd.DataFrame,
    sumstats: Sumstats,
    traits: Sequence[str],
    *,
    is_same_genotypes: bool = False,
) -> pd.DataFrame:
    """Add each signal's `replication_beta`, `_standard_error` and `_n`, for its effect allele.

    `variants` and `traits` name the replication's rows and columns. `discovery_variants` are all
    those of the signals' LD reference, since a few signals could show neither build nor strand.
    `is_same_genotypes` says that both come from one genotype file. What is absent gets NaN.
    """
    if sumstats.beta.shape != (len(variants), len(traits)):
        raise ValueError("The statistics need a row for each variant and a column for each trait.")
    column = pd.Index(traits).get_indexer(pd.Index(signals["trait"]))
    if absent := sorted(set(signals["trait"][column < 0])):
        raise BadInputError(f"The replication has no trait {', '.join(absent)}. Name them alike.")
    match = matching.match_again if is_same_genotypes else matching.match
    matches = match(variants, discovery_variants)
    here = variants["chromosome"].isin(discovery_variants["chromosome"].unique()).sum()
    matches.require(min(here or len(variants), len(discovery_variants)), "the replication")
    pairs = discovery_variants[KEYS].iloc[matches.ours].assign(pair=np.arange(len(matches.ours)))
    found = signals[KEYS].merge(pairs, how="left", validate="many_to_one")["pair"]
    is_found, pair = found.notna().to_numpy(), found.dropna().to_numpy(int)
    values = np.full((3, len(signals)), np.nan)
    for own, field in zip(values, (sumstats.beta, sumstats.se, sumstats.n), strict=True):
        whole = np.broadcast_to(field, sumstats.beta.shape)
        own[is_found] = whole[matches.theirs[pair], column[is_found]]
    values[0, is_found] *= np.where(matches.is_swapped[pair], -1, 1)
    beta, se, n = np.where(np.isfinite(values[0]) & (values[1] > 0), values, np.nan)
    return signals.assign(replication_beta=beta, replication_standard_error=se, replication_n=n)


def replicate(
    signals: pd.DataFrame,
    options: Replication = Replication(),  # noqa: B008
) -> pd.DataFrame:
    """Test what `look_up` found, for every chromosome together. Untested signals get NA.

    Marginal effects are compared on both sides. Bonferroni's correction counts the tested rows.
    """
    z = np.sign(signals["beta"]) * signals["replication_beta"]
    z /= signals["replication_standard_error"]
    p = ndtr(-z)
    corrected = (p * p.count()).clip(upper=1)
    verdicts = {
        "is_same_direction": z > 0,
        "is_nominal": p < options.alpha,
        "is_replicated": corrected < options.alpha,
    }
    return signals.assign(
        replication_p_value=p,
        replication_p_bonferroni=corrected,
        **{name: verdict.astype("boolean").mask(z.isna()) for name, verdict in verdicts.items()},
    )
