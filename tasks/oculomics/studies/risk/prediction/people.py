"""Who is to be scored: their tables, their outcome, and what they were to the version."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from oculomics.cohort.folds import TEST, routed
from oculomics.cohort.outcome import find_evidence
from oculomics.errors import BadInputError
from oculomics.release.expectations import run_suites
from oculomics.release.manifest import Release
from oculomics.release.problems import Problem, list_rows
from oculomics.release.reader import read_tables
from oculomics.release.request import tidy
from oculomics.release.tables import Reading, definitions
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Location
from oculomics.studies.intake.ledger import Ledger
from oculomics.studies.risk.settings import RiskStudy
from oculomics.studies.risk.versions.manifest import WITHDRAWN, Manifest

UNCOUNTED = "joined_later"
"""Dealt to a fold after training. A relative may have trained the models that score them."""


def read_people(
    release: Release, study: RiskStudy, workspace: Workspace, outcome: str | None
) -> Reading:
    """The validated tables, less the withdrawn. `is_case` is blank where the outcome is unknown."""
    request = replace(study.request, is_optional=True)
    if outcome or (request.criteria and release.shape != "ukb"):
        request = replace(request, outcome_column=tidy(outcome or "is_case"), criteria=())
    held = {chromosome for fileset in release.genotypes for chromosome in fileset.chromosomes}
    if not held:
        request = replace(request, chromosomes=())
    elif lacking := [str(number) for number in request.chromosomes if number not in held]:
        raise BadInputError(
            f"The genotypes lack chromosome {', '.join(lacking)}, which the version's scores use. "
            "Add it, or name a model without genotypes in --features."
        )
    problems: list[Problem] = []
    lists = [file.fetch() for file in workspace.withdrawal_lists()]
    reading = read_tables(release, request, lists, problems)
    people = reading.tables["participants"]
    if people.empty and reading.withdrawn:
        raise BadInputError("Everyone in these data has withdrawn, so there is nobody to score.")
    run_suites(reading, definitions(request), problems)
    for kind, names in ("covariates", [*study.covariates]), ("IDPs", [*study.idps]):
        if 0 < len(absent := [name for name in names if name in reading.absent]) < len(names):
            fault = f"some of the version's {kind}, but no {', '.join(absent)}"
            remedy = "Add each as a column, and leave it blank where it was not measured."
            problems.append(Problem(release.tables[0], fault, remedy))
    if outcome and "is_case" in reading.absent:
        problems.append(Problem(release.tables[0], f"no column {outcome}", "Correct --outcome."))
    if problems:
        faults = "\n  ".join(["The data were refused:", *map(str, dict.fromkeys(problems))])
        raise BadInputError(faults, details=list_rows(problems))
    if request.criteria and "is_case" not in reading.absent:
        cases = find_evidence(reading.tables["records"], request.criteria)["participant_id"]
        people["is_case"] = people["participant_id"].isin(cases).astype(float)
    return reading


@dataclass
class _LedgerAt(Ledger):
    """A cohort's ledger, to be read outside a run."""

    place: Location

    def folder(self) -> Location:
        return self.place


def route(
    ids: pd.Series, release: Release, manifest: Manifest, workspace: Workspace, cohort: str | None
) -> tuple[pd.DataFrame, list[str]]:
    """Each person's `fold` and `split`, so that no model scores its own trainee, and warnings.

    `cohort` is the user's word for whose ids these are, which overrides the release's.
    """
    ledger = _LedgerAt(workspace.ledgers / manifest.cohort)
    lineage, is_same = ledger.lineage(), (cohort or release.cohort) == manifest.cohort
    if cause := manifest.ledger_fault(lineage):
        if is_same:
            raise BadInputError(
                f"The model version {manifest.name} cannot score these people: {cause}. Restore "
                "the ledger. If none of them is of that cohort, name theirs with --cohort."
            )
        warnings = []
    else:
        warnings = [f"The version {manifest.name} needs retraining: {WITHDRAWN}."]
        warnings *= manifest.has_lost_trainees(lineage)
    people = ids.to_frame().assign(fold=TEST, split="new")
    batches = [batch.assign(ledger_batch=n) for n, batch in enumerate(ledger.read(), 1)]
    if not batches or not len(dealt := ids.to_frame().merge(pd.concat(batches))):
        return people, warnings
    if not is_same:
        # A simulated cohort is named by its seed. Any other name may be only what `init` guessed.
        if cohort or release.simulated:
            return people, warnings
        raise BadInputError(
            f"{len(dealt):,} of these ids are in the ledger of the cohort {manifest.cohort}, which "
            f"trained the version, but the data are called {release.cohort}. If they are the same "
            f"people, add --cohort {manifest.cohort}. If not, add --cohort {release.cohort}."
        )
    known = routed(dealt, len(manifest.ledger))
    known["split"] = np.select(
        [dealt["fold"] == TEST, known["is_new"]], ["test", UNCOUNTED], "development"
    )
    people = people.set_index("participant_id")
    people.update(known.set_index("participant_id"))
    if count := int((known["split"] == "development").sum()):
        warnings.append(
            f"{count:,} people trained the version, going by their ids, and are scored only by "
            "the models that held them out. If these are other people with the same ids, give "
            "their cohort another name with --cohort."
        )
    return people.reset_index(), warnings
