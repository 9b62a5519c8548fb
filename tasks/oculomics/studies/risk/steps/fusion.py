"""The learners: slices into the IDS, and predictors into risk."""

from typing import Any

from oculomics.fusion.options import Boosting, Learner
from oculomics.runtime.artifacts import AggregateOut, In, ModelOut, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.risk.features import EXTERNAL, RISK_SCORES, combinations, fullest


@step(image="analysis")
def select_clinical(
    participants: In[Table],
    covariates: Out[Table],
    age_sex: Out[Table],
    biobank_prs: Out[Table],
    *,
    names: tuple[str, ...],
) -> None:
    """Take the predictors that the participant table holds as they are."""
    table = participants.read()
    covariates.write(table[["participant_id", *names]])
    age_sex.write(table[["participant_id", "age", "sex"]])
    biobank_prs.write(table[["participant_id", "biobank_prs"]])


@step(image="analysis", size=Size.LARGE)
def aggregate_slices(
    cohort: In[Table],
    logits: In[Table],
    ids: Out[Table],
    slices: Out[Table],
    models: ModelOut[Record],
    *,
    positions: tuple[int, ...],
    options: Boosting,
    seed: int,
) -> None:
    """Boost the slices' predictions into one recalibrated score for each person: the IDS."""
    import numpy as np
    import pandas as pd

    from oculomics.cohort.folds import PAIRED, cross_fitted
    from oculomics.fusion.boosting import fit_boosted_mean
    from oculomics.fusion.crossfit import cross_fit
    from oculomics.studies.risk.passes import passes_of

    people, table = cohort.read().query("population == 'imaged'"), logits.read()
    raw = np.full((len(people), PAIRED, len(positions)), np.nan, np.float32)
    person = pd.Index(people["participant_id"]).get_indexer(pd.Index(table["participant_id"]))
    raw[person, table["model"]] = table.filter(like="slice_")
    names = [str(position) for position in positions]
    standardised, scalers = cross_fitted(people, raw, names)
    passes = passes_of(people)
    fitted = cross_fit(
        lambda rows: fit_boosted_mean(rows, options, seed), standardised[names], passes
    )
    ids.write(passes[["participant_id", "fold"]].assign(ids=fitted.margin))
    slices.write(standardised)
    models.write({"scalers": scalers.to_dict("list"), "models": fitted.describe()})


@step(image="analysis", size=Size.LARGE)
def fuse(
    cohort: In[Table],
    predictors: dict[str, In[Table]],
    scores: Out[Table],
    models: ModelOut[Record],
    shap_shares: AggregateOut[Table],
    *,
    population: str,
    learner: Learner,
    options: Boosting | None,
    seed: int,
) -> None:
    """Fit one learner to every combination of predictors, in one population."""
    import pandas as pd
    from scipy.special import expit

    from oculomics.cohort.split import shortage
    from oculomics.fusion import attribution, boosting, linear
    from oculomics.fusion.crossfit import CrossFit, Model, Training, cross_fit
    from oculomics.studies.risk import passes as lining

    def fit(rows: Training) -> Model:
        if learner == "xgboost" and options:
            rising = [f"{name}:{name}" for name in RISK_SCORES]
            return boosting.fit_boosted(rows, options, seed, increasing=rising)
        return linear.fit_lasso(rows) if learner == "lasso" else linear.fit_logistic(rows)

    people = cohort.read().query("population == @population")
    passes = lining.passes_of(people)
    frames = {}
    if not shortage(people["fold"], people["is_case"]):
        frames = lining.available(
            passes, {name: table.read() for name, table in predictors.items()}
        )
    modelled = combinations(population, frames)
    risks, described, shares = {}, {}, pd.DataFrame(columns=["features", "modality", "share"])
    for features in modelled:
        frame = pd.concat([frames[name] for name in features.split("+")], axis=1)
        fitted: CrossFit[Any] = cross_fit(fit, frame, passes)
        risks[features] = lining.per_person(passes, expit(fitted.margin))
        if features == EXTERNAL:
            # Scoring people who have none would make it look worse than it is beside ours.
            risks[features] = risks[features].mask(
                lining.per_person(passes, frame.isna().to_numpy()[:, 0]) > 0
            )
        described[features] = fitted.describe()
        if learner == "xgboost" and features == fullest(population, modelled):
            modality_of = {column: column.partition(":")[0] for column in frame.columns}
            share = attribution.shap_shares(fitted, frame, passes, modality_of)
            shares = pd.DataFrame(
                {"features": features, "modality": share.index, "share": share.array}
            )
    table = pd.DataFrame(risks).rename_axis("participant_id").reset_index()
    scores.write(table.assign(population=population, learner=learner))
    models.write(described)
    shap_shares.write(shares.assign(population=population))
