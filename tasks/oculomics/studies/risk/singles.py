"""Figures for single slices, IDPs and IGSs, and for the PRS against the biobank's."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from oculomics.evaluation.discrimination import auc
from oculomics.evaluation.estimate import Estimate
from oculomics.evaluation.tails import tail_test
from oculomics.studies.risk.features import EXTERNAL, IDS_PROXY
from oculomics.studies.risk.polygenic import DISEASE
from oculomics.studies.risk.results import METRIC, MIN_SUBGROUP, Row, metric_row

COLUMNS = ["predictor", "name", "population", "split", *METRIC]
AGREEMENT_EDGES = np.linspace(-3.5, 3.5, 15)


def by_person(table: pd.DataFrame) -> pd.DataFrame:
    """A predictor's columns, indexed by person. A test person's passes are averaged."""
    return table.drop(columns="fold", errors="ignore").groupby("participant_id").mean()


def evaluate(
    cohort: pd.DataFrame, values: Mapping[str, pd.DataFrame], heritability: pd.DataFrame | None
) -> pd.DataFrame:
    """`values` holds each predictor's `by_person` table."""
    people = cohort.set_index("participant_id")
    rows = [
        (predictor, name, *row)
        for predictor in ("slice", "idps", "igs")
        for name, column in values.get(predictor, pd.DataFrame()).items()
        for row in _discrimination(predictor, people.join(column.rename("value"), how="inner"))
    ]
    pairs = [("prs", "prs", EXTERNAL, EXTERNAL)]
    pairs += [("idps", str(name), "ids", "ids") for name in values.get("idps", ())]
    for predictor, name, other, other_name in pairs:
        if predictor in values and other in values:
            both = people.assign(a=values[predictor][name], b=values[other][other_name])
            rows += [(predictor, name, *row) for row in _correlation(both, other)]
    if heritability is not None:
        # The folds share most of their people, so their mean is no surer than any one of them.
        for trait, mean in heritability.groupby("trait", sort=False).mean().dropna().iterrows():
            special = {DISEASE: ("prs", "prs", "all"), IDS_PROXY: ("ids", "ids", "imaged")}
            kind = special.get(str(trait), ("idps", str(trait), "imaged"))
            estimate = Estimate.normal(mean["h2"], mean["se"])
            rows.append((*kind, "development", "heritability", *estimate, round(mean["n"]), None))
    return pd.DataFrame(rows, columns=COLUMNS).astype({"n": "Int64", "n_cases": "Int64"})


def prs_agreement(values: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Counts of people on a grid of the two standardised scores, without the sparse cells."""
    both = pd.concat([values.get(name, pd.DataFrame()) for name in ("prs", EXTERNAL)], axis=1)
    both = both.reindex(columns=["prs", EXTERNAL]).astype(float).dropna()
    standardised = ((both - both.mean()) / both.std()).dropna().to_numpy()
    counts, *_ = np.histogram2d(standardised[:, 0], standardised[:, 1], bins=AGREEMENT_EDGES)
    centres = (AGREEMENT_EDGES[1:] + AGREEMENT_EDGES[:-1]) / 2
    ours, theirs = np.nonzero(counts >= MIN_SUBGROUP)
    return pd.DataFrame(
        {"prs": centres[ours], EXTERNAL: centres[theirs], "n": counts[ours, theirs]}
    )


def _discrimination(predictor: str, people: pd.DataFrame) -> Iterator[Row]:
    people = people.dropna(subset="value")
    development = people[people["split"] == "development"]
    # A measure may fall or rise with the disease. Which it does is learnt without the test set.
    ranks = development["value"].rank()
    falls = predictor != "slice" and ranks[development["is_case"]].mean() < ranks.mean()
    for (population, split), group in people.groupby(["population", "split"]):
        value, is_case = group["value"].to_numpy(), group["is_case"].to_numpy()
        if min(is_case.sum(), (~is_case).sum()) < MIN_SUBGROUP:
            continue
        yield (
            population,
            split,
            *metric_row("auc", auc(-value if falls else value, is_case), is_case),
        )
        if predictor == "igs":
            p_value = Estimate(tail_test(value, is_case), np.nan, np.nan)
            yield population, split, *metric_row("chi_squared_p", p_value, is_case)


def _correlation(people: pd.DataFrame, other: str) -> Iterator[Row]:
    for (population, split), group in people.dropna(subset=["a", "b"]).groupby(
        ["population", "split"]
    ):
        if len(group) >= MIN_SUBGROUP and min(group["a"].nunique(), group["b"].nunique()) > 1:
            r = np.clip(group["a"].corr(group["b"]), -1 + 1e-12, 1 - 1e-12)
            estimate = Estimate(*np.tanh(Estimate.normal(np.arctanh(r), (len(group) - 3) ** -0.5)))
            is_case = group["is_case"].to_numpy()
            yield population, split, *metric_row(f"correlation_with_{other}", estimate, is_case)
