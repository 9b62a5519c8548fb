"""The predictors' tables of some people, as a version's models take them."""

import logging
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from oculomics.cohort import exclusions
from oculomics.errors import BadInputError
from oculomics.genetics import qc
from oculomics.imaging.cache import ScanCache
from oculomics.imaging.ingest import ingest
from oculomics.release.manifest import Release
from oculomics.release.tables import Reading
from oculomics.runtime.artifacts import Record
from oculomics.runtime.digests import digest_value
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Local
from oculomics.studies.intake.steps.genotypes import as_source
from oculomics.studies.intake.steps.scans import CACHE_VERSION
from oculomics.studies.retina.arms import Arm
from oculomics.studies.retina.usable import sift_images
from oculomics.studies.risk import slices
from oculomics.studies.risk.features import EMBEDDINGS, EXTERNAL
from oculomics.studies.risk.frozen_scores import FrozenScores
from oculomics.studies.risk.networks import Networks
from oculomics.studies.risk.prediction.notes import Notes
from oculomics.studies.risk.settings import Genetics, RiskStudy, Scoring
from oculomics.studies.risk.steps.embeddings import side_by_side
from oculomics.studies.risk.versions import layout
from oculomics.studies.risk.versions.manifest import processing_of
from oculomics.studies.risk.versions.shelf import Version

ID = "participant_id"

log = logging.getLogger(__name__)


@dataclass
class Predictors:
    """Gathers the tables. A predictor that the data lack has none."""

    version: Version
    study: RiskStudy
    release: Release
    reading: Reading
    people: pd.DataFrame
    """`participant_id`, `fold` and `is_case`."""
    scratch: Path
    notes: Notes
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    def gather(self, wanted: Collection[str]) -> pd.Series:
        """Add at least the wanted predictors, and return whether each person counts as imaged."""
        study, everyone = self.study, self.reading.tables["participants"]
        self.tables |= {"age_sex": everyone[[ID, "age", "sex"]], EXTERNAL: everyone[[ID, EXTERNAL]]}
        if {*study.covariates} - {*self.reading.absent}:
            self.tables["covariates"] = everyone[[ID, *study.covariates]]
        by_id = everyone.set_index(ID)
        rules = exclusions.entry_rules(by_id, study.ancestries, None, None)
        if study.ancestries:
            is_other = ~rules["of the chosen ancestries"]
            self.notes.add(by_id.index[is_other], "not known to be of the training ancestries")
        if study.genetics and self.release.genotypes:
            self._add_genetics(study.genetics, by_id, wanted)
        scans = self.reading.tables["scans"].iloc[:0]
        if study.imaging:
            scans = self._add_images("ids", study.imaging, wanted)
        if study.fundus and "fundus" in wanted:
            self._add_images("fundus", study.fundus, wanted)
        if EMBEDDINGS in wanted:
            joined = side_by_side(map(self._embed, study.embedded.values()))
            self.tables |= {EMBEDDINGS: joined} if len(joined) else {}
        measures = exclusions.select_measures(
            self.reading.tables["measures"],
            list(study.idps),
            study.idp_quality_above,
            scans.groupby(ID)["visit"].first(),
        )
        if {*study.idps} - {*self.reading.absent}:
            self.tables["idps"] = measures.drop(columns="date")
        return self.people[ID].isin((scans if study.imaging else measures)[ID])

    def _add_genetics(
        self, options: Genetics, by_id: pd.DataFrame, wanted: Collection[str]
    ) -> None:
        frozen = FrozenScores.open(self.version, [n for n in options.scores if n in wanted])
        known, calls = frozen.variants(), []
        filesets = {number: self.scratch / f"chr{number}" for number in options.chromosomes}
        filesets = {n: out for n, out in filesets.items() if (known["chromosome"] == n).any()}
        for number, out in filesets.items():
            log.info("Importing chromosome %d", number)
            source = as_source(self.release.fileset(number), self.release.root)
            calls.append(
                qc.import_known(source, number, self.people[ID], known, options.variants, out)
            )
        rules = exclusions.entry_rules(by_id, (), qc.call_rates(calls), options.min_call_rate)
        is_usable = pd.Series(True, by_id.index)
        for rule, fault in (
            ("genotyped", "not genotyped"),
            ("passing the biobank's genetic checks", "genotypes fail the biobank's checks"),
            ("with a good call rate", "genotypes have a low call rate"),
        ):
            self.notes.add(by_id.index[is_usable & ~rules[rule]], fault)
            is_usable &= rules[rule]
        if is_usable.any():
            people = self.people[self.people[ID].map(is_usable)]
            tables, accounts = frozen.apply(people, filesets.values())
            self.tables |= tables
            self.notes.warnings += accounts

    def _add_images(self, arm: str, options: Scoring, wanted: Collection[str]) -> pd.DataFrame:
        """Return the usable scans. They are decoded into scratch, and not into the workspace."""
        if (listed := self._listed(options.modality, {})).empty:
            return listed
        good = exclusions.select_scans(listed, options.quality_above)
        poor = listed[ID][~listed[ID].isin(good[ID])]
        self.notes.add(poor, f"no {options.modality} scan has a quality above the study's limit")
        if good.empty:
            return good
        log.info("Decoding %d %s scans", len(good), options.modality)
        cache = ScanCache(Local(self.scratch / arm), options.recipe)
        named = good.assign(digest=good["file"].map(digest_value))
        decoded, thumbnails = ingest(named, self.release.root, cache)
        if (scans := decoded[decoded["fault"].isna()]).empty:
            raise BadInputError(
                f"None of the {len(decoded):,} {options.modality} scans can be used "
                f"({', '.join(decoded['fault'].unique())}). Restore them, or take them out of the "
                "data to score without images.",
                details=decoded[["file", "fault"]].to_csv(index=False),
            )
        for fault, own in decoded.groupby("fault"):
            self.notes.add(own[ID], f"{options.modality} scan set aside ({fault})")
        if arm == "ids":
            self.tables["thumbnail"] = thumbnails
        if arm in wanted:
            networks = Networks.frozen(self.version, arm, cache)
            logits = networks.predict(self.people, scans, options.training.batch_size, self.scratch)
            described = Record(self.version.fetch(f"{arm}/{layout.AGGREGATION}")).read()
            self.tables[arm] = slices.apply(self.people, logits, arm, described).scores
        return scans

    def _embed(self, arm: Arm) -> pd.DataFrame:
        """The embeddings of whoever has a usable image of the left eye, who may be nobody."""
        from oculomics.imaging.autoencoder.stored import embed  # PyTorch takes seconds.

        name, scratch = arm.modality, Workspace(self.scratch / EMBEDDINGS)
        listed = self._listed(name, {processing_of(name): list(arm.recipe.processing)})
        cache = ScanCache(scratch.root / name, arm.recipe)
        # By content, as in a run, because the digest chooses among one visit's images of an eye.
        files = list(map(self.release.root.__truediv__, listed["file"]))
        usable = listed.assign(digest=scratch.digests.of_files(files))
        if len(listed):
            log.info("Decoding %d %s images to embed", len(listed), name)
            images = sift_images(usable, self.release, cache, arm.selection, scratch)
            causes = images["fault"].fillna(images["rejection"])
            for cause, own in images.groupby(causes):
                self.notes.add(own[ID], f"{name} image set aside ({cause})")
            usable = images[causes.isna()]
        table = embed(self.version.fetch(layout.autoencoder(name)), cache, usable)
        lacking = listed[ID][~listed[ID].isin(table[ID])]
        self.notes.add(lacking, f"no usable {name} image of the left eye, so no embedding of it")
        return table

    def _listed(self, modality: str, processing: dict[str, object]) -> pd.DataFrame:
        """One modality's images, which must be prepared as the version's own were."""
        listed, definition = self.reading.tables["scans"], self.version.manifest.definition
        if (listed := listed[listed["modality"] == modality]).empty:
            if (warning := f"The data have no {modality} images.") not in self.notes.warnings:
                self.notes.warnings.append(warning)
        elif definition | processing | {"scan decoder": CACHE_VERSION} != definition:
            raise BadInputError(
                f"Scans are now decoded otherwise than when {self.version.name} was trained. "
                "Retrain it."
            )
        return listed
