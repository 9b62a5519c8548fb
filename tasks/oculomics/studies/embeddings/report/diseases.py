"""Each disease, and the embeddings that go with it."""

from collections.abc import Collection, Iterator

import pandas as pd

from oculomics.report import charts
from oculomics.report.page import Figure, Grid, Link, Section
from oculomics.report.text import interval, number, p_value, people
from oculomics.studies.embeddings.report.names import MODALITIES, linked

SHOWN = 8
Z_LIMIT = 8
TESTS = {"cox": "Later disease", "welch": "Disease at the scan"}
AXES = {"cox": ("Hazard ratio per SD", 1.0), "welch": ("Cases less controls, in SDs", 0.0)}
FAULTS = {"too_few": "too few", "constant": "no variation", "not_converged": "did not converge"}


def leading(tests: pd.DataFrame) -> pd.DataFrame:
    """The strongest hits of each disease and test, from tests in order of strength."""
    hits = tests[tests["is_hit"] & tests["test"].isin(TESTS)]
    return hits.groupby(["outcome", "test"]).head(SHOWN)


def anchors(tests: pd.DataFrame) -> dict[str, str]:
    """Of the diseases that have a section. They are numbered, because a name is a user's text."""
    return {name: f"disease-{n}" for n, name in enumerate(leading(tests)["outcome"].unique(), 1)}


def sections(tests: pd.DataFrame, featured: Collection[str]) -> Iterator[Section]:
    """An index with heat maps, and then a forest plot for each disease that has a hit."""
    if (tests := tests[tests["test"].isin(TESTS)]).empty:
        return
    places, rows = anchors(tests), []
    for outcome, own in tests.groupby("outcome", sort=False):
        title, place = own["title"].iloc[0], places.get(str(outcome))
        cells = [cell for test in TESTS for cell in _tally(own[own["test"] == test])]
        rows.append([Link(title, place) if place else title, own["family"].iloc[0], *cells])
    header = ["Disease", "Family", "Later cases", "Hits", "Cases at the scan", "Hits"]
    yield Section(
        "Diseases",
        "A hit passes both Bonferroni's correction within its embedding and the study-wide false "
        "discovery rate. Follow a disease to its embeddings, and an embedding to what it encodes.",
        grids=[Grid("Embeddings that are hits, by disease", header, rows, labels=2)],
    )
    if maps := list(_heat_maps(tests)):
        yield Section("Every test", "Red is more disease at higher values.", maps, anchor="tests")
    best = leading(tests)
    for outcome, place in places.items():
        yield _disease(
            tests[tests["outcome"] == outcome], best[best["outcome"] == outcome], place, featured
        )


def _tally(own: pd.DataFrame) -> list[str]:
    if own.empty:
        return [number(None)] * 2
    is_tested = (own["status"] == "ok").any()
    hits = f"{own['is_hit'].sum():,}" if is_tested else FAULTS[own["status"].iloc[0]]
    return [people(own["n_cases"].max()), hits]


def _heat_maps(tests: pd.DataFrame) -> Iterator[Figure]:
    for (test, modality), own in tests.dropna(subset="z").groupby(["test", "modality"]):
        grid = own.pivot_table("z", ["family", "outcome", "title"], "embedding")
        chart = charts.heat(grid.set_axis(grid.index.get_level_values("title")), "z", Z_LIMIT)
        yield Figure(chart, f"{TESTS[str(test)]}, by {MODALITIES[str(modality)]} embedding.", True)


def _disease(
    own: pd.DataFrame, best: pd.DataFrame, anchor: str, featured: Collection[str]
) -> Section:
    names = best["embedding"].unique()
    shown = own[own["embedding"].isin(names)].dropna(subset="value")
    panels = {
        axis: (rows.set_index("embedding").reindex(names[::-1]).assign(label=names[::-1]), chance)
        for test, (axis, chance) in AXES.items()
        if len(rows := shown[shown["test"] == test])
    }
    rows_of = [
        [linked(row["embedding"], featured), TESTS[row["test"]], interval(row)]
        + [p_value(row[name]) for name in ("p_value", "q_value", "hazards_p")]
        for row in best.to_dict("records")
    ]
    header = ["Embedding", "Test", "Estimate (95% interval)", "p", "FDR", "Proportional hazards p"]
    return Section(
        own["title"].iloc[0][:1].upper() + own["title"].iloc[0][1:],
        f"Hits: {(hits := own['is_hit'].sum()):,}."
        + " The strongest follow." * int(hits > len(best)),
        [Figure(charts.measures(panels), "Those embeddings, with 95% intervals.", wide=True)],
        [Grid("The hits", header, rows_of, labels=2)],
        anchor,
    )
