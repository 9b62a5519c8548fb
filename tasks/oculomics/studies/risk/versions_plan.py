"""The part of the `risk` study's graphs that freezes, applies and gates model versions."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from oculomics.runtime.artifacts import Folder, Record, Table
from oculomics.runtime.plan import Node, Plan, Ref
from oculomics.runtime.step import Step
from oculomics.studies.intake.plan import Intake
from oculomics.studies.intake.steps.scans import CACHE_VERSION
from oculomics.studies.risk.embeddings_plan import apply_embeddings
from oculomics.studies.risk.features import EMBEDDINGS
from oculomics.studies.risk.imaging_plan import FittedArm
from oculomics.studies.risk.scored import MEASURED
from oculomics.studies.risk.settings import RiskStudy
from oculomics.studies.risk.steps import frozen_fusion, frozen_genetics, frozen_imaging, versions
from oculomics.studies.risk.steps.imaging import ScoredScans
from oculomics.studies.risk.versions.manifest import Arm, processing_of
from oculomics.studies.risk.versions.shelf import Versions

DEFINING = (
    *("outcome.column", "outcome.criteria", "covariates", "idps"),
    *("genetics.chromosomes", "genetics.ids_igs", "genetics.scores"),
    *("imaging.modality", "imaging.recipe", "fundus.modality", "fundus.recipe"),
)
"""A version is of no use to a study that differs from its own in one of these."""


@dataclass
class Trained:
    """All that a retraining run fits, and what it makes of the release."""

    predictors: dict[str, Ref]
    parts: dict[str, Ref] = field(default_factory=dict)
    """By their place in a version."""
    arms: dict[str, dict[str, FittedArm]] = field(default_factory=dict)
    architecture: Ref | None = None
    details: dict[str, Ref] = field(default_factory=dict)
    notes: dict[str, Ref] = field(default_factory=dict)
    slices: Ref | None = None
    maps: Ref | None = None
    scores: dict[str, Ref] = field(default_factory=dict)
    shares: dict[str, Ref] = field(default_factory=dict)


@dataclass(frozen=True)
class VersionsPlan:
    """Adds the nodes of the `models` group."""

    plan: Plan
    study: RiskStudy

    def open(self) -> Ref:
        """The choice of version for a score-only refresh."""
        wanted = versions.Wanted(self.study.name, self.study.version)
        return self._add(
            versions.open_version,
            wanted=wanted,
            definition=self._definition,
            settings=self._settings,
        )["choice"]

    def freeze(self, intake: Intake, trained: Trained) -> Node:
        """The retrained version, and the choice of one to set against it."""
        kinds = {"folders": Folder, "tables": Table, "records": Record}

        def by_arm(of: Callable[[FittedArm], object]) -> dict[str, dict[str, object]]:
            return {n: {a: of(arm) for a, arm in each.items()} for n, each in trained.arms.items()}

        return self._add(
            versions.freeze_version,
            cohort=intake.split["cohort"],
            scores=trained.scores,
            **{
                name: {place: ref for place, ref in trained.parts.items() if ref.kind is kind}
                for name, kind in kinds.items()
            },
            networks=by_arm(lambda arm: arm.weights),
            aggregations=by_arm(lambda arm: arm.aggregation),
            architecture=trained.architecture,
            details=trained.details,
            notes=trained.notes,
            shelf=versions.GrowingShelf(self.study.name),
            arms=by_arm(lambda arm: Arm(network=arm.network, per_slice=arm.per_slice)),
            definition=self._definition,
            settings=self._settings,
            is_gated=self.study.gate is not None,
        )

    def apply(self, chosen: Ref, intake: Intake, given: dict[str, Ref]) -> tuple[Node, Ref]:
        """The chosen version's scores, and the choice once its variants are matched.

        These nodes do nothing if no version is chosen.
        """
        study, polygenic, logits = self.study, None, {}
        shared = {"cohort": intake.split["cohort"], "versions": Versions(study.name)}
        if study.genetics:
            genes = self._add(
                frozen_genetics.apply_genetics, chosen=chosen, genotypes=intake.genotypes, **shared
            )
            # The networks wait for it, so that genotypes that do not match cost no GPU time.
            chosen, polygenic = genes["choice"], genes["predictors"]
        arms = ("ids", study.imaging, intake.scans), ("fundus", study.fundus, intake.photographs)
        for arm, options, scans in arms:
            if options and scans:
                logits[arm] = self._add(
                    frozen_imaging.apply_networks,
                    at=arm,
                    chosen=chosen,
                    scans=scans["scans"],
                    cache=ScoredScans(options.recipe),
                    arm=arm,
                    batch_size=options.training.batch_size,
                    **shared,
                )["logits"]
        if study.embeddings:
            with self.plan.group("models"):
                given = given | {EMBEDDINGS: apply_embeddings(self.plan, study, intake, chosen)}
        applied = self._add(
            frozen_fusion.apply_learners,
            chosen=chosen,
            predictors=given,
            polygenic=polygenic,
            logits=logits,
            populations=study.populations,
            **shared,
        )
        return applied, chosen

    def gate(
        self, intake: Intake, trained: Trained, candidate: Ref, previous: Node, choice: Ref
    ) -> Node:
        """The scores of whichever version is current afterwards."""
        predictors = trained.predictors | ({"slice": trained.slices} if trained.slices else {})
        return self._add(
            versions.gate_version,
            candidate=candidate,
            cohort=intake.split["cohort"],
            scores=trained.scores,
            shares=trained.shares,
            predictors={name: ref for name, ref in predictors.items() if name in MEASURED},
            drawn=trained.maps,
            choice=choice,
            previous=previous["scored"],
            previous_notes=previous["notes"],
            succession=versions.Succession(self.study.name),
            gate=self.study.gate,
        )

    @property
    def _settings(self) -> dict[str, Any]:
        left_out = {"refresh", "version", "gate", "drift"}
        if not self.study.embeddings:
            left_out.add(EMBEDDINGS)  # As in the versions from before this setting.
        return self.study.model_dump(mode="json", exclude=left_out)

    @property
    def _definition(self) -> dict[str, Any]:
        settings, definition = self._settings, {}
        for key in DEFINING:
            section, _, name = key.partition(".")
            definition[key] = (settings[section] or {}).get(name) if name else settings[section]
        for name, arm in self.study.embedded.items():
            definition[f"{EMBEDDINGS}.{name}.recipe"] = settings[EMBEDDINGS][name]["recipe"]
            definition[processing_of(name)] = list(arm.recipe.processing)
        decoder = CACHE_VERSION if self.study.imaging or self.study.embeddings else None
        return definition | {"idps": sorted(self.study.idps), "scan decoder": decoder}

    def _add(self, step: Step, **arguments: object) -> Node:
        with self.plan.group("models"):
            return self.plan.add(step, **arguments)
