"""Summary statistics in GWAS-SSF, or from REGENIE, plink2, BOLT-LMM, fastGWA, METAL or FinnGen."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from oculomics.errors import BadInputError
from oculomics.release.tabular import require_header
from oculomics.release.variant_files import VariantFile

ALLELES = (
    ("effect_allele", "other_allele"),
    ("allele1", "allele0"),
    ("a1", "a2"),
    ("a1", "ref", "alt"),
    # Only METAL's, since SAIGE has the same two names and counts the second.
    ("allele1", "allele2", "markername", "direction"),
    ("alt", "ref", "sebeta"),
)
"""The effect allele's column and the other's, then any more that identify the layout."""
BETA, RATIO = ("beta", "effect"), ("odds_ratio", "or", "hazard_ratio")
SE = ("standard_error", "se", "log(or)_se", "stderr", "sebeta")
P = ("p_value", "p", "p-value", "pval", "p_bolt_lmm", "p_bolt_lmm_inf")
LOG10_P = ("neg_log_10_p_value", "log10p", "log10_p", "neg_log10_p", "mlogp")
N = ("n_eff", "neff", "n", "obs_ct", "totalsamplesize")
FREQUENCY = ("effect_allele_frequency", "a1freq", "a1_freq", "af1", "freq1", "af_alt")
WANTED = {*BETA, *RATIO, *SE, *P, *LOG10_P, *N, *FREQUENCY, "ci_lower", "ci_upper", "test"}
WANTED |= {name for layout in ALLELES for name in layout}


def read_sumstats(path: Path, more: Mapping[str, Sequence[str]] | None = None) -> pd.DataFrame:
    """Each variant's place and alleles, with `beta`, `se`, `n`, `frequency` and `log10_p`.

    `beta` is per effect allele, and the log of a ratio. What a row lacks is NaN. `more` asks for
    other columns of numbers, each by the names that a file may give it.
    """
    more = more or {}
    wanted = WANTED.union(*more.values())
    header = require_header(
        path, {layout[0] for layout in ALLELES}.__contains__, "effect_allele, A1 or ALLELE1"
    )
    file = VariantFile(header, lambda n: n.removeprefix("hm_") in wanted or n == "hm_chrom")
    if "hm_effect_allele" in file.columns:  # The GWAS Catalog's older, harmonised layout.
        file.columns |= {n[3:]: cells for n, cells in file.columns.items() if n.startswith("hm_")}
        file.columns["hm_chr"] = file.cells("hm_chrom")
    layout = next((names for names in ALLELES if file.columns.keys() >= {*names}), None)
    if not (layout and file.first(BETA + RATIO)):
        raise BadInputError(
            f"{path.name} does not say which allele has what effect, in a layout that we know. "
            "Name its columns effect_allele, other_allele, beta or odds_ratio, and standard_error."
        )
    effect, other = file.text(layout[0]), file.text(layout[1])
    if layout[:2] == ("a1", "ref"):
        other = other.mask(other == effect, file.text("alt"))
    table = file.places().assign(effect_allele=effect, other_allele=other, **_statistics(file))
    table = table.assign(**{name: file.numbers(*names) for name, names in more.items()})
    if "test" in file.columns:  # The other rows are covariates' effects.
        table = table[file.text("test").str.upper().isin(["ADD", "ADD-CONDTL"])]
    return table.reset_index(drop=True)


def _statistics(file: VariantFile) -> dict[str, np.ndarray]:
    ratio, p, frequency = (file.numbers(*names) for names in (RATIO, P, FREQUENCY))
    for is_bad, names, fault in (
        (ratio < 0, RATIO, "negative ratios. If they are logarithms, name the column beta"),
        ((p < 0) | (p > 1), P, "p-values outside 0 to 1. Correct them, or rename the column"),
        ((frequency < 0) | (frequency > 1), FREQUENCY, "frequencies outside 0 to 1. Correct them"),
    ):
        if is_bad.any():
            raise BadInputError(
                f"{file.name}, column {file.first(names)}: {is_bad.sum():,} {fault}."
            )
    beta, se, log10_p = (file.numbers(*names) for names in (BETA, SE, LOG10_P))
    with np.errstate(divide="ignore", invalid="ignore"):
        is_ratio = np.isnan(beta)
        beta = np.where(is_ratio, np.log(ratio), beta)
        log10_p = np.where(np.isnan(log10_p), -np.log10(p), log10_p)
        if np.isnan(se).any():
            se = np.where(np.isnan(se), _implied_error(file, beta, log10_p, is_ratio), se)
    if strongest := (np.isfinite(beta) & (beta != 0) & ~(se > 0) & np.isinf(log10_p)).sum():
        raise BadInputError(
            f"{file.name} has {strongest:,} rows with a p-value of 0 and no standard error, so its "
            "strongest results would be lost. Add standard_error or neg_log_10_p_value."
        )
    is_usable = np.isfinite(beta) & np.isfinite(se) & (se > 0)
    beta, se = (np.where(is_usable, values, np.nan) for values in (beta, se))
    return {
        "beta": beta,
        "se": se,
        "n": file.numbers(*N),
        "frequency": frequency,
        "log10_p": log10_p,
    }


def _implied_error(
    file: VariantFile, beta: np.ndarray, log10_p: np.ndarray, is_ratio: np.ndarray
) -> np.ndarray:
    """From the p-value, or else from a ratio's 95% interval."""
    from scipy.special import ndtri, ndtri_exp

    by_p = np.abs(beta / ndtri_exp(-log10_p * np.log(10) - np.log(2)))
    by_interval = np.log(file.numbers("ci_upper") / file.numbers("ci_lower")) / (2 * ndtri(0.975))
    se: np.ndarray = np.where(np.isfinite(by_p) & (by_p > 0) | ~is_ratio, by_p, by_interval)
    return se
