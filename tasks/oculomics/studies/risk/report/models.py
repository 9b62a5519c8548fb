"""The section on one population's models."""

from collections.abc import Mapping

import pandas as pd

from oculomics.cohort.small_counts import BASE
from oculomics.report import charts
from oculomics.report.disclosure import FEWEST_IN_SHARE
from oculomics.report.page import Figure, Grid, Section
from oculomics.report.text import about, interval, number, p_value
from oculomics.studies.risk.features import BASELINES, EXTERNAL, fullest
from oculomics.studies.risk.report.names import LEARNERS, POPULATIONS, label

HEADLINE = "learner == 'xgboost' and split == 'test'"
TOO_FEW = "has too few cases or controls for its figures to be shown."


def models(all_tables: Mapping[str, pd.DataFrame], population: str) -> Section:
    """Discrimination, calibration, comparisons, SHAP shares and subgroups."""
    tables = {
        n: t[t["population"] == population] for n, t in all_tables.items() if "population" in t
    }
    metrics = tables["model_metrics"]
    modelled = metrics["features"].unique().tolist()
    full = fullest(population, modelled)
    tested = metrics.query("split == 'test' and metric == 'auc'").sort_values("value")
    caption = "Cross-validated AUC, as in the paper (not nested)"
    validated = metric_grid(metrics, "development", "auc", caption, folded=False)
    if tested["value"].isna().all():
        return Section(POPULATIONS[population], f"The test set {TOO_FEW}", grids=[validated])
    tested = tested.assign(label=tested["features"].map(label))
    by_learner = {title: tested[tested["learner"] == name] for name, title in LEARNERS.items()}
    shown = [full, *(f for f in modelled if f != full and "+" not in f and f != EXTERNAL)]

    def lines(table: str, columns: list[str], features: list[str]) -> dict[str, pd.DataFrame]:
        points = tables[table].query(HEADLINE)
        each = {label(name): points.loc[points["features"] == name, columns] for name in features}
        return {name: own for name, own in each.items() if len(own)}

    roc = lines("roc", ["false_positive_rate", "sensitivity"], shown)
    calibration = lines("calibration", ["predicted", "observed"], shown[:3])
    figures = [
        Figure(
            charts.forest(
                by_learner, "Test AUC", chance=0.5, muted=[*map(label, (*BASELINES, EXTERNAL))]
            ),
            "Each model's test AUC and 95% interval. Grey marks the baselines.",
            wide=True,
        ),
    ]
    coarse = f"has at least {FEWEST_IN_SHARE} cases and as many controls."
    if roc:
        chart = charts.curves(roc, ("False positive rate", "Sensitivity"))
        caption = "ROC curves on the test set, with XGBoost. Their corners are cut, as each step"
        figures.append(Figure(chart, f"{caption} {coarse} {roughness(metrics)}".strip()))
    if calibration:
        axes = "Predicted risk", "Observed share of cases"
        caption = "Calibration on the test set, with XGBoost. Counts are rounded, and each bin"
        figures.append(
            Figure(charts.curves(calibration, axes, markers=True), f"{caption} {coarse}")
        )
    shares = tables["shap_shares"].set_index("modality")["share"].rename(label).sort_values()
    if len(shares) > 1:
        caption = f"What {label(full)} relies on, among test people."
        figures.append(
            Figure(charts.bars(shares, "Share of mean absolute SHAP value (%)"), caption)
        )
    grids = [
        metric_grid(metrics, "test", "auc", "Test AUC (95% interval)", folded=False),
        _comparisons(tables["model_comparisons"].query(HEADLINE)),
        validated,
        metric_grid(metrics, "test", "brier", "Test Brier score"),
        metric_grid(metrics, "development", "brier", "Cross-validated Brier score (not nested)"),
        metric_grid(metrics, "test", "observed_to_expected", "Test cases, observed over expected"),
        subgroups(tables["subgroup_metrics"].query(HEADLINE), full),
    ]
    return Section(
        POPULATIONS[population],
        f"{about(tested['n'].max()).capitalize()} test people, of whom "
        f"{about(tested['n_cases'].max())} are cases. Nothing was fitted or tuned on them.",
        figures,
        grids,
    )


def roughness(metrics: pd.DataFrame) -> str:
    """How far rounding can move one population's test sensitivity, if that would show."""
    cases = metrics.loc[metrics["split"] == "test", "n_cases"].max()
    if pd.isna(cases) or (error := BASE / cases) < 0.01:
        return ""
    return f"Rounded counts can move a sensitivity by up to about {error:.2f}."


def metric_grid(
    metrics: pd.DataFrame, split: str, metric: str, caption: str, folded: bool = True
) -> Grid:
    """One metric of every combination and learner."""
    chosen = metrics[(metrics["split"] == split) & (metrics["metric"] == metric)]
    cells = {(row["features"], row["learner"]): interval(row) for row in chosen.to_dict("records")}
    rows = [[label(f), *(cells[f, name] for name in LEARNERS)] for f in chosen["features"].unique()]
    return Grid(caption, ["Predictors", *LEARNERS.values()], rows, folded=folded)


def _comparisons(comparisons: pd.DataFrame) -> Grid:
    return Grid(
        "DeLong comparisons on the test set, with XGBoost (p-values are not adjusted)",
        ["Model", "Against", "Gain in AUC", "p"],
        [
            [
                label(r["features"]),
                label(r["versus"]),
                interval(r, "auc_gain", "+"),
                p_value(r["p_value"]),
            ]
            for r in comparisons.to_dict("records")
        ],
        labels=2,
        folded=True,
    )


def subgroups(metrics: pd.DataFrame, full: str) -> Grid:
    """One model's AUC in each subgroup."""
    aucs = metrics[(metrics["features"] == full) & (metrics["metric"] == "auc")]
    return Grid(
        f"Test AUC of {label(full)} by subgroup. Each timing of diagnosis faces all controls",
        ["By", "Subgroup", "People", "Cases", "AUC"],
        [
            [
                r["grouping"],
                r["subgroup"],
                number(r["n"], ","),
                number(r["n_cases"], ","),
                interval(r),
            ]
            for r in aucs.to_dict("records")
        ],
        labels=2,
    )
