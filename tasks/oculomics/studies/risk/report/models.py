"""The section on one population's models."""

from collections.abc import Mapping

import pandas as pd

from oculomics.report import charts
from oculomics.report.page import Figure, Grid, Section
from oculomics.report.text import interval, number, p_value
from oculomics.studies.risk.features import BASELINES, EXTERNAL, fullest
from oculomics.studies.risk.report.names import LEARNERS, POPULATIONS, label

HEADLINE = "learner == 'xgboost' and split == 'test'"


def models(all_tables: Mapping[str, pd.DataFrame], population: str) -> Section:
    """Discrimination, calibration, comparisons, SHAP shares and subgroups."""
    tables = {
        n: t[t["population"] == population] for n, t in all_tables.items() if "population" in t
    }
    metrics = tables["model_metrics"]
    modelled = metrics["features"].unique().tolist()
    full = fullest(population, modelled)
    tested = metrics.query("split == 'test' and metric == 'auc'").sort_values("value")
    tested = tested.assign(label=tested["features"].map(label))
    by_learner = {title: tested[tested["learner"] == name] for name, title in LEARNERS.items()}
    shown = [full, *(f for f in modelled if f != full and "+" not in f and f != EXTERNAL)]

    def lines(table: str, columns: list[str], features: list[str]) -> dict[str, pd.DataFrame]:
        points = tables[table].query(HEADLINE)
        return {label(name): points.loc[points["features"] == name, columns] for name in features}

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
        Figure(
            charts.curves(roc, ("False positive rate", "Sensitivity")),
            "ROC curves on the test set, with XGBoost.",
        ),
        Figure(
            charts.curves(calibration, ("Predicted risk", "Observed share of cases"), markers=True),
            "Calibration on the test set, with XGBoost, in up to ten bins of predicted risk.",
        ),
    ]
    shares = tables["shap_shares"].set_index("modality")["share"].rename(label).sort_values()
    if len(shares) > 1:
        caption = f"What {label(full)} relies on, among test people."
        figures.append(
            Figure(charts.bars(shares, "Share of mean absolute SHAP value (%)"), caption)
        )
    grids = [
        metric_grid(metrics, "test", "auc", "Test AUC (95% interval)", folded=False),
        _comparisons(tables["model_comparisons"].query(HEADLINE)),
        metric_grid(
            metrics,
            "development",
            "auc",
            "Cross-validated AUC, as in the paper (not nested)",
            folded=False,
        ),
        metric_grid(metrics, "test", "brier", "Test Brier score"),
        metric_grid(metrics, "development", "brier", "Cross-validated Brier score (not nested)"),
        metric_grid(metrics, "test", "observed_to_expected", "Test cases, observed over expected"),
        subgroups(tables["subgroup_metrics"].query(HEADLINE), full),
    ]
    return Section(
        POPULATIONS[population],
        f"{tested['n'].max():,} test people, of whom {tested['n_cases'].max():,} are cases. "
        "Nothing was fitted or tuned on them.",
        figures,
        grids,
    )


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
                interval(r, "auc_gain", "+.3f"),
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
