"""The section on participants, in a study of one disease."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from oculomics.report import charts
from oculomics.report.page import Figure, Grid, Section
from oculomics.report.text import number, people


def characteristic(row: Mapping[Any, Any], groups: Sequence[str]) -> list[str]:
    """A variable, its level, and each group's mean and SD or else its share."""
    if pd.notna(row["level"]):
        return [row["variable"], row["level"], *(number(row[group], ".1%") for group in groups)]
    moments = (f"{number(row[g], ',g')} ({number(row[f'{g}_sd'], ',g')})" for g in groups)
    return [row["variable"], "mean (SD)", *moments]


def participants(tables: Mapping[str, pd.DataFrame]) -> Section:
    """The flow, the split and the cases' characteristics."""
    flow, splits = tables["cohort_flow"], tables["cohort_splits"]
    counts = [[people(r["n"]), number(r["n_cases"], ",")] for r in flow.to_dict("records")]
    described = [
        characteristic(row, ("cases", "controls"))
        for row in tables["cohort_characteristics"].to_dict("records")
    ]
    return Section(
        "Participants",
        "A fifth of the cohort is the test set, and the rest are dealt to ten development folds. "
        "Relatives, and people who share an image, stay together.",
        [
            Figure(
                charts.flow(flow["stage"].tolist(), flow),
                "People left after each stage.",
                wide=True,
            )
        ],
        [
            Grid(
                "The split",
                ["Population", "Split", "People", "Cases"],
                [
                    [
                        r["population"].replace("_", " "),
                        r["split"],
                        people(r["n"]),
                        number(r["n_cases"], ","),
                    ]
                    for r in splits.to_dict("records")
                ],
                labels=2,
            ),
            Grid(
                "The flow of participants, as a table",
                ["Stage", "People", "Cases"],
                [[stage, *row] for stage, row in zip(flow["stage"], counts, strict=True)],
                folded=True,
            ),
            Grid(
                "Characteristics of cases and controls",
                ["Variable", "Level", "Cases", "Controls"],
                described,
                labels=2,
                folded=True,
            ),
        ],
    )
