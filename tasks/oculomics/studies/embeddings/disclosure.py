"""What of the study's tables may leave the secure environment: in its report and its export."""

from collections.abc import Sequence

import pandas as pd

from oculomics.report.disclosure import (
    DECIMALS,
    SHARED,
    Rule,
    Tables,
    as_it_is,
    described,
    has_enough,
    rounded_counts,
    significant,
    told_counts,
    with_figures,
)


def _sized(labels: Sequence[str], figures: Sequence[str] = (), p: Sequence[str] = ()) -> Rule:
    """For rows that each rest on `n` people."""

    def rule(table: pd.DataFrame, tables: Tables) -> pd.DataFrame:
        told = with_figures(labels, figures)(table, tables).assign(n=rounded_counts(table["n"]))
        told = told.assign(**{name: significant(table[name]) for name in p})
        return told.dropna(subset="n") if figures else told

    return rule


def _associations(table: pd.DataFrame, _: Tables) -> pd.DataFrame:
    """A standard error is close to a formula of the counts, so it keeps only two figures."""
    figures = {
        name: table[name].astype(float).round(DECIMALS) for name in ("estimate", "unadjusted")
    }
    for name in "standard_error", "p_value", "p_bonferroni", "q_value", "hazards_p":
        figures[name] = significant(table[name])
    labels = ["modality", "embedding", "test", "family", "outcome", "title", "status", "is_hit"]
    return table[labels].join(pd.DataFrame(figures)[has_enough(table)]).assign(**told_counts(table))


def _imaging_bias(table: pd.DataFrame, _: Tables) -> pd.DataFrame:
    parts = []
    for modality, own in table.groupby("modality", sort=False):
        n, imaged = own[["n", "n_imaged"]].iloc[0]
        told = described(own, {"imaged": imaged, "not_imaged": n - imaged})
        tests = own.drop_duplicates("variable")[["variable", "test", "p_value"]]
        # A chi-squared p-value is a formula of the table's counts.
        tests["p_value"] = significant(tests["p_value"], 1)
        parts.append(told.merge(tests).assign(modality=modality))
    return pd.concat(parts) if parts else table.iloc[:0]


RULES: dict[str, Rule] = SHARED | {
    "image_flow": _sized(["modality", "position", "stage"]),
    "learning_curves": as_it_is("modality", "epoch", "fit_loss", "tune_loss"),
    "search_trials": as_it_is("modality", "trial", "ssim", "is_best", "settings"),
    "reconstruction_metrics": _sized(
        ["modality", "model", "split", "metric"], ["value", "ci_low", "ci_high"]
    ),
    "imaging_bias": _imaging_bias,
    "embedding_checks": _sized(
        ["modality", "embedding", "closest"],
        ["mean", "sd", "skewness", "kurtosis", "correlation"],
        ["normality_p"],
    ),
    "embedding_correlations": with_figures(["modality", "embedding", "other"], ["correlation"]),
    "associations": _associations,
    "trait_groups": as_it_is("modality", "family", "trait", "cluster"),
    "canonical_modes": _sized(
        ["modality", "method", "mode", "is_kept"],
        ["correlation", "unadjusted", "null_correlation", "validated"],
        ["p_value"],
    ),
    "canonical_loadings": with_figures(
        ["modality", "method", "mode", "side", "variable", "title"], ["loading", "weight"]
    ),
}
