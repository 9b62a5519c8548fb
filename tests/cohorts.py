"""Two releases of a made-up cohort in which many groups are tiny, and their exact aggregates."""

import numpy as np
import pandas as pd

from oculomics.cohort.characteristics import characterise
from oculomics.cohort.exclusions import count_stage
from oculomics.studies.risk import differences, results, singles
from oculomics.studies.risk.settings import Gate
from oculomics.studies.risk.versions import gate

STAGES = ["in the release", "genotyped", "in the cohort"]
SEXES = ["female", "male", "other"]


def draw_people(rng, n, first=0):
    is_case = rng.random(n) < 0.35
    return pd.DataFrame(
        {
            "participant_id": [f"Q{number:06d}" for number in range(first, first + n)],
            "is_case": is_case,
            "left_at": len(STAGES),
            "population": "imaged",
            "split": np.where(rng.random(n) < 0.3, "test", "development"),
            "sex": rng.choice(SEXES[:2], n),
            "age": rng.uniform(50, 60, n),
            "ancestry": None,
            "timing": None,
            "risk": 1 / (1 + np.exp(1.2 - is_case - rng.normal(size=n))),
        }
    )


def two_releases(seed):
    """`left_at` is the first stage that someone is not in."""
    rng = np.random.default_rng(seed)
    then = draw_people(rng, int(rng.integers(150, 400)))

    def few(people):
        return rng.choice(people.index, rng.integers(1, 5), replace=False)

    for column, value in ("left_at", 1), ("left_at", 2), ("population", "not_imaged"):
        then.loc[few(then), column] = value
    then.loc[few(then[then["split"] == "test"]), "sex"] = "other"
    now = then.drop(few(then))
    now.loc[few(now[~now["is_case"]]), "is_case"] = True
    added = draw_people(rng, int(rng.integers(1, 5)), first=len(then))
    return then, pd.concat([now, added], ignore_index=True)


def members_of(people):
    return people[people["left_at"] == len(STAGES)]


def scores_of(people, learners=("xgboost",)):
    imaged = members_of(people).query("population == 'imaged'")
    return [
        imaged[["participant_id", "population"]].assign(learner=learner, covariates=imaged["risk"])
        for learner in learners
    ]


def aggregates(people, earlier=None, learners=("xgboost",)):
    """As the steps would write them."""
    cohort, scores = members_of(people), scores_of(people, learners)
    by_id = cohort.set_index("participant_id")
    flow = [count_stage(s, people["is_case"][people["left_at"] > i]) for i, s in enumerate(STAGES)]
    splits = cohort.groupby(["population", "split"])["is_case"].agg(n="size", n_cases="sum")
    nobody = pd.DataFrame(columns=["participant_id", "route"])
    tables = results.evaluate(cohort, scores) | {
        "cohort_flow": pd.DataFrame(flow).assign(position=[1, 2, 3]),
        "cohort_splits": splits.reset_index(),
        "cohort_characteristics": characterise(by_id["is_case"], by_id[["age", "sex"]], nobody),
        "thresholds": results.choose_thresholds(cohort, scores),
        "predictor_metrics": singles.evaluate(cohort, {"igs": by_id[["risk"]]}, None),
        "model_gate": gate.compare(cohort, scores, scores, Gate()),
    }
    if earlier is not None:
        before = aggregates(earlier)
        changes = differences.cohort_changes(members_of(earlier), before["cohort_splits"], cohort)
        shifts = differences.metric_shifts(before["model_metrics"], tables["model_metrics"])
        tables["cohort_changes"] = changes.assign(previous_release="first")
        tables["metric_shifts"] = shifts.assign(previous_release="first")
    return tables
