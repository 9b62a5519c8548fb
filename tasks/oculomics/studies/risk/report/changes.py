"""What the report says of the differences from the previous release."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from oculomics.report.page import Grid, Section
from oculomics.report.text import about, figure, number, people
from oculomics.studies.risk.report.models import HEADLINE
from oculomics.studies.risk.report.names import POPULATIONS, label


def findings(changes: pd.DataFrame) -> list[str]:
    """One sentence, or none for a first release."""
    if changes.empty:
        return []
    n = changes.set_index("change")["n"]
    return [
        f"Since the release {changes['previous_release'].iloc[0]}, {about(n['added'])} people "
        f"joined the cohort, {about(n['lost'])} left it, and {about(n['became cases'])} became "
        "cases."
    ]


def since_previous(tables: Mapping[str, pd.DataFrame]) -> Section | None:
    """The cohort, the scores and the test metrics."""
    if (changes := tables["cohort_changes"]).empty:
        return None
    cohort = [
        [r["change"], people(r["n"]), number(r["n_cases"], ",")] for r in changes.to_dict("records")
    ]
    moves = "previous_mean", "mean", "mean_absolute_change", "correlation"
    scores = [
        [*_model(r), people(r["n"]), *(number(r[name]) for name in moves)]
        for r in tables["score_shifts"].to_dict("records")
    ]
    model, tested = ["Population", "Predictors"], tables["metric_shifts"].query(HEADLINE)
    metrics = [
        Grid(
            f"Test {title} with XGBoost, each on its own release's people",
            [*model, "Before", "Now", "Change"],
            [
                [*_model(r), figure(r, "previous"), figure(r), figure(r, "change", "+")]
                for r in tested[tested["metric"] == metric].to_dict("records")
            ],
            labels=2,
            folded=metric != "auc",
        )
        for metric, title in (("auc", "AUC"), ("brier", "Brier score"))
    ]
    return Section(
        "Since the previous release",
        f"Against the release {changes['previous_release'].iloc[0]}. People are lost when they "
        "withdraw, leave the data or meet an exclusion. Changes of outcome and of images are "
        "among people in both releases.",
        grids=[
            Grid("The cohort", ["Change", "People", "Cases"], cohort),
            Grid(
                "XGBoost's scores of the people in both releases",
                [
                    *model,
                    "People",
                    "Mean before",
                    "Mean now",
                    "Mean absolute change",
                    "Correlation",
                ],
                scores,
                labels=2,
            ),
            *metrics,
        ],
    )


def _model(row: Mapping[Any, Any]) -> list[str]:
    return [POPULATIONS[row["population"]], label(row["features"])]
