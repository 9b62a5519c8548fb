"""The modes that the embeddings share with the metabolome."""

from collections.abc import Collection, Iterator

import pandas as pd

from oculomics.report import charts
from oculomics.report.disclosure import Tables
from oculomics.report.page import Figure, Grid, Section
from oculomics.report.text import number, p_value, people
from oculomics.studies.embeddings.report.names import METHODS, MODALITIES, linked

MODE = ["modality", "method", "mode"]
SHOWN, MODES_SHOWN = 12, 3
FIGURES = ("correlation", "unadjusted", "null_correlation", "validated")


def kept(loadings: pd.DataFrame, modes: pd.DataFrame) -> pd.DataFrame:
    """The loadings of the first few modes that stand out from chance."""
    return loadings.merge(modes[modes["is_kept"] & (modes["mode"] <= MODES_SHOWN)][MODE])


def leading(loadings: pd.DataFrame, modes: pd.DataFrame) -> pd.DataFrame:
    """The largest of those on each side of each mode, among the variables that it selected."""
    own = kept(loadings, modes).query("weight != 0")
    return own.sort_values("loading", key=abs, ascending=False).groupby([*MODE, "side"]).head(SHOWN)


def sections(tables: Tables, featured: Collection[str]) -> Iterator[Section]:
    """Scree plots, and then each kept mode's loadings."""
    if (modes := tables["canonical_modes"]).empty:
        return
    figures = []
    for modality, own in modes.query("method == 'cca'").groupby("modality", sort=False):
        scree = own.set_index("mode")[["correlation", "null_correlation"]]
        chart = charts.lines(
            scree.set_axis(["Found", "By chance"], axis=1), ("Mode", "Correlation")
        )
        figures.append(Figure(chart, f"{MODALITIES[str(modality)]}: the canonical correlations."))
    rows = [
        [MODALITIES[row["modality"]], METHODS[row["method"]], str(row["mode"])]
        + [number(row[name]) for name in FIGURES]
        + [p_value(row["p_value"]), "yes" if row["is_kept"] else "no", people(row["n"])]
        for row in modes.to_dict("records")
    ]
    header = ["Modality", "Method", "Mode", "Correlation", "Unadjusted", "By chance"]
    yield Section(
        "Metabolites",
        "With this many variables, CCA finds large correlations even in noise, so read each beside "
        "its figure by chance. Sparse PLS selects few variables, and is cross-validated.",
        figures,
        [Grid("Every mode", [*header, "Cross-validated", "p", "Kept", "People"], rows, 2, True)],
    )
    for (source, method, mode), own in leading(tables["canonical_loadings"], modes).groupby(MODE):
        sides = {
            f"{side}s".title(): part.set_index("title")["loading"]
            for side, part in own.groupby("side")
        }
        names = own["variable"][own["side"] == "embedding"]
        yield Section(
            f"{MODALITIES[str(source)]}, {METHODS[str(method)]} mode {mode}",
            "A loading is a variable's correlation with its own side of the mode.",
            [Figure(charts.signed(sides, "Loading"), "The largest loadings.", wide=True)],
            [Grid("Its embeddings", [], [[linked(name, featured) for name in names]], len(names))],
            f"{source}-{method}-{mode}",
        )
