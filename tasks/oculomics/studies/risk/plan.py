"""The `risk` study's two graphs. They differ only in how they come by a version's scores."""

from typing import get_args

from oculomics.fusion.options import Learner
from oculomics.runtime.plan import Node, Plan, Ref, outputs_of
from oculomics.studies.intake.plan import Intake, add_intake
from oculomics.studies.intake.steps.publish import Destination, ReleaseName, publish_results
from oculomics.studies.risk.embeddings_plan import fit_embeddings
from oculomics.studies.risk.features import EMBEDDINGS, PUBLISHED
from oculomics.studies.risk.genetics_plan import GeneticsPlan
from oculomics.studies.risk.imaging_plan import ImagingPlan
from oculomics.studies.risk.settings import RiskStudy
from oculomics.studies.risk.steps import architectures, differences, evaluation, fusion, report
from oculomics.studies.risk.versions import layout
from oculomics.studies.risk.versions_plan import Trained, VersionsPlan


def build_plan(study: RiskStudy) -> Plan:
    """The graph depends on the study file alone, never on the data or the clock."""
    plan, retrains = Plan(), study.refresh == "retrain"
    versions = VersionsPlan(plan, study)
    # First, so that a version that does not fit is refused before any long work.
    opened = None if retrains else versions.open()
    intake = add_intake(plan, study, embedded=study.embedded, fit_components=retrains)
    given = _given_predictors(plan, study, intake)
    if opened:
        (final, _), maps = versions.apply(opened, intake, given), None
    else:
        trained = _train(plan, study, intake, given)
        frozen = versions.freeze(intake, trained)
        previous, choice = versions.apply(frozen["choice"], intake, given)
        final = versions.gate(intake, trained, frozen["candidate"], previous, choice)
        maps = final["maps"] if trained.maps else None
    with plan.group("results"):
        _add_results(plan, study, intake, given["covariates"], final, maps)
    return plan


def _given_predictors(plan: Plan, study: RiskStudy, intake: Intake) -> dict[str, Ref]:
    """The tables of those that need no fitting, by their names in `features`."""
    with plan.group("cohort"):
        clinical = plan.add(
            fusion.select_clinical,
            participants=intake.release["participants"],
            names=tuple(study.covariates),
        )
    predictors = {name: clinical[name] for name in ("covariates", "age_sex", "biobank_prs")}
    if study.idps:
        predictors["idps"] = intake.cohort["idps"]
    if intake.scans:
        predictors["thumbnail"] = intake.scans["thumbnails"]
    return predictors


def _train(plan: Plan, study: RiskStudy, intake: Intake, given: dict[str, Ref]) -> Trained:
    trained, cohort = Trained(dict(given)), intake.split["cohort"]
    images = _fit_predictors(plan, study, intake, trained)
    if study.embeddings:
        with plan.group("autoencoders"):
            trained.predictors[EMBEDDINGS], encoders = fit_embeddings(plan, study, intake)
        trained.parts |= encoders
    with plan.group("fusion"):
        fused = {}
        for population in study.populations:
            for learner in get_args(Learner):
                node = fused[f"{population}_{learner}"] = plan.add(
                    fusion.fuse,
                    at=f"{population}_{learner}",
                    cohort=cohort,
                    predictors=dict(trained.predictors),
                    population=population,
                    learner=learner,
                    options=study.fusion if learner == "xgboost" else None,
                    seed=study.seed,
                )
                trained.parts[layout.fusion(population, learner)] = node["models"]
        others = set(PUBLISHED.split("+")) - {"ids"} if images.choice else set()
        trained.details["architecture_metrics"] = plan.add(
            architectures.compare_architectures,
            cohort=cohort,
            predictors={name: ref for name, ref in trained.predictors.items() if name in others},
            each_ids=images.each_ids if images.choice else {},
            choice=images.choice,
            options=study.fusion,
            seed=study.seed,
        )["metrics"]
    trained.scores, trained.shares = outputs_of(fused, "scores"), outputs_of(fused, "shap_shares")
    return trained


def _fit_predictors(plan: Plan, study: RiskStudy, intake: Intake, trained: Trained) -> ImagingPlan:
    images = ImagingPlan(plan, study, intake)
    if not study.genetics:
        images.add()
    else:
        # The inputs that a user may get wrong are read before the networks take their hours.
        genes = GeneticsPlan(plan, study, study.genetics, intake)
        with plan.group("genetics"):
            genes.add_inputs()
        images.add()
        with plan.group("genetics"):
            genes.add_scores(images.predictors["ids"] if study.genetics.ids_igs else None)
        trained.predictors |= genes.predictors
        trained.parts, trained.details, trained.notes = genes.parts, genes.details, genes.notes
    trained.predictors |= images.predictors
    trained.details |= images.details
    trained.arms, trained.architecture = images.arms, images.choice
    trained.slices, trained.maps = images.slices, images.maps
    return images


def _add_results(
    plan: Plan, study: RiskStudy, intake: Intake, covariates: Ref, final: Node, maps: Ref | None
) -> None:
    """`final` has the `scored`, `details` and `notes` of the version to publish."""
    cohort = intake.split["cohort"]
    models = plan.add(
        evaluation.evaluate_models,
        cohort=cohort,
        scored=final["scored"],
        notes={"version": final["notes"]} | intake.notes,
    )
    singles = plan.add(
        evaluation.evaluate_predictors, scored=final["scored"], details=final["details"]
    )
    described = plan.add(
        evaluation.describe_cohort,
        cohort=cohort,
        covariates=covariates,
        evidence=intake.cases["evidence"],
    )
    compared = plan.add(
        differences.compare_releases,
        members=described["members"],
        risk_scores=models["risk_scores"],
        model_metrics=models["model_metrics"],
        previous=differences.PreviousRelease(study.name),
    )
    views = {
        "reporting.cohort_flow": intake.split["flow"],
        "reporting.release_profile": intake.profile,
        "reporting.cohort_splits": described["splits"],
        "reporting.cohort_characteristics": described["characteristics"],
        "reporting.predictor_metrics": singles["predictor_metrics"],
        "restricted.cohort": described["members"],
        "restricted.risk_scores": models["risk_scores"],
    }
    views |= {f"reporting.{name}": singles[name] for name in evaluation.VERSION_VIEWS}
    views |= {f"reporting.{name}": models[name] for name in evaluation.MODEL_VIEWS}
    views |= {f"reporting.{name}": compared[name] for name in differences.VIEWS}
    aggregates = {v.partition(".")[2]: r for v, r in views.items() if v.startswith("reporting.")}
    page = plan.add(
        report.write_report,
        tables=aggregates | {"prs_agreement": singles["prs_agreement"]},
        details=final["details"],
        release=ReleaseName(),
        study=study.name,
        outcome=study.outcome.name,
        modality=study.imaging and study.imaging.modality,
    )
    plan.add(
        publish_results,
        tables=views,
        report=page["report"],
        restricted=maps,
        destination=Destination(study.name),
    )
