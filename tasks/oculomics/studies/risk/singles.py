"""Figures for single slices, IDPs and IGSs, and for the PRS against the biobank's."""

from collections.abc import Iterator, Mapping
from typing import cast

import numpy as np
import pandas as pd

from oculomics.cohort.small_counts import MIN_PEOPLE
from oculomics.evaluation.discrimination import Placements, auc
from oculomics.evaluation.estimate import Estimate
from oculomics.evaluation.tails import tail_test
from oculomics.studies.risk.features import EXTERNAL, IDS_PROXY
from oculomics.studies.risk.polygenic import DISEASE
from oculomics.studies.risk.results import METRIC, Row, metric_row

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
        (predictor, *row)
        for predictor in ("slice", "idps", "igs")
        if predictor in values
        for row in _discrimination(predictor, _Groups(people, values[predictor]))
    ]
    for predictor, other in ("prs", EXTERNAL), ("idps", "ids"):
        if predictor in values and other in values:
            partner = values[other][other].reindex(people.index).to_numpy(float)
            found = _correlations(_Groups(people, values[predictor]), partner, other)
            rows += [(predictor, *row) for row in found]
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
    ours, theirs = np.nonzero(counts >= MIN_PEOPLE)
    return pd.DataFrame(
        {"prs": centres[ours], EXTERNAL: centres[theirs], "n": counts[ours, theirs]}
    )


class _Groups:
    """A predictor's columns as arrays over the cohort, and each population and split's rows."""

    def __init__(self, people: pd.DataFrame, values: pd.DataFrame) -> None:
        matrix = values.reindex(people.index).to_numpy(float, na_value=np.nan)
        self.columns = dict(zip(values.columns, np.ascontiguousarray(matrix.T), strict=True))
        self.is_case = people["is_case"].to_numpy()
        self.is_development = (people["split"] == "development").to_numpy()
        self._rows = people.groupby(["population", "split"]).indices

    def among(self, is_known: np.ndarray) -> Iterator[tuple[Row, np.ndarray]]:
        """Each group's labels, and its rows that are known."""
        for labels, rows in self._rows.items():
            yield cast(Row, labels), np.compress(is_known[rows], rows)


def _discrimination(predictor: str, groups: _Groups) -> Iterator[Row]:
    for name, column in groups.columns.items():
        # A measure may fall or rise with the disease. Which it does is learnt without the test set.
        learning = groups.is_development & (is_known := ~np.isnan(column))
        labels = groups.is_case[learning]
        can_fall = predictor != "slice" and 0 < labels.sum() < len(labels)
        sign = -1 if can_fall and Placements.of(column[learning], labels).cases.mean() < 0.5 else 1
        for group, rows in groups.among(is_known):
            value, is_case = column[rows], groups.is_case[rows]
            if min(is_case.sum(), (~is_case).sum()) < MIN_PEOPLE:
                continue
            yield name, *group, *metric_row("auc", auc(sign * value, is_case), is_case)
            if predictor == "igs":
                p_value = Estimate(tail_test(value, is_case), np.nan, np.nan)
                yield name, *group, *metric_row("chi_squared_p", p_value, is_case)


def _correlations(groups: _Groups, partner: np.ndarray, other: str) -> Iterator[Row]:
    for name, column in groups.columns.items():
        for group, rows in groups.among(~np.isnan(column + partner)):
            if len(rows) >= MIN_PEOPLE and min(np.ptp(column[rows]), np.ptp(partner[rows])) > 0:
                r = np.clip(np.corrcoef(column[rows], partner[rows])[0, 1], -1 + 1e-12, 1 - 1e-12)
                z = Estimate.normal(np.arctanh(r), (len(rows) - 3) ** -0.5)
                metric = f"correlation_with_{other}"
                yield name, *group, *metric_row(metric, Estimate(*np.tanh(z)), groups.is_case[rows])
