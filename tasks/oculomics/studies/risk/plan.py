"""The `risk` study's graph. A predictor is any table that `_predictors` returns."""

from typing import get_args

from oculomics.fusion.options import Learner
from oculomics.runtime.plan import Plan, Ref, outputs_of
from oculomics.studies.intake.plan import Intake, add_intake
from oculomics.studies.intake.steps.publish import Destination, publish_results
from oculomics.studies.risk.features import FULL
from oculomics.studies.risk.genetics_plan import GeneticsPlan
from oculomics.studies.risk.imaging_plan import ImagingPlan
from oculomics.studies.risk.settings import RiskStudy
from oculomics.studies.risk.steps import architectures, evaluation, fusion, report


def build_plan(study: RiskStudy) -> Plan:
    """The graph depends on the study file alone, never on the data or the clock."""
    plan = Plan()
    intake = add_intake(plan, study)
    predictors, details, notes, images = _predictors(plan, study, intake)
    cohort = intake.split["cohort"]
    populations = ["imaged", "not_imaged"] if study.has_imaged else ["not_imaged"]
    with plan.group("fusion"):
        fused = {
            f"{population}_{learner}": plan.add(
                fusion.fuse,
                at=f"{population}_{learner}",
                cohort=cohort,
                predictors=predictors,
                population=population,
                learner=learner,
                options=study.fusion if learner == "xgboost" else None,
                seed=study.seed,
            )
            for population in populations
            for learner in get_args(Learner)
        }
    with plan.group("results"):
        models = plan.add(
            evaluation.evaluate_models,
            cohort=cohort,
            scores=outputs_of(fused, "scores"),
            shares=outputs_of(fused, "shap_shares"),
            notes=notes,
        )
        singles = plan.add(
            evaluation.evaluate_predictors,
            cohort=cohort,
            predictors={
                name: ref for name, ref in predictors.items() if name in evaluation.MEASURED
            },
            slices=images.slices,
            heritability=details.get("heritability"),
        )
        others = FULL["imaged"].split("+") if images.choice else []
        compared = plan.add(
            architectures.compare_architectures,
            cohort=cohort,
            predictors={n: ref for n, ref in predictors.items() if n in others and n != "ids"},
            each_ids=images.each_ids if images.choice else {},
            choice=images.choice,
            options=study.fusion,
            seed=study.seed,
        )
        described = plan.add(
            evaluation.describe_cohort,
            cohort=cohort,
            covariates=predictors["covariates"],
            evidence=intake.cases["evidence"],
        )
        views = {
            "reporting.cohort_flow": intake.split["flow"],
            "reporting.release_profile": intake.profile,
            "reporting.cohort_splits": described["splits"],
            "reporting.cohort_characteristics": described["characteristics"],
            "reporting.predictor_metrics": singles["predictor_metrics"],
            "reporting.architecture_metrics": compared["metrics"],
            "restricted.cohort": described["members"],
            "restricted.risk_scores": models["risk_scores"],
        } | {f"reporting.{name}": models[name] for name in evaluation.MODEL_VIEWS}
        aggregates = {
            v.partition(".")[2]: r for v, r in views.items() if v.startswith("reporting.")
        }
        page = plan.add(
            report.write_report,
            tables=aggregates
            | details
            | {"roc": models["roc"], "prs_agreement": singles["prs_agreement"]},
            release=report.ReleaseName(),
            study=study.name,
            outcome=study.outcome.name,
            modality=study.imaging and study.imaging.modality,
        )
        plan.add(
            publish_results,
            tables=views,
            report=page["report"],
            restricted=images.maps,
            destination=Destination(study.name),
        )
    return plan


def _predictors(
    plan: Plan, study: RiskStudy, intake: Intake
) -> tuple[dict[str, Ref], dict[str, Ref], dict[str, Ref], ImagingPlan]:
    """Each predictor's table by its name in `features`, what the report shows, and notes."""
    with plan.group("cohort"):
        clinical = plan.add(
            fusion.select_clinical,
            participants=intake.release["participants"],
            names=tuple(study.covariates),
        )
    predictors = {name: clinical[name] for name in ("covariates", "age_sex", "biobank_prs")}
    if study.idps:
        predictors["idps"] = intake.cohort["idps"]
    images = ImagingPlan(plan, study, intake)
    if not study.genetics:
        images.add()
        return predictors | images.predictors, images.details, intake.notes, images
    # The inputs that a user may get wrong are read before the networks take their hours.
    genes = GeneticsPlan(plan, study, study.genetics, intake)
    with plan.group("genetics"):
        genes.add_inputs()
    images.add()
    with plan.group("genetics"):
        genes.add_scores(images.predictors["ids"] if study.genetics.ids_igs else None)
    predictors |= genes.predictors | images.predictors
    return predictors, genes.details | images.details, intake.notes | genes.notes, images
