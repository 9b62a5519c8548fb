"""What of the study's tables may leave the secure environment: in its report, card and export."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from oculomics.cohort.small_counts import BASE, MIN_PEOPLE
from oculomics.evaluation.calibration import ratio_with_interval
from oculomics.report.disclosure import (
    COUNTS,
    DECIMALS,
    FEWEST_IN_SHARE,
    SHARED,
    Rule,
    Tables,
    apply_rules,
    as_it_is,
    counted,
    described,
    has_enough,
    rounded_counts,
    significant,
    to_decimals,
    told_counts,
    told_share,
    with_figures,
)
from oculomics.studies.risk.results import MODEL

BOUNDS = ["ci_low", "ci_high"]
ESTIMATE = ["value", *BOUNDS]
TAIL = 0.1
"""The share of people in each tail of an IGS's chi-squared test."""


def screen(tables: Tables) -> dict[str, pd.DataFrame]:
    """One release's tables, as they may be shown."""
    return apply_rules(tables, RULES)


def _decimals(table: pd.DataFrame, prefix: str = "") -> pd.Series:
    """An AUC is a multiple of one over cases times controls, which finer digits would show."""
    n, cases = (each.astype(float) for each in told_counts(table, prefix).values())
    pairs = (cases - MIN_PEOPLE) * (n - cases - (BASE - 1)).clip(lower=MIN_PEOPLE)
    return pd.Series(np.log10(pairs.fillna(n)).fillna(1).clip(1, DECIMALS).astype(int))  # type: ignore[attr-defined]


def _decimals_of_metric(table: pd.DataFrame, decimals: pd.Series) -> pd.Series:
    """One person moves a ratio of cases, or a correlation's interval, further than an AUC."""
    is_tender = table["metric"].astype(str).str.match("observed_to_expected|correlation")
    return decimals.mask(is_tender, decimals.clip(upper=DECIMALS - 1))


def _splits(table: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    """Only a group that has someone has a row, so a small one's row would tell it from none."""
    return counted("population", "split")(table, tables).dropna(subset="n")


def _metrics(*labels: str, drop_small: bool = False) -> Rule:
    def rule(table: pd.DataFrame, _: Tables) -> pd.DataFrame:
        counts, is_enough, metric = told_counts(table), has_enough(table), table["metric"]
        figures = table[ESTIMATE].astype(float).where(is_enough, axis=0)
        # These two intervals are formulas of the counts alone, which could be solved for them.
        figures.loc[(metric == "auc") & figures["value"].isin([0, 1]), BOUNDS] = np.nan
        for row in table.index[(metric == "observed_to_expected") & is_enough]:
            cases = counts["n_cases"][row]
            people = max(counts["n"][row], cases + MIN_PEOPLE)
            figures.loc[row] = list(ratio_with_interval(figures["value"][row], people, cases))
        decimals = _decimals_of_metric(table, _decimals(table))
        told = table[[*labels, "metric"]].assign(
            **{name: to_decimals(figures[name], decimals) for name in ESTIMATE},
            **counts,
            decimals=decimals,
        )
        is_p = metric == "chi_squared_p"
        told["value"] = told["value"].mask(is_p, significant(figures["value"]))
        n, cases = (table[name].astype(float) for name in COUNTS)
        has_thin_tails = is_p & (TAIL * np.minimum(cases, n - cases) < MIN_PEOPLE)
        return told[~has_thin_tails & (is_enough | (not drop_small))]

    return rule


def _architectures(table: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    told = _metrics("architecture", "is_chosen", *MODEL[1:])(table, tables)
    return told.assign(validation_auc=table["validation_auc"].astype(float).round(DECIMALS))


def _sized(table: pd.DataFrame, tables: Tables, **known: Any) -> pd.DataFrame:
    """The exact counts behind each row's model, in the table's order."""
    sizes = tables["model_metrics"].drop_duplicates(MODEL)[[*MODEL, *COUNTS]]
    keys = table.assign(**known)[MODEL].astype(str)
    found = keys.merge(sizes.astype(dict.fromkeys(MODEL, str)), how="left", on=MODEL)
    return found[COUNTS].astype(float).assign(controls=lambda t: t["n"] - t["n_cases"])


def _comparisons(table: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    ours, theirs = _sized(table, tables), _sized(table, tables, features=table["versus"])
    decimals = _decimals(ours).clip(upper=_decimals(theirs))
    told = table[[*MODEL, "versus"]].assign(
        **{name: to_decimals(table[name], decimals) for name in ("auc_gain", *BOUNDS)},
        p_value=significant(table["p_value"]),
        decimals=decimals,
    )
    return told[has_enough(ours) & has_enough(theirs)]


def _gate(table: pd.DataFrame, _: Tables) -> pd.DataFrame:
    decimals, figures = _decimals(table), ("candidate", "previous", "change", *BOUNDS)
    return table[["population", "metric", "passed"]].assign(
        **{name: to_decimals(table[name], decimals).where(has_enough(table)) for name in figures},
        **told_counts(table),
        decimals=decimals,
    )


def _steps(cases: np.ndarray, controls: np.ndarray) -> Iterator[int]:
    """The places in two running totals that part them into runs with enough of each."""
    passed = 0.0, 0.0
    for place, here in enumerate(zip(cases, controls, strict=True)):
        before = here[0] - passed[0], here[1] - passed[1]
        after = cases[-1] - here[0], controls[-1] - here[1]
        if min(before) >= FEWEST_IN_SHARE and (min(after) >= FEWEST_IN_SHARE or not any(after)):
            passed = here
            yield place
            if not any(after):
                return


def _calibration(table: pd.DataFrame, _: Tables) -> pd.DataFrame:
    """Neighbouring bins are merged until each has enough cases and controls."""
    rows = []
    for model, bins in table.sort_values("bin").groupby(MODEL, sort=False):
        n, start = bins["n"].to_numpy(float), 0
        cases, expected = (bins[name].to_numpy(float) * n for name in ("observed", "predicted"))
        for number, last in enumerate(_steps(cases.round().cumsum(), (n - cases).round().cumsum())):
            own, start = slice(start, last + 1), last + 1
            sums = expected[own].sum(), cases[own].sum()
            rows.append((*model, number, *(s / n[own].sum() for s in sums), n[own].sum()))
    merged = pd.DataFrame(rows, columns=[*MODEL, "bin", "predicted", "observed", "n"])
    return merged.sort_values([*MODEL, "bin"]).assign(
        predicted=significant(merged["predicted"]),
        observed=told_share(merged["observed"], merged["n"]),
        n=rounded_counts(merged["n"]),
    )


def _roc(table: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    """Points are skipped until each step has enough cases and controls."""
    points = table.join(_sized(table, tables)).dropna(subset="n").sort_values("false_positive_rate")
    kept: list[int] = []
    for _, own in points.groupby(MODEL):
        cases, controls = (
            (own[rate] * own[whole]).round().to_numpy()
            for rate, whole in (("sensitivity", "n_cases"), ("false_positive_rate", "controls"))
        )
        if places := list(_steps(cases, controls)):
            kept += list(own.index[[0, *places[:-1], -1]])
    points = points.loc[kept]
    rate = points["false_positive_rate"].astype(float).round(2)
    sensitivity = told_share(points["sensitivity"], points["n_cases"]).mask(rate.isin([0, 1]), rate)
    return points[MODEL].assign(false_positive_rate=rate, sensitivity=sensitivity)


def _thresholds(table: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    test, development = (_sized(table, tables, split=split) for split in ("test", "development"))
    above = (1 - table["target_specificity"].astype(float)) * development["controls"]
    return table[[*MODEL[:3], "target_specificity"]].assign(
        threshold=table["threshold"].astype(float).round(DECIMALS).where(above >= MIN_PEOPLE),
        test_sensitivity=told_share(table["test_sensitivity"], test["n_cases"]),
        test_specificity=told_share(table["test_specificity"], test["controls"]),
    )


def _characteristics(table: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    n, n_cases = tables["cohort_splits"][COUNTS].sum()
    return described(table, {"cases": n_cases, "controls": n - n_cases})


def _agreement(table: pd.DataFrame, _: Tables) -> pd.DataFrame:
    cells = table[["prs", "biobank_prs"]].assign(n=rounded_counts(table["n"]).astype(float))
    return cells.dropna(subset="n")


def _score_shifts(table: pd.DataFrame, tables: Tables) -> pd.DataFrame:
    figures = "previous_mean", "mean", "mean_absolute_change", "correlation"
    told = with_figures(["previous_release", *MODEL[:3]], figures)(table, tables)
    return told.assign(n=rounded_counts(table["n"])).dropna(subset="n")


def _metric_shifts(table: pd.DataFrame, _: Tables) -> pd.DataFrame:
    decimals = _decimals_of_metric(
        table, _decimals(table).clip(upper=_decimals(table, "previous_"))
    )
    previous, value = (to_decimals(table[name], decimals) for name in ("previous", "value"))
    told = table[["previous_release", *MODEL, "metric"]].assign(
        previous=previous,
        value=value,
        change=to_decimals(value - previous, decimals),
        **told_counts(table, "previous_"),
        **told_counts(table),
        decimals=decimals,
    )
    return told[has_enough(table) & has_enough(table, "previous_")]


RULES: dict[str, Rule] = SHARED | {
    "cohort_splits": _splits,
    "cohort_characteristics": _characteristics,
    "cohort_changes": counted("previous_release", "position", "change"),
    "score_shifts": _score_shifts,
    "metric_shifts": _metric_shifts,
    "model_metrics": _metrics(*MODEL),
    "subgroup_metrics": _metrics(*MODEL, "grouping", "subgroup", drop_small=True),
    "predictor_metrics": _metrics("predictor", "name", "population", "split", drop_small=True),
    "architecture_metrics": _architectures,
    "model_comparisons": _comparisons,
    "model_gate": _gate,
    "model_versions": as_it_is("version", "training_release", "status"),
    "calibration": _calibration,
    "roc": _roc,
    "thresholds": _thresholds,
    "shap_shares": with_figures(["population", "features", "modality"], ["share"]),
    "prs_agreement": _agreement,
    # These describe variants and epochs, and count no people.
    "heritability": as_it_is("variants"),
    "ldpred": as_it_is("trait", "p", "is_usable"),
    "manhattan": as_it_is("chromosome", "position", "log10_p"),
    "qq": as_it_is("expected", "observed", "inflation"),
    "curve": as_it_is("model", "network", "epoch", "fit_loss", "tune_loss"),
}
