"""Many traits' heritabilities and genetic correlations, by LD score regression."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from oculomics import threads
from oculomics.errors import BadInputError
from oculomics.genetics.ldsc_alignment import Aligned, shared
from oculomics.genetics.ldsc_options import Ldsc
from oculomics.genetics.ldsc_regression import (
    TWO_STEP_CHI2,
    Design,
    fit_covariance,
    fit_heritability,
    with_error,
)
from oculomics.genetics.ldsc_scores import LdScores

MIN_VARIANTS = 500
HERITABILITY = ["h2", "h2_se", "intercept", "intercept_se", "mean_chi2", "n_variants", "status"]
CORRELATION = ["rg", "rg_se", "p_value", "covariance", "covariance_se", "intercept", "intercept_se"]
CORRELATION += ["n_variants", "status"]

Row = dict[str, Any]


def regress_traits(
    traits: Iterable[tuple[str, Aligned]],
    scores: LdScores,
    options: Ldsc,
    others: Mapping[str, Aligned] | None = None,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Each trait's `HERITABILITY`, and its `CORRELATION` with each of the others.

    All are single traits, as `each_trait` gives them. Only a few of `traits` are held at a time.
    A `status` is `ok`, `not_polygenic`, `no_heritability` or `too_few`.
    """
    columns = [scores.variants[name].to_numpy(float) for name in ("score", "weight_score")]
    if len(columns[0]) and not np.ptp(columns[0]):
        raise BadInputError("The LD scores do not vary, so no line fits. Use a denser panel's.")

    def analyse(named: tuple[str, Aligned]) -> tuple[Row, list[Row]]:
        name, trait = named
        with np.errstate(divide="ignore", invalid="ignore"):
            own = _heritability(trait, columns, scores.m, options)
            pairs = [
                {"trait": name, "other": other}
                | _correlation(*shared(trait, theirs), columns, scores.m, own["status"])
                for other, theirs in (others or {}).items()
            ]
        return {"trait": name} | own, pairs

    results = list(threads.in_order(analyse, traits))
    pairs = [pair for _, own in results for pair in own]
    return (
        pd.DataFrame([own for own, _ in results], columns=["trait", *HERITABILITY]),
        pd.DataFrame(pairs, columns=["trait", "other", *CORRELATION]),
    )


def _heritability(trait: Aligned, columns: list[np.ndarray], m: float, options: Ldsc) -> Row:
    chi2 = np.square(trait.z[0], dtype=float)
    row: Row = {"n_variants": len(chi2), "status": "too_few"}
    if np.count_nonzero(chi2 < (TWO_STEP_CHI2 if options.two_step else np.inf)) < MIN_VARIANTS:
        return row
    scores, weight_scores = (column[trait.rows] for column in columns)
    design = Design.of(trait.n[0], scores, weight_scores, m)
    line = fit_heritability(chi2, design, two_step=options.two_step)
    row["h2"], row["h2_se"] = with_error(line.slope)
    row["intercept"], row["intercept_se"] = with_error(line.intercept)
    status = "ok" if (mean := chi2.mean()) > options.min_mean_chi2 else "not_polygenic"
    return row | {"mean_chi2": mean, "status": status}


def _correlation(a: Aligned, b: Aligned, columns: list[np.ndarray], m: float, status: str) -> Row:
    """Both heritabilities are fitted again in one step, so that all three lines share blocks."""
    row: Row = {"n_variants": len(a.rows)}
    if len(a.rows) < MIN_VARIANTS or status != "ok":
        return row | {"status": "too_few" if len(a.rows) < MIN_VARIANTS else status}
    scores, weight_scores = (column[a.rows] for column in columns)
    variances, h2 = np.ones(len(a.rows)), []
    for trait in a, b:
        design = Design.of(trait.n[0], scores, weight_scores, m)
        line = fit_heritability(np.square(trait.z[0], dtype=float), design)
        variances *= line.expected_chi2(design)
        h2.append(line.slope)
    design = Design.of(np.sqrt(a.n[0] * b.n[0]), scores, weight_scores, m)
    line = fit_covariance(np.multiply(a.z[0], b.z[0], dtype=float), design, variances)
    row["covariance"], row["covariance_se"] = with_error(line.slope)
    row["intercept"], row["intercept_se"] = with_error(line.intercept)
    if not np.min(h2) > 0:
        return row | {"status": "no_heritability"}
    rg, se = with_error(line.slope / np.sqrt(h2[0] * h2[1]))
    p = math.erfc(abs(rg / se) / math.sqrt(2))
    return row | {"rg": rg, "rg_se": se, "p_value": p, "status": "ok"}
