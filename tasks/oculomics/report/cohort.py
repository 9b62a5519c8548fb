"""The section on participants, which every study's report has."""

from collections.abc import Mapping

import pandas as pd

from oculomics.report import charts
from oculomics.report.page import Figure, Grid, Section
from oculomics.report.text import number, people


def participants(tables: Mapping[str, pd.DataFrame]) -> Section:
    """The flow, the split and the cases' characteristics."""
    flow, splits = tables["cohort_flow"], tables["cohort_splits"]
    counts = [[people(r["n"]), number(r["n_cases"], ",")] for r in flow.to_dict("records")]
    described = [
        [row["variable"], "mean (SD)" if pd.isna(row["level"]) else row["level"]]
        + [
            f"{number(row[group], ',g')} ({number(row[f'{group}_sd'], ',g')})"
            if pd.isna(row["level"])
            else number(row[group], ".1%")
            for group in ("cases", "controls")
        ]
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
