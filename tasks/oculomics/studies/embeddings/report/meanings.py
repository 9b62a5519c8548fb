"""What the embeddings encode: the traits that they follow, and a section for each that matters."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

import pandas as pd

from oculomics.report import charts
from oculomics.report.disclosure import Tables
from oculomics.report.page import Figure, Grid, Link, Section
from oculomics.report.text import interval, number, p_value, people
from oculomics.studies.embeddings.report import diseases, metabolites
from oculomics.studies.embeddings.report.names import METHODS, MODALITIES, linked

TRAITS_IN_MAP, LISTED = 40, 6


def choose(tests: pd.DataFrame, loadings: pd.DataFrame, modes: pd.DataFrame) -> list[str]:
    """The embeddings that some table names."""
    named = [diseases.leading(tests)["embedding"], _closest(tests)["embedding"]]
    named.append(metabolites.leading(loadings, modes).query("side == 'embedding'")["variable"])
    return sorted({*pd.concat(named)})


def _closest(tests: pd.DataFrame) -> pd.DataFrame:
    """The best hit of each family's leading traits."""
    hits = tests[tests["is_hit"] & (tests["test"] == "pearson")]
    return hits.drop_duplicates("outcome").groupby("family").head(TRAITS_IN_MAP)


def traits(
    tests: pd.DataFrame, groups: pd.DataFrame, featured: Collection[str]
) -> Iterator[Section]:
    """A heat map for each family and modality, with clustered traits together."""
    if (own := tests[tests["test"] == "pearson"].dropna(subset="estimate")).empty:
        return
    own = own.merge(groups.rename(columns={"trait": "outcome"}), how="left")
    own["cluster"], figures = own["cluster"].astype(float).add(1).fillna(0).astype(int), []
    limit = own["estimate"].abs().max() or 1  # One for all, or a map of noise would look as vivid.
    for (family, modality), part in own.groupby(["family", "modality"]):
        shown = part[part["outcome"].isin(part["outcome"].unique()[:TRAITS_IN_MAP])]
        grid = shown.pivot_table("estimate", ["cluster", "outcome", "title"], "embedding")
        names = [f"{title} [{cluster}]" if cluster else title for cluster, _, title in grid.index]
        chart = charts.heat(grid.set_axis(names), "Correlation", limit)
        caption = (
            f"The {len(grid):,} most correlated of {part['outcome'].nunique():,} {family} traits, "
            f"by {MODALITIES[str(modality)]} embedding. Brackets give a trait's cluster."
        )
        figures.append(Figure(chart, caption, wide=True))
    rows = [
        [row["title"], row["family"], linked(row["embedding"], featured), *_correlation(row)]
        for row in _closest(tests).to_dict("records")
    ]
    header = ["Trait", "Family", "Embedding", "Correlation", "Unadjusted", "p", "People"]
    yield Section(
        "Traits",
        "Pearson correlations, adjusted for age and sex. Eye traits are a positive control.",
        figures,
        [Grid("Each leading trait's best hit", header, rows, labels=3)],
    )


def _correlation(row: Mapping[Any, Any]) -> list[str]:
    return [
        number(row["estimate"]),
        number(row["unadjusted"]),
        p_value(row["p_value"]),
        people(row["n"]),
    ]


def sections(tables: Tables, tests: pd.DataFrame, featured: list[str]) -> Iterator[Section]:
    """Each featured embedding's traits, diseases and metabolic modes."""
    if not featured:
        return
    yield Section(
        "What each embedding encodes",
        "These are the embeddings named above. The restricted copy of this report adds where each "
        "looks in an image, and how the image changes along it.",
    )
    hits = dict(list(tests[tests["is_hit"]].groupby("embedding")))
    places = diseases.anchors(tests)
    kept = metabolites.kept(tables["canonical_loadings"], tables["canonical_modes"])
    checks = tables["embedding_checks"].set_index("embedding")
    for name in featured:
        own = hits.get(name, tests.iloc[:0])
        is_trait = own["test"] == "pearson"
        of_traits = [
            [row["title"], row["family"], *_correlation(row)]
            for row in own[is_trait].groupby("family").head(LISTED).to_dict("records")
        ]
        of_diseases: list[list[str | Link]] = [
            [
                Link(row["title"], places[row["outcome"]]),
                diseases.TESTS[row["test"]],
                interval(row),
                p_value(row["p_value"]),
            ]
            for row in own[~is_trait].head(2 * LISTED).to_dict("records")
        ]
        modes = kept[(kept["variable"] == name) & (kept["weight"] != 0)].to_dict("records")
        loads = [f"{METHODS[m['method']]} mode {m['mode']} {m['loading']:+.2f}" for m in modes]
        text = f"Hits: {is_trait.sum():,} with traits, and {(~is_trait).sum():,} with diseases."
        if pd.notna(closest := checks["closest"][name]):
            text += f" Its closest fellow is {closest} (r {checks['correlation'][name]:+.2f})."
        text += f" Metabolic loadings: {', '.join(loads)}." if loads else ""
        header = ["Trait", "Family", "Correlation", "Unadjusted", "p", "People"]
        grids = [
            Grid("Its strongest traits", header, of_traits, labels=2),
            Grid("Its diseases", ["Disease", "Test", "Estimate", "p"], of_diseases, labels=2),
        ]
        yield Section(name, text, grids=grids, anchor=name)
