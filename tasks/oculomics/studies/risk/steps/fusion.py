"""The learners: slices into the IDS, and predictors into risk."""

from oculomics.fusion.options import Boosting, Learner
from oculomics.runtime.artifacts import AggregateOut, In, ModelOut, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.risk.features import EXTERNAL, combinations, fullest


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
    scores: Out[Table],
    slices: Out[Table],
    models: ModelOut[Record],
    *,
    name: str,
    positions: tuple[int, ...],
    options: Boosting,
    seed: int,
) -> None:
    """Boost the slices' predictions into one recalibrated score for each person scanned."""
    import numpy as np
    import pandas as pd

    from oculomics.cohort.folds import PAIRED, cross_fitted
    from oculomics.fusion.boosting import fit_boosted_mean
    from oculomics.fusion.crossfit import cross_fit
    from oculomics.studies.risk.passes import passes_of

    people, table = cohort.read(), logits.read()
    people = people[people["participant_id"].isin(table["participant_id"])]
    raw = np.full((len(people), PAIRED, len(positions)), np.nan, np.float32)
    person = pd.Index(people["participant_id"]).get_indexer(pd.Index(table["participant_id"]))
    raw[person, table["model"]] = table.filter(like="slice_")
    names = [str(position) for position in positions]
    standardised, scalers = cross_fitted(people, raw, names)
    passes = passes_of(people)
    fitted = cross_fit(
        lambda rows: fit_boosted_mean(rows, options, seed), standardised[names], passes
    )
    scores.write(passes[["participant_id", "fold"]].assign(**{name: fitted.margin}))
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
    from oculomics.fusion import attribution
    from oculomics.studies.risk import passes as lining
    from oculomics.studies.risk.learners import fit_combination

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
        frame, fitted = fit_combination(features, frames, passes, learner, options, seed)
        risks[features] = lining.per_person(passes, expit(fitted.margin))
        if features in (EXTERNAL, "fundus"):
            # Scoring people who have none would make it look worse than it is.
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
