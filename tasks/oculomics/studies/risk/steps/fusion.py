"""The learners: slices into the IDS, and predictors into risk."""

from oculomics.fusion.options import Boosting, Learner
from oculomics.runtime.artifacts import AggregateOut, In, ModelOut, Out, Record, Table
from oculomics.runtime.step import Size, step
from oculomics.studies.risk.features import combinations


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
    from oculomics.studies.risk.slices import fit

    aggregated = fit(cohort.read(), logits.read(), name, positions, options, seed)
    scores.write(aggregated.scores)
    slices.write(aggregated.slices)
    models.write(aggregated.describe())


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
    from oculomics.cohort.split import shortage
    from oculomics.studies.risk import learners
    from oculomics.studies.risk import passes as lining

    people = cohort.read().query("population == @population")
    passes = lining.passes_of(people)
    frames = {}
    if not shortage(people["fold"], people["is_case"]):
        frames = lining.available(
            passes, {name: table.read() for name, table in predictors.items()}
        )
    fit, modelled = learners.fitting(learner, options, seed), combinations(population, frames)
    fused = learners.fuse(fit, modelled, frames, passes, population, learner)
    scores.write(fused.scores)
    models.write({features: fitted.describe() for features, fitted in fused.models.items()})
    shap_shares.write(fused.shares)
