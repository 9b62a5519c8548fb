"""From scores to the tables that are published."""

from oculomics.runtime import bundles
from oculomics.runtime.artifacts import AggregateOut, Folder, In, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.risk.scored import Scored

VERSION_VIEWS = ("architecture_metrics", "model_versions", "model_gate")
MODEL_VIEWS = (
    *("model_metrics", "subgroup_metrics", "model_comparisons"),
    *("calibration", "roc", "shap_shares", "warnings"),
)


@step(image="analysis", size=Size.LARGE)
def evaluate_models(
    cohort: In[Table],
    scored: In[Folder],
    notes: dict[str, In[Record]],
    model_metrics: AggregateOut[Table],
    subgroup_metrics: AggregateOut[Table],
    model_comparisons: AggregateOut[Table],
    calibration: AggregateOut[Table],
    roc: AggregateOut[Table],
    shap_shares: AggregateOut[Table],
    warnings: AggregateOut[Table],
    risk_scores: Out[Table],
) -> None:
    """Measure and compare every model, on the test set and out of fold."""
    import pandas as pd

    from oculomics.studies.risk import results

    people, own = cohort.read(), Scored.load(scored.path)
    tables = results.with_scores(map(bundles.frame, own.scores.values()))
    found = results.evaluate(bundles.frame(own.counted), tables)
    model_metrics.write(found["model_metrics"])
    subgroup_metrics.write(found["subgroup_metrics"])
    model_comparisons.write(found["model_comparisons"])
    calibration.write(found["calibration"])
    roc.write(found["roc"])
    shap_shares.write(pd.concat(map(bundles.frame, own.shares.values())))
    messages = [message for record in notes.values() for message in record.read()["warnings"]]
    messages += results.find_warnings(found["model_metrics"])
    warnings.write(pd.DataFrame({"position": range(1, len(messages) + 1), "message": messages}))
    keys = ["participant_id", "split", "learner"]
    labelled = [t.drop(columns="population").merge(people[keys[:2]]) for t in tables]
    risk_scores.write(
        pd.concat(t.melt(keys, var_name="features", value_name="score").dropna() for t in labelled)
    )


@step(image="analysis", size=Size.LARGE)
def evaluate_predictors(
    scored: In[Folder],
    details: In[Folder],
    predictor_metrics: AggregateOut[Table],
    prs_agreement: AggregateOut[Table],
    architecture_metrics: AggregateOut[Table],
    model_versions: AggregateOut[Table],
    model_gate: AggregateOut[Table],
) -> None:
    """Measure each slice, IDP and IGS alone, and set out what is known of the model version."""
    from oculomics.studies.risk import singles

    own, known = Scored.load(scored.path), bundles.read(details.path)
    values = {name: singles.by_person(bundles.frame(t)) for name, t in own.predictors.items()}
    h2 = known["heritability"].read() if "heritability" in known else None
    predictor_metrics.write(singles.evaluate(bundles.frame(own.counted), values, h2))
    prs_agreement.write(singles.prs_agreement(values))
    views = architecture_metrics, model_versions, model_gate
    for name, view in zip(VERSION_VIEWS, views, strict=True):
        view.write(known[name].read())


@step(image="analysis")
def describe_cohort(
    cohort: In[Table],
    covariates: In[Table],
    evidence: In[Table],
    splits: AggregateOut[Table],
    characteristics: AggregateOut[Table],
    members: Out[Table],
) -> None:
    """Count the cohort by split, and set its cases beside its controls."""
    from oculomics.cohort.characteristics import characterise

    people = cohort.read()
    counts = people.groupby(["population", "split"])["is_case"].agg(n="size", n_cases="sum")
    splits.write(counts.reset_index())
    is_case = people.set_index("participant_id")["is_case"]
    known = covariates.read().set_index("participant_id")
    characteristics.write(characterise(is_case, known, evidence.read()))
    people["fold"] = people["fold"].astype("Int64").mask(people["split"] == "test")
    members.write(people[["participant_id", "split", "fold", "is_case", "population"]])
