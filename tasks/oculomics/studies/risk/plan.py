"""The `risk` study's graph. A predictor is any table that `_predictors` returns."""

from typing import get_args

from oculomics.fusion.options import Learner
from oculomics.runtime.plan import Node, Plan, Ref, outputs_of
from oculomics.studies.intake.plan import Intake, add_intake
from oculomics.studies.intake.steps.publish import Destination, publish_results
from oculomics.studies.intake.steps.scans import DecodedScans
from oculomics.studies.risk.genetics_plan import GeneticsPlan
from oculomics.studies.risk.settings import Imaging, RiskStudy
from oculomics.studies.risk.steps import evaluation, fusion, imaging, report

NETWORKS = 5
"""`cohort.folds.PAIRED`, which a plan cannot import without NumPy."""


def build_plan(study: RiskStudy) -> Plan:
    """The graph depends on the study file alone, never on the data or the clock."""
    plan = Plan()
    intake = add_intake(plan, study)
    predictors, details, notes = _predictors(plan, study, intake)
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
            slices=details.pop("slices", None),
            heritability=details.get("heritability"),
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
            destination=Destination(study.name),
        )
    return plan


def _predictors(plan: Plan, study: RiskStudy, intake: Intake) -> tuple[dict[str, Ref], ...]:
    """Each predictor's table by its name in `features`, what the report shows, and notes."""
    with plan.group("cohort"):
        clinical = plan.add(
            fusion.select_clinical,
            participants=intake.release["participants"],
            names=tuple(study.covariates),
        )
    predictors = {name: clinical[name] for name in ("covariates", "age_sex", "biobank_prs")}
    details: dict[str, Ref] = {}
    if study.idps:
        predictors["idps"] = intake.cohort["idps"]
    notes = intake.notes
    if study.genetics:
        with plan.group("genetics"):
            (added := GeneticsPlan(plan, study, study.genetics, intake)).add()
        predictors, details, notes = (
            predictors | added.predictors,
            added.details,
            notes | added.notes,
        )
    if study.imaging and intake.scans:
        with plan.group("imaging"):
            ids = _add_imaging(
                plan, study.imaging, intake.scans["scans"], intake.split["cohort"], study.seed
            )
        predictors |= {"ids": ids["ids"], "thumbnail": intake.scans["thumbnails"]}
        details["slices"] = ids["slices"]
    return predictors, details, notes


def _add_imaging(plan: Plan, options: Imaging, scans: Ref, cohort: Ref, seed: int) -> Node:
    shared = {"cohort": cohort, "scans": scans, "cache": DecodedScans(options.recipe)}
    networks = {
        str(model): plan.add(
            imaging.train_network,
            at=f"fold{model}",
            **shared,
            pretrained=imaging.Pretrained(options.network.weights),
            model=model,
            network=options.network,
            training=options.training,
            seed=seed,
        )
        for model in range(NETWORKS)
    }
    logits = plan.add(
        imaging.score_scans,
        **shared,
        weights=outputs_of(networks, "weights"),
        network=options.network,
    )["logits"]
    return plan.add(
        fusion.aggregate_slices,
        cohort=cohort,
        logits=logits,
        positions=tuple(options.recipe.positions),
        options=options.aggregation,
        seed=seed,
    )
