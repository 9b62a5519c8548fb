"""What the report says of the model version behind its scores."""

from collections.abc import Mapping

import pandas as pd

from oculomics.report.page import Grid, Section
from oculomics.report.text import figure, interval
from oculomics.studies.risk.report.names import POPULATIONS


def finding(versions: pd.DataFrame) -> str:
    """The version's name, and the one that it replaced."""
    by_status = versions.set_index("status")
    name, release = (by_status[column]["published"] for column in ("version", "training_release"))
    text = f"The model version is {name}, trained on the release {release}."
    if "replaced" in by_status.index:
        text += f" It passed the gate against {by_status['version']['replaced']}."
    return text


def gate(tables: Mapping[str, pd.DataFrame]) -> Section | None:
    """The retrained version beside the previous one, if they were compared."""
    if tables["model_gate"].empty:
        return None
    rows = [
        [
            POPULATIONS[r["population"]],
            "AUC" if r["metric"] == "auc" else "Brier score",
            figure(r, "candidate"),
            figure(r, "previous"),
            interval(r, "change", "+"),
            "passed" if r["passed"] else "failed",
        ]
        for r in tables["model_gate"].to_dict("records")
    ]
    header = ["Population", "Metric", "Retrained", "Previous", "Change", "Gate"]
    return Section(
        "The gate",
        "Both versions' headline models scored this release's test people.",
        grids=[Grid("The retrained version against the previous one", header, rows, labels=2)],
    )
