"""The nodes that every study begins with."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from oculomics.runtime.plan import Node, Plan, Ref
from oculomics.studies.intake.ledger import Ledger
from oculomics.studies.intake.settings import CohortStudy, Genotyping, Scanning, Study
from oculomics.studies.intake.steps import cohort, genotypes, release, scans
from oculomics.studies.intake.steps.verdicts import History, Refusals
from oculomics.studies.retina.images import FundusImages, Images, OctImages, add_images


@dataclass(frozen=True)
class Intake:
    """What a study builds on. An absent modality leaves its fields empty."""

    release: Node
    cases: Node
    scans: Node | None
    photographs: Node | None
    retina: dict[str, Images]
    """The images that are to be embedded, by modality."""
    genotypes: dict[str, Ref]
    """By chromosome."""
    cohort: Node
    split: Node
    ancestry: Node | None
    """The principal `components`, and their `loadings`."""
    profile: Ref
    notes: dict[str, Ref]
    """Records of `warnings`, for the report."""

    @property
    def components(self) -> Ref | None:
        """Everyone's principal components, if they are fitted."""
        return self.ancestry["components"] if self.ancestry else None


def add_validation(plan: Plan, study: Study) -> tuple[Node, Node]:
    """Read and check the release, and find its cases."""
    with plan.group("release"):
        tables = plan.add(
            release.validate_release,
            release=release.ReleaseTables(study.request),
            refusals=Refusals(study.name, study.request),
            request=study.request,
        )
        cases = plan.add(
            release.accept_release,
            **{name: tables[name] for name in ("participants", "records", "measures", "scans")},
            findings=tables["findings"],
            history=History(study.name, study.request),
            outcome=study.outcome.name if study.outcome else "",
            criteria=study.outcome.criteria if study.outcome else (),
            needs_review=bool(study.needs_cases and study.outcome and study.outcome.needs_review),
            needs_cases=study.needs_cases,
            limits=study.drift,
        )
    return tables, cases


def add_intake(
    plan: Plan,
    study: CohortStudy,
    *,
    embedded: Mapping[Literal["oct", "fundus"], OctImages | FundusImages],
    fit_components: bool = True,
) -> Intake:
    """Validate, run quality control on each modality, define the cohort and split it."""
    tables, cases = add_validation(plan, study)
    imported: dict[str, Ref] = {}
    samples = relatives = decoded = ancestry = None
    if study.genetics:
        imported, samples, relatives = add_genotypes(plan, study.genetics, tables)
    if study.imaging:
        decoded = _add_scans(plan, study.imaging, tables)
    photographs = _add_scans(plan, study.fundus, tables, "fundus") if study.fundus else None
    with plan.group("scans"):
        retina = {str(name): add_images(plan, name, arm, tables) for name, arm in embedded.items()}
    images = [node for node in (decoded, photographs, *(r.node for r in retina.values())) if node]
    with plan.group("cohort"):
        sources = plan.add(
            scans.compare_scanners,
            scans={"imaging": decoded["scans"]} if decoded else {},
            tables_profile=cases["profile"],
            previous=cases["previous"],
        )
        defined = plan.add(
            cohort.define_cohort,
            participants=tables["participants"],
            cases=cases["cases"],
            evidence=cases["evidence"],
            measures=tables["measures"],
            listed_scans=tables["scans"],
            scans=decoded and decoded["scans"],
            call_rates=samples and samples["call_rates"],
            release_notes=cases["notes"],
            rules=cohort.Rules(
                ancestries=study.ancestries,
                idps=study.idps,
                idp_quality_above=study.idp_quality_above,
                modality=study.imaging.modality if study.imaging else None,
                scan_quality_above=study.imaging.quality_above if study.imaging else None,
                min_call_rate=study.genetics.min_call_rate if study.genetics else None,
            ),
        )
        split = plan.add(
            cohort.assign_split,
            people=defined["people"],
            stages=defined["stages"],
            kinship=tables["kinship"],
            inferred_kinship=relatives and relatives["kinship"],
            scans={node.id: node["scans"] for node in images},
            ledger=Ledger(),
            imaging_stages=cohort.IMAGING_STAGES if study.has_imaged else (),
            needs_cases=True,
            seed=study.seed,
        )
        if study.genetics and samples and fit_components:
            ancestry = plan.add(
                genotypes.compute_components,
                panel=samples["panel"],
                split=split["split"],
                options=study.genetics.components,
                seed=study.seed,
            )
    notes = {node.id: node["notes"] for node in (cases, *images, sources, split)}
    return Intake(
        tables, cases, decoded, photographs, retina, imported, defined, split, ancestry,
        sources["profile"], notes,
    )  # fmt: skip


def _add_scans(plan: Plan, options: Scanning, tables: Node, at: str | None = None) -> Node:
    with plan.group("scans"):
        return plan.add(
            scans.decode_scans,
            at=at,
            listed=tables["scans"],
            folder=scans.ReleaseFolder(),
            cache=scans.GrowingCache(options.recipe),
            modality=options.modality,
            quality_above=options.quality_above,
            max_set_aside=options.max_set_aside,
        )


def add_genotypes(
    plan: Plan, genetics: Genotyping, tables: Node
) -> tuple[dict[str, Ref], Node, Node]:
    """Each chromosome's genotypes, and the nodes that check the samples and infer their kinship."""
    with plan.group("genotypes"):
        imported = {
            str(chromosome): plan.add(
                genotypes.import_genotypes,
                at=f"chr{chromosome}",
                files=genotypes.GenotypeFiles(chromosome),
                roster=tables["roster"],
                chromosome=chromosome,
                qc=genetics.variants,
            )
            for chromosome in genetics.chromosomes
        }
        kept, calls, independent = (
            {chromosome: node[output] for chromosome, node in imported.items()}
            for output in ("genotypes", "calls", "independent")
        )
        samples = plan.add(
            genotypes.check_samples,
            genotypes=kept,
            calls=calls,
            independent=independent,
            min_call_rate=genetics.min_call_rate,
        )
        relatives = plan.add(
            genotypes.infer_kinship, panel=samples["panel"], supplied=tables["has_kinship"]
        )
    return kept, samples, relatives
