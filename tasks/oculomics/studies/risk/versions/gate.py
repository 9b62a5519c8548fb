"""Setting a retrained version's headline models against the previous one's, on the same people."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from oculomics.evaluation.discrimination import Placements
from oculomics.evaluation.estimate import Estimate
from oculomics.studies.risk.features import HEADLINE_LEARNER, fullest
from oculomics.studies.risk.results import Row, models_in
from oculomics.studies.risk.settings import Gate

COLUMNS = [
    *("population", "metric", "candidate", "previous", "change", "ci_low", "ci_high"),
    *("passed", "n", "n_cases"),
]


def compare(
    cohort: pd.DataFrame,
    candidate: Iterable[pd.DataFrame],
    previous: Iterable[pd.DataFrame],
    gate: Gate,
) -> pd.DataFrame:
    """A row for each population and metric, from each version's tables of scores."""
    ours, theirs = _headlines(candidate), _headlines(previous)
    people = cohort[cohort["split"] == "test"].set_index("participant_id")
    rows = []
    for population in (name for name in ours if name in theirs):
        both = people.assign(ours=ours[population], theirs=theirs[population])
        both = both.dropna(subset=["ours", "theirs"])
        new, old, is_case = (both[name].to_numpy() for name in ("ours", "theirs", "is_case"))
        counts = len(both), int(is_case.sum())
        rows += [(population, *row, *counts) for row in _checks(new, old, is_case, gate)]
    return pd.DataFrame(rows, columns=COLUMNS).astype({"passed": bool})


def failures(checks: pd.DataFrame) -> str:
    """The checks that failed, in words."""
    return "; ".join(
        f"among {row['n']:,} {row['population'].replace('_', ' ')} test people, its "
        f"{'AUC' if row['metric'] == 'auc' else 'Brier score'} is {row['candidate']:.3f} against "
        f"{row['previous']:.3f}"
        for row in checks[~checks["passed"]].to_dict("records")
    )


def _headlines(scores: Iterable[pd.DataFrame]) -> dict[str, pd.Series]:
    return {
        str(population): own.set_index("participant_id")[fullest(str(population), models_in(own))]
        for table in scores
        for population, own in table[table["learner"] == HEADLINE_LEARNER].groupby("population")
    }


def _checks(new: np.ndarray, old: np.ndarray, is_case: np.ndarray, gate: Gate) -> Iterator[Row]:
    ours, theirs = (Placements.of(risk, is_case) for risk in (new, old))
    gain, _ = ours.versus(theirs)
    yield "auc", ours.cases.mean(), theirs.cases.mean(), *gain, gain.value >= -gate.max_auc_drop
    errors, before = np.square(new - is_case), np.square(old - is_case)
    paired = errors - before
    rise = Estimate.normal(paired.mean(), paired.std(ddof=1) / np.sqrt(len(paired)))
    passed = rise.value <= gate.max_brier_rise * before.mean()
    yield "brier", errors.mean(), before.mean(), *rise, passed
