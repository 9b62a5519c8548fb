"""Freezing a model version, opening one, and the gate between a retrained one and the last."""

import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from oculomics.errors import BadInputError, RunError
from oculomics.release.manifest import Release, read_release
from oculomics.runtime import bundles
from oculomics.runtime.artifacts import AggregateOut, Folder, In, Out, Record, Table
from oculomics.runtime.digests import digest_value
from oculomics.runtime.step import Size, step
from oculomics.studies.intake.ledger import Ledger
from oculomics.studies.risk.features import EMBEDDINGS
from oculomics.studies.risk.scored import Scored
from oculomics.studies.risk.settings import Gate
from oculomics.studies.risk.versions import layout
from oculomics.studies.risk.versions.choice import Choice
from oculomics.studies.risk.versions.manifest import WITHDRAWN, Arm, Manifest, differences
from oculomics.studies.risk.versions.shelf import Version, Versions, digests_under


class _InRelease(Versions):
    @property
    def release(self) -> Release:
        return read_release(self.run.release_file)

    @property
    def ledger(self) -> Ledger:
        return Ledger().during(self.run)

    def describe(self, batches: int | None = None) -> list[object]:
        """All of the release and the ledger that decides whether a version fits."""
        ledger = self.run.workspace.digests.of_files(self.ledger.batches()[:batches])
        return [self.study, self.release.cohort, self.release.simulated, ledger]


@dataclass
class Wanted(_InRelease):
    """The version that a study pins, or else its current one."""

    pinned: str | None

    def version(self) -> Version:
        """It is bad input to have none."""
        if not (name := self.pinned or self.shelf.current()):
            raise BadInputError(
                f"The study {self.study} has no model version yet. Run it once with "
                "`refresh: retrain`."
            )
        return self.shelf.open(name)

    def fingerprint(self) -> object:
        """Not the ledger's later batches, which this very run may add to."""
        version = self.version()
        return [version.name, self.describe(len(version.manifest.ledger))]


class GrowingShelf(_InRelease):
    """The shelf, as the step that adds to it sees it."""

    updated_by_step = True

    def fingerprint(self) -> object:
        """Every file's stamp, so that a lost or damaged version is written again."""
        stamps = [(name, s.version) for name, s in self.shelf.versions.listing().items()]
        state = self.shelf.on_trial(), self.shelf.rival(), digest_value(stamps)
        return [self.release.release_id, self.describe(), state]


class Succession(Versions):
    """Which version is current."""

    updated_by_step = True

    def fingerprint(self) -> object:
        """That, and which is on trial."""
        return [self.study, self.shelf.current(), self.shelf.on_trial()]


@step(image="analysis")
def open_version(
    wanted: Wanted,
    choice: AggregateOut[Record],
    *,
    definition: dict[str, Any],
    settings: dict[str, Any],
) -> None:
    """Find the version to score with, and check that the study and the ledger still fit it."""
    version = wanted.version()
    chosen = Choice(version.name, is_required=True)
    if cause := version.manifest.misfit(
        definition, wanted.release, ledger := wanted.ledger.lineage()
    ):
        chosen.refused(f"{cause}. Restore what it was trained with, or set `refresh: retrain`.")
    if version.manifest.has_lost_trainees(ledger):
        chosen = chosen.noting(f"The version {version.name} needs retraining: {WITHDRAWN}.")
    if changed := differences(version.manifest.settings, settings):
        chosen = chosen.noting(
            f"The version was trained with other settings of {changed}, and its models do not "
            "reflect the study's present ones."
        )
    chosen.write(choice)


@step(image="analysis", size=Size.LARGE)
def freeze_version(
    cohort: In[Table],
    scores: dict[str, In[Table]],
    folders: dict[str, In[Folder]],
    tables: dict[str, In[Table]],
    records: dict[str, In[Record]],
    networks: dict[str, dict[str, dict[str, In[Folder]]]],
    aggregations: dict[str, dict[str, In[Record]]],
    architecture: In[Record] | None,
    details: dict[str, In[Table]],
    notes: dict[str, In[Record]],
    shelf: GrowingShelf,
    candidate: AggregateOut[Record],
    choice: AggregateOut[Record],
    *,
    arms: dict[str, dict[str, Arm]],
    definition: dict[str, Any],
    settings: dict[str, Any],
    is_gated: bool,
) -> None:
    """Copy all that was fitted into a named version with a model card, and find its rival.

    `folders`, `tables` and `records` go by their place in it. `networks`, `aggregations` and
    `arms` go by imaging score and then by architecture, of which only the chosen one is kept.
    """
    from oculomics.report.page import render_template
    from oculomics.studies.risk import results
    from oculomics.studies.risk.report.card import compose
    from oculomics.studies.risk.versions.percentiles import quantiles

    release, people, ledger = shelf.release, cohort.read(), shelf.ledger.contents()
    shelf.run.require_unchanged()  # Or a purged ledger could vouch for models that predate it.
    _keep_real_models(shelf)
    parts = {n: each.path for group in (folders, tables, records) for n, each in group.items()}
    kept = {}
    for arm, each in arms.items():
        name = (
            architecture.read()["architecture"]
            if architecture and arm == "ids"
            else next(iter(each))
        )
        kept[arm], parts[f"{arm}/{layout.AGGREGATION}"] = each[name], aggregations[arm][name].path
        parts |= {f"{arm}/{layout.NETWORKS}/{n}": f.path for n, f in networks[arm][name].items()}
    risks = results.with_scores(table.read() for table in scores.values())
    figures = results.evaluate(people, risks) | {
        "thresholds": results.choose_thresholds(people, risks),
        "architecture_metrics": details["architecture_metrics"].read(),
    }
    warnings = [warning for record in notes.values() for warning in record.read()["warnings"]]
    with TemporaryDirectory(dir=candidate.path.parent) as scratch:
        own = layout.DETAILS, layout.NOTES, layout.METRICS, layout.THRESHOLDS, layout.QUANTILES
        parts |= {name: Path(scratch, name) for name in own}
        bundles.write(parts[layout.DETAILS], details)
        Record(parts[layout.NOTES]).write(warnings)
        Table(parts[layout.METRICS]).write(figures["model_metrics"])
        Table(parts[layout.THRESHOLDS]).write(figures["thresholds"])
        Table(parts[layout.QUANTILES]).write(quantiles(people, risks))
        # An autoencoder learns from everyone who was dealt, and not from the cohort alone.
        drawn_on = len(ledger) if EMBEDDINGS in settings else people["ledger_batch"].max()
        manifest = Manifest(
            study=shelf.study,
            **release.model_dump(include={"release_id", "cohort", "simulated"}),
            ledger=ledger[:drawn_on],
            definition=definition,
            settings=settings,
            arms=kept,
            files=digests_under(parts),
        ).named()
        card = render_template(
            "page.html",
            page=compose(manifest, figures, warnings),
            **manifest.model_dump(include={"study", "release_id", "simulated"}),
        )
        shelf.shelf.add(manifest, parts, card)
    candidate.write(manifest.name)
    previous = shelf.shelf.put_forward(manifest.name)
    rival = Choice(previous if is_gated else None)
    if rival.name:
        theirs, lineage = shelf.shelf.open(rival.name).manifest, shelf.ledger.lineage()
        cause = theirs.misfit(definition, release, lineage)
        cause = cause or (WITHDRAWN if theirs.has_lost_trainees(lineage) else None)
        rival = rival.refused(f"{cause}.") if cause else rival
    rival.write(choice)


@step(image="analysis", size=Size.LARGE)
def gate_version(
    candidate: In[Record],
    cohort: In[Table],
    scores: dict[str, In[Table]],
    shares: dict[str, In[Table]],
    predictors: dict[str, In[Table]],
    drawn: In[Folder] | None,
    choice: In[Record],
    previous: In[Folder],
    previous_notes: In[Record],
    succession: Succession,
    scored: Out[Folder],
    maps: Out[Folder],
    details: AggregateOut[Folder],
    notes: AggregateOut[Record],
    *,
    gate: Gate | None,
) -> None:
    """Make the retrained version current if it matches the last; pass on the winner's scores."""
    from oculomics.studies.risk.versions.gate import compare, failures
    from oculomics.studies.risk.versions.handover import hand_over

    shelf, rival, checks = succession.shelf, Choice.read(choice), None
    new, old = shelf.open(candidate.read()), shelf.open(rival.name) if rival.name else None
    if old and gate:
        theirs = map(bundles.frame, Scored.load(previous.path).scores.values())
        checks = compare(cohort.read(), (table.read() for table in scores.values()), theirs, gate)
    if old and checks is not None and not checks["passed"].all():
        winner = old
        hand_over(old, details, is_fresh=False, others={"rejected": new}, checks=checks)
        shutil.copytree(previous.path, scored.path, dirs_exist_ok=True)
        verdict = (
            f"The retrained version {new.name} failed the gate: {failures(checks)}. {old.name} "
            "stays current, and every score and metric here is its own. To accept the retrained "
            "one, loosen `gate` and run again."
        )
        warnings = [verdict, *previous_notes.read()["warnings"]]
    else:
        winner, others = new, {"replaced": old} if old else {}
        Scored(cohort, scores, shares, predictors).save(scored.path)
        if drawn:
            shutil.copytree(drawn.path, maps.path, dirs_exist_ok=True)
        warnings = [f"The gate's previous version: {w}" if old else w for w in rival.warnings]
        warnings += hand_over(new, details, is_fresh=True, others=others, checks=checks)
    notes.write({"warnings": warnings})
    if shelf.on_trial() != new.name:
        raise RunError("Another run has frozen a model version since this one did. Run it again.")
    shelf.make_current(winner.name)


def _keep_real_models(shelf: GrowingShelf) -> None:
    is_real = False
    if shelf.release.simulated and (current := shelf.shelf.current()):
        with suppress(BadInputError):  # Retraining is the way out from a damaged version.
            is_real = not shelf.shelf.open(current).manifest.simulated
    if is_real:
        raise BadInputError(
            f"The study {shelf.study} has real models, and a simulated release would replace "
            "them. Use another workspace, or give the study another `name`."
        )
