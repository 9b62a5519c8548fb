"""The sections on the networks: how they learnt, and how the architectures compare."""

from collections.abc import Mapping

import pandas as pd

from oculomics.report import charts
from oculomics.report.page import Figure, Grid, Section
from oculomics.report.text import interval, number
from oculomics.studies.risk.report.names import LEARNERS, label

CURVE = "curve/"
"""Tables of learning curves are named `curve/TITLE/FOLD`."""


def learning(tables: Mapping[str, pd.DataFrame]) -> Section | None:
    """Each architecture's losses, epoch by epoch."""
    named = {name: table for name, table in tables.items() if name.startswith(CURVE)}
    if not named:
        return None
    every = pd.concat(table.assign(title=name.split("/")[1]) for name, table in named.items())
    figures = []
    for title, rows in every.groupby("title", sort=False):
        runs = rows.reset_index().groupby(["model", "network"])
        kept = runs["tune_loss"].agg(lambda losses: int(losses.argmin()) + 1)
        span = " to ".join(map(str, sorted({kept.min(), kept.max()})))
        caption = f"{title}: the weights were kept from epoch {span}."
        if rows["network"].any():
            caption += " A line is the mean over the slices' networks that were still training."
        if (kept == rows["epoch"].max()).any():
            caption += " Some were still improving at the end, so more epochs may help."
        mean = rows.groupby(["model", "epoch"])[["fit_loss", "tune_loss"]].mean().reset_index()
        figures.append(Figure(charts.learning(mean), caption))
    text = "Focal loss in each fold. Training images are augmented, which raises their loss."
    return Section("Learning curves", text, figures)


def architectures(metrics: pd.DataFrame) -> Section | None:
    """The paper's table, if the study compares any."""
    if metrics.empty:
        return None
    each = metrics.drop_duplicates("architecture").sort_values("validation_auc", ascending=False)
    aucs = metrics.query("split == 'test' and metric == 'auc' and learner == 'xgboost'")
    aucs = aucs.assign(label=aucs["architecture"]).sort_values("validation_auc")
    panels = {label(name): aucs[aucs["features"] == name] for name in metrics["features"].unique()}
    validation = [[r["architecture"], number(r["validation_auc"])] for _, r in each.iterrows()]
    return Section(
        "Architectures",
        f"{each.query('is_chosen')['architecture'].item()} had the best mean AUC on the inner "
        "validation folds, and gives the IDS everywhere else. The test set had no say in that.",
        [Figure(charts.forest(panels, "Test AUC", chance=0.5), "With XGBoost.", wide=True)],
        [
            Grid("The choice", ["Architecture", "Validation AUC"], validation),
            _grid(metrics, "test", "auc", "Test AUC (95% interval)"),
            _grid(metrics, "development", "auc", "Cross-validated AUC (not nested)"),
            _grid(metrics, "test", "brier", "Test Brier score"),
        ],
    )


def _grid(metrics: pd.DataFrame, split: str, metric: str, caption: str) -> Grid:
    chosen, rows = metrics[(metrics["split"] == split) & (metrics["metric"] == metric)], []
    for features, own in chosen.groupby("features", sort=False):
        for name, results in own.groupby("architecture", sort=False):
            cells = results.set_index("learner").T
            rows.append([label(str(features)), str(name), *(interval(cells[n]) for n in LEARNERS)])
    header = ["Predictors", "Architecture", *LEARNERS.values()]
    return Grid(caption, header, rows, labels=2, folded=(split, metric) != ("test", "auc"))
