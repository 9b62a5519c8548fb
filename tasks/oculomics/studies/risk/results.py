"""The study's tables of results about its models."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from oculomics.cohort.small_counts import MIN_PEOPLE
from oculomics.errors import BadInputError
from oculomics.evaluation import calibration, thresholds
from oculomics.evaluation.discrimination import Placements, auc, roc_curve
from oculomics.evaluation.estimate import Estimate
from oculomics.studies.risk.features import EXTERNAL, fullest

NEARLY_AS_GOOD = 0.05
FEW_TEST_CASES = 100
SPECIFICITIES = 0.8, 0.9, 0.95
ROC_GRID = np.linspace(0, 1, 101)

MODEL = ["population", "features", "learner", "split"]
METRIC = ["metric", "value", "ci_low", "ci_high", "n", "n_cases"]
COLUMNS = {
    "model_metrics": [*MODEL, *METRIC],
    "subgroup_metrics": [*MODEL, "grouping", "subgroup", *METRIC],
    "model_comparisons": [*MODEL, "versus", "auc_gain", "ci_low", "ci_high", "p_value"],
    "calibration": [*MODEL, "bin", "predicted", "observed", "n"],
    "roc": [*MODEL, "false_positive_rate", "sensitivity"],
}

Row = tuple[object, ...]


def metric_row(metric: str, estimate: Estimate, is_case: np.ndarray) -> Row:
    """The `METRIC` columns."""
    return metric, *estimate, len(is_case), int(is_case.sum())


def models_in(scores: pd.DataFrame) -> list[str]:
    """The combinations that a table of scores has a column for."""
    return [name for name in scores.columns if name not in ("participant_id", *MODEL)]


def with_scores(tables: Iterable[pd.DataFrame]) -> list[pd.DataFrame]:
    """Without those of a population that has no models."""
    if not (kept := [table for table in tables if len(table)]):
        raise BadInputError("The study has no predictor. Add covariates, genotypes or images.")
    return kept


def evaluate(cohort: pd.DataFrame, scores: Iterable[pd.DataFrame]) -> dict[str, pd.DataFrame]:
    """The `COLUMNS` tables, from one frame per population and learner, with a column per model."""
    rows: dict[str, list[Row]] = defaultdict(list)
    for table in scores:
        modelled = models_in(table)
        for (population, learner, split), people in table.merge(cohort).groupby(
            ["population", "learner", "split"]
        ):
            for name, features, row in _evaluate(
                people, modelled, str(population), split == "test"
            ):
                rows[name].append((population, features, learner, split, *row))
    return {name: pd.DataFrame(rows[name], columns=columns) for name, columns in COLUMNS.items()}


def _evaluate(
    people: pd.DataFrame, modelled: list[str], population: str, is_test: bool
) -> Iterator[tuple[str, str, Row]]:
    labels, subgroups = people["is_case"].to_numpy(), list(_subgroups(people)) if is_test else []
    risks = {features: people[features].to_numpy() for features in modelled}

    def scored(*models: str) -> np.ndarray | None:
        """The people whom these models all score, if there are enough to measure."""
        if not {*models} <= {*modelled}:
            return None
        rows: np.ndarray = ~np.isnan(sum(risks[name] for name in models))
        return rows if _rarer(labels[rows]) >= 2 else None

    for features in modelled:
        if (own := scored(features)) is None:
            continue
        risk, is_case = risks[features][own], labels[own]
        metrics = {
            "auc": auc(risk, is_case),
            "brier": calibration.brier(risk, is_case),
            "observed_to_expected": calibration.observed_to_expected(risk, is_case),
        }
        for metric, estimate in metrics.items():
            yield "model_metrics", features, metric_row(metric, estimate, is_case)
        for group in calibration.calibration_bins(risk, is_case).itertuples(index=False):
            yield "calibration", features, tuple(group)
        for point in zip(ROC_GRID, roc_curve(risk, is_case, ROC_GRID), strict=True):
            yield "roc", features, point
        for grouping, subgroup, members in subgroups:
            if _rarer(is_case[members := members[own]]) < MIN_PEOPLE:
                continue
            # Leaving out some kinds of case changes the prevalence, and so any Brier score.
            measures = {"auc": auc} | ({} if grouping == "timing" else {"brier": calibration.brier})
            for metric, measure in measures.items():
                row = metric_row(metric, measure(risk[members], is_case[members]), is_case[members])
                yield "subgroup_metrics", features, (grouping, subgroup, *row)
    full = fullest(population, modelled)
    pairs = [(full, other) for other in modelled if other != full]
    pairs += [("prs", EXTERNAL), ("ids", "thumbnail"), ("prs+ids", "ids"), ("prs+igs", "prs")]
    for features, versus in dict.fromkeys(pairs):
        if (both := scored(features, versus)) is not None:
            ours, theirs = (Placements.of(risks[n][both], labels[both]) for n in (features, versus))
            gain, p_value = ours.versus(theirs)
            yield "model_comparisons", features, (versus, *gain, p_value)


def _subgroups(people: pd.DataFrame) -> Iterator[tuple[str, str, np.ndarray]]:
    is_case = people["is_case"].to_numpy()
    bands = ["under 50", "50 to 59", "60 to 69", "70 or over"]
    age_band = pd.cut(people["age"], [-np.inf, 50, 60, 70, np.inf], right=False, labels=bands)
    groupings = {"sex": people["sex"], "age": age_band, "ancestry": people["ancestry"]}
    for grouping, labels in (groupings | {"timing": people["timing"]}).items():
        for label in labels.dropna().sort_values().unique():
            members = (labels == label).to_numpy() | (~is_case & (grouping == "timing"))
            yield grouping, str(label), members


def _rarer(is_case: np.ndarray) -> int:
    return int(min(is_case.sum(), (~is_case).sum()))


def choose_thresholds(cohort: pd.DataFrame, scores: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """Each model's cut-offs, from development controls, and how they do on the test set."""
    rows = []
    for table in scores:
        people = table.merge(cohort)
        population, learner = people[["population", "learner"]].iloc[0]
        for features in models_in(table):
            own = people[["split", "is_case", features]].dropna()
            development, test = (
                (part[features].to_numpy(), part["is_case"].to_numpy())
                for part in (own[own["split"] == split] for split in ("development", "test"))
            )
            if any(len({*is_case}) < 2 for _, is_case in (development, test)):
                continue
            for target in SPECIFICITIES:
                cut = thresholds.threshold_for(*development, target)
                rates = thresholds.rates_at(*test, cut)
                rows.append((population, features, learner, target, cut, *rates))
    found = ["target_specificity", "threshold", "test_sensitivity", "test_specificity"]
    return pd.DataFrame(rows, columns=[*MODEL[:3], *found])


def find_warnings(metrics: pd.DataFrame) -> list[str]:
    """What the figures themselves give reason to be wary of."""
    aucs = metrics[metrics["metric"] == "auc"]
    warnings = []
    for split in ("test", "development"):
        ranked = aucs[aucs["split"] == split].sort_values("value")
        best = ranked.drop_duplicates("features", keep="last").set_index("features")
        if {"ids", "thumbnail"} <= {*best.index}:
            ids, thumbnail = best["value"]["ids"], best["value"]["thumbnail"]
            if best["ci_low"]["thumbnail"] > 0.5 and thumbnail > ids - NEARLY_AS_GOOD:
                verdict = "nearly as well as" if thumbnail < ids else "at least as well as"
                warnings.append(
                    f"An 8\N{MULTIPLICATION SIGN}8 thumbnail does {verdict} the IDS ({split} AUC "
                    f"{thumbnail:.3f} against {ids:.3f}, each with its best learner). Framing, "
                    "brightness or the camera may give the label away, so the IDS may not carry "
                    "over to other images."
                )
                break
    test_cases = aucs[aucs["split"] == "test"].groupby("population")["n_cases"].max()
    warnings += [
        f"Fewer than {FEW_TEST_CASES} test people with{'out' * (population != 'imaged')} "
        "images are cases, so their intervals are wide."
        for population in test_cases.index[test_cases < FEW_TEST_CASES]
    ]
    return warnings
