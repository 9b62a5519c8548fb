"""The `embeddings` study's graph. Each modality has a branch of its own, after the split."""

from dataclasses import dataclass
from typing import Literal

from oculomics.runtime.plan import Node, Plan, Ref, outputs_of
from oculomics.studies.embeddings.phenome import add_phenotypes
from oculomics.studies.embeddings.settings import EmbeddingsStudy
from oculomics.studies.embeddings.steps import associations, people, results
from oculomics.studies.intake.ledger import Ledger
from oculomics.studies.intake.plan import add_genotypes, add_validation
from oculomics.studies.intake.steps.cohort import assign_split
from oculomics.studies.intake.steps.publish import Destination, ReleaseName, publish_results
from oculomics.studies.intake.steps.scans import compare_scanners
from oculomics.studies.retina.autoencoders import add_autoencoder, add_inspection
from oculomics.studies.retina.images import Images, add_images


@dataclass(frozen=True)
class _Branch:
    tables: dict[str, Ref]
    """By the parts that `collect_results` knows."""
    pictures: Ref
    notes: dict[str, Ref]


def build_plan(study: EmbeddingsStudy) -> Plan:
    """The graph depends on the study file alone."""
    tables, cases = add_validation(plan := Plan(), study)
    relatives = add_genotypes(plan, study.genetics, tables)[2] if study.genetics else None
    with plan.group("scans"):
        images = {name: add_images(plan, name, arm, tables) for name, arm in study.arms.items()}
    decoded = {str(name): each.node for name, each in images.items()}
    with plan.group("cohort"):
        sources = plan.add(
            compare_scanners,
            scans=outputs_of(decoded, "scans"),
            tables_profile=cases["profile"],
            previous=cases["previous"],
        )
        defined = plan.add(
            people.define_people,
            participants=tables["participants"],
            cases=cases["cases"],
            scans=outputs_of(decoded, "scans"),
            release_notes=cases["notes"],
            ancestries=study.ancestries,
        )
        split = plan.add(
            assign_split,
            people=defined["people"],
            stages=defined["stages"],
            kinship=tables["kinship"],
            inferred_kinship=relatives and relatives["kinship"],
            scans=outputs_of(decoded, "scans"),
            ledger=Ledger(),
            imaging_stages=people.IMAGING_STAGES,
            needs_cases=False,
            seed=study.seed,
        )
    branches = {n: _add_branch(plan, study, n, each, tables, split) for n, each in images.items()}
    notes = {node.id: node["notes"] for node in (cases, *decoded.values(), sources, split)}
    with plan.group("results"):
        collected = plan.add(
            results.collect_results,
            parts={name: branch.tables for name, branch in branches.items()},
            notes=notes | {n: ref for b in branches.values() for n, ref in b.notes.items()},
            alpha=study.tests.alpha,
        )
        shown = {name: collected[name] for name in results.VIEWS} | {"cohort_flow": split["flow"]}
        pages = plan.add(
            results.write_reports,
            tables=shown,
            pictures={name: branch.pictures for name, branch in branches.items()},
            release=ReleaseName(),
            study=study.name,
        )
        views = {f"reporting.{name}": ref for name, ref in shown.items()}
        views["reporting.release_profile"] = sources["profile"]
        plan.add(
            publish_results,
            tables=views | {"restricted.embeddings": collected["embeddings"]},
            report=pages["report"],
            restricted=pages["restricted"],
            destination=Destination(study.name),
        )
    return plan


def _add_branch(
    plan: Plan,
    study: EmbeddingsStudy,
    name: Literal["oct", "fundus"],
    images: Images,
    tables: Node,
    split: Node,
) -> _Branch:
    scans, dealt, tests = images.node["scans"], split["dealt"], study.tests
    with plan.group("autoencoders"):
        fitted = add_autoencoder(
            plan, name, study.arms[name], scans=scans, cache=images.cache, dealt=dealt,
            seed=study.seed,
        )  # fmt: skip
        inspected = add_inspection(
            plan, name, fitted, scans=scans, cache=images.cache, dealt=dealt, seed=study.seed
        )
    with plan.group("associations"):
        described = plan.add(
            people.describe_embeddings,
            at=name,
            everyone=fitted.embeddings,
            cohort=split["cohort"],
            participants=tables["participants"],
            names=tuple(study.covariates),
            modality=name,
            min_people=tests.min_per_group,
        )
        known = add_phenotypes(plan, name, study.phenome, tables, described["members"])
        shared = {"embeddings": described["standardised"], "covariates": known["covariates"]}
        traits = plan.add(
            associations.scan_traits,
            at=name,
            traits=known["traits"],
            labels=known["labels"],
            outlier_sd=tests.outlier_sd,
            min_people=tests.min_per_group,
            cluster_sizes=tests.cluster_sizes,
            **shared,
        )
        diseases = plan.add(
            associations.scan_diseases,
            at=name,
            **{part: known[part] for part in ("prevalent", "times", "events")},
            min_per_group=tests.min_per_group,
            alpha=tests.alpha,
            **shared,
        )
        modes = plan.add(
            associations.relate_metabolites,
            at=name,
            metabolites=known["metabolites"],
            cca=tests.cca,
            sparse_pls=tests.sparse_pls,
            seed=study.seed,
            **shared,
        )
    parts = {
        "image_flow": images.node["counts"],
        "learning_curves": fitted.curve,
        "search_trials": fitted.trials,
        "reconstruction_metrics": inspected["metrics"],
        "imaging_bias": described["comparison"],
        "embedding_checks": described["checks"],
        "embedding_correlations": described["correlations"],
        "embeddings": described["members"],
        "labels": known["labels"],
        "traits": traits["results"],
        "trait_groups": traits["groups"],
        "diseases": diseases["results"],
        "canonical_modes": modes["modes"],
        "canonical_loadings": modes["loadings"],
    }
    notes = {node.id: node["notes"] for node in (described, known, modes)}
    return _Branch(parts, inspected["pictures"], notes)
