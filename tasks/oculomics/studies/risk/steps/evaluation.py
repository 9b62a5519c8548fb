"""From scores to the tables that are published."""

from oculomics.errors import BadInputError
from oculomics.runtime.artifacts import AggregateOut, In, Out, Record, Table
from oculomics.runtime.step import Size, step

MEASURED = ("prs", "ids", "idps", "igs", "biobank_prs")
MODEL_VIEWS = (
    *("model_metrics", "subgroup_metrics", "model_comparisons"),
    *("calibration", "shap_shares", "warnings"),
)


@step(image="analysis", size=Size.LARGE)
def evaluate_models(
    cohort: In[Table],
    scores: dict[str, In[Table]],
    shares: dict[str, In[Table]],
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

    people = cohort.read()
    tables = [table for table in (each.read() for each in scores.values()) if len(table)]
    if not tables:
        raise BadInputError("The study has no predictor. Add covariates, genotypes or images.")
    found = results.evaluate(people, tables)
    model_metrics.write(found["model_metrics"])
    subgroup_metrics.write(found["subgroup_metrics"])
    model_comparisons.write(found["model_comparisons"])
    calibration.write(found["calibration"])
    roc.write(found["roc"])
    shap_shares.write(pd.concat([table.read() for table in shares.values()]))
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
    cohort: In[Table],
    predictors: dict[str, In[Table]],
    slices: In[Table] | None,
    heritability: In[Table] | None,
    predictor_metrics: AggregateOut[Table],
    prs_agreement: AggregateOut[Table],
) -> None:
    """Measure each slice, IDP and IGS alone, and compare the PRS with the biobank's."""
    from oculomics.studies.risk import singles

    tables = predictors | ({"slice": slices} if slices else {})
    values = {name: singles.by_person(table.read()) for name, table in tables.items()}
    h2 = heritability.read() if heritability else None
    predictor_metrics.write(singles.evaluate(cohort.read(), values, h2))
    prs_agreement.write(singles.prs_agreement(values))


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
