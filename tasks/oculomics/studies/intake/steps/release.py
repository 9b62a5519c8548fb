"""The gate. Every later step reads these steps' tables, so none can run on a refused release."""

import json
import logging
from dataclasses import asdict, dataclass
from typing import NoReturn

from oculomics.cohort.options import Criterion
from oculomics.errors import BadInputError, DriftError
from oculomics.release.manifest import Release, read_release
from oculomics.release.options import DriftLimits
from oculomics.release.problems import Problem, Verdict, list_rows
from oculomics.release.request import Request
from oculomics.release.ukb.bulk import scan_files
from oculomics.runtime.artifacts import AggregateOut, In, Out, Record, Table
from oculomics.runtime.code import code_digest
from oculomics.runtime.digests import digest_value
from oculomics.runtime.step import Size, Source, step
from oculomics.studies.intake.steps.verdicts import History, Refusals

LISTED_FIELDS = 10

log = logging.getLogger(__name__)


@dataclass
class ReleaseTables(Source):
    """A release's tables and images, and the workspace's lists of withdrawals."""

    request: Request

    def fingerprint(self) -> object:
        """The content of every table and scan, and which files are missing."""
        release, digests = read_release(self.run.release_file), self.run.workspace.digests
        try:
            scans = self._scans(release) if self.request.modalities else []
        except BadInputError as error:
            return str(error)  # The step will meet it too, and report it with the rest.
        tables = [*release.table_files(), *release.sample_files(self.request.chromosomes)]
        groups = [list(map(release.root.__truediv__, names)) for names in (tables, scans)]
        contents = [
            digests.of_present(files) for files in (*groups, self.run.workspace.withdrawal_lists())
        ]
        roles = release.model_dump(
            mode="json", exclude={"release_id", "cohort", "simulated", "folder", "genotypes"}
        )
        return digest_value(
            [roles, scans, contents, release.missing_files(self.request.chromosomes)]
        )

    def _scans(self, release: Release) -> list[str]:
        """An image table's list is kept, because a scheduler has nothing to read tables with."""
        wanted, workspace = self.request.modalities, self.run.workspace
        if not release.image_table:
            return sorted(file for scan, file in scan_files(release).items() if scan[1] in wanted)
        table = workspace.digests.of_present([release.root / release.image_table])
        kept = workspace.listings / digest_value([table, wanted, code_digest(__name__)])
        if (text := kept.read()) is None:
            from oculomics.release.reader import list_scans

            listed = list_scans(release).query("modality in @wanted")
            text = json.dumps(sorted(listed["file"].dropna())).encode()
            if table == workspace.digests.of_present([release.root / release.image_table]):
                kept.write(text)
        return list(json.loads(text))


@step(image="analysis", size=Size.LARGE)
def validate_release(
    release: ReleaseTables,
    refusals: Refusals,
    participants: Out[Table],
    roster: Out[Table],
    records: Out[Table],
    measures: Out[Table],
    scans: Out[Table],
    kinship: Out[Table],
    visits: Out[Table],
    traits: Out[Table],
    metabolites: Out[Table],
    diagnoses: Out[Table],
    follow_up: Out[Table],
    has_kinship: AggregateOut[Record],
    findings: AggregateOut[Record],
    *,
    request: Request,
) -> None:
    """Read the release into the canonical tables, and refuse it if any check fails."""
    from oculomics.release.drift import profile_phenome
    from oculomics.release.expectations import run_suites
    from oculomics.release.reader import read_tables
    from oculomics.release.tables import definitions

    manifest = read_release(release.run.release_file)
    problems: list[Problem] = []
    try:
        lists = [file.fetch() for file in release.run.workspace.withdrawal_lists()]
        reading = read_tables(manifest, request, lists, problems)
    except BadInputError as error:
        fatal = Verdict("reading", "The release", "readable", False, None, str(error))
        verdicts = [*(problem.verdict() for problem in dict.fromkeys(problems)), fatal]
        _refuse(refusals, verdicts, "\n".join(filter(None, [list_rows(problems), error.details])))
    for warning in reading.warnings:
        log.warning(warning)
    verdicts = [problem.verdict() for problem in dict.fromkeys(problems)]
    verdicts += run_suites(reading, definitions(request), problems)
    if problems:
        _refuse(refusals, verdicts, list_rows(problems))
    tables = reading.tables
    paths = list(map(manifest.root.__truediv__, tables["scans"]["file"]))
    scans.write(tables["scans"].assign(digest=release.run.workspace.digests.of_files(paths)))
    participants.write(tables["participants"])
    # The ids alone, so that a corrected value does not import the genotypes again.
    roster.write(tables["participants"][["participant_id"]])
    records.write(tables["records"])
    measures.write(tables["measures"])
    kinship.write(tables["kinship"])
    has_kinship.write(manifest.kinship is not None)
    found = {"warnings": reading.warnings, "withdrawn": reading.withdrawn, "fields": reading.fields}
    phenome = {"visits": visits, "traits": traits, "metabolites": metabolites}
    for name, output in (phenome | {"diagnoses": diagnoses, "follow_up": follow_up}).items():
        output.write(tables.get(name, tables["participants"][["participant_id"]].head(0)))
    if request.has_phenome:
        found |= {
            "titles": dict(sorted(reading.titles.items())),
            "censoring_date": manifest.censoring_date and manifest.censoring_date.isoformat(),
            "profile": profile_phenome(tables, request.diseases),
        }
    findings.write(found | {"verdicts": list(map(asdict, verdicts))})


@step(image="analysis")
def accept_release(
    participants: In[Table],
    records: In[Table],
    measures: In[Table],
    scans: In[Table],
    findings: In[Record],
    history: History,
    cases: Out[Table],
    evidence: Out[Table],
    profile: AggregateOut[Table],
    previous: AggregateOut[Table],
    notes: AggregateOut[Record],
    *,
    outcome: str,
    criteria: tuple[Criterion, ...],
    needs_review: bool,
    needs_cases: bool,
    limits: DriftLimits,
) -> None:
    """Find the cases, and refuse a release that has too few or has drifted from the last one."""
    import pandas as pd

    from oculomics.cohort.outcome import find_evidence
    from oculomics.release import drift

    tables = {
        "participants": participants.read(),
        "measures": measures.read(),
        "scans": scans.read(),
    }
    people, found = tables["participants"][["participant_id", "is_case"]], findings.read()
    qualifying = find_evidence(records.read(), criteria)
    if criteria:
        people["is_case"] = (
            people["participant_id"].isin(qualifying["participant_id"]).astype(float)
        )
    now = drift.profile(
        tables | {"cases": people}, outcome, found["fields"], found.get("profile", ())
    )
    then = pd.DataFrame(history.read()[0], columns=drift.COLUMNS)
    changes = drift.compare(then, now, limits, [f"field {c.field}" for c in criteria])
    enough = [
        _enough(name, int((people["is_case"] == v).sum()))
        for v, name in enumerate(("controls", "cases"))
        if needs_cases
    ]
    verdicts = [*(Verdict(**verdict) for verdict in found["verdicts"]), *enough, *changes]
    drifted = [change.message for change in changes if not change.passed]
    if (drifted and limits.stop) or not all(verdict.passed for verdict in enough):
        remedy = (
            "If the change is real, raise that limit in the study file, or set `drift.stop: false`."
        )
        _refuse(history, verdicts, advice=remedy if drifted else "")
    history.record(verdicts, refused=False)
    warnings = [*found["warnings"], *(f"Since the previous release, {m}" for m in drifted)]
    for rule in ("lost", "new"):
        if names := [change.subject for change in changes if change.rule == rule]:
            more = f" and {len(names) - LISTED_FIELDS:,} more" if len(names) > LISTED_FIELDS else ""
            listed = ", ".join(names[:LISTED_FIELDS])
            warnings.append(f"{rule.title()} since the previous release: {listed}{more}.")
    if needs_review:
        warnings.append(f"The codes that define {outcome} have not been reviewed by a clinician.")
    cases.write(people)
    evidence.write(qualifying)
    profile.write(now)
    previous.write(then)
    notes.write({"warnings": warnings, "withdrawn": found["withdrawn"], "checks": len(verdicts)})


def _enough(name: str, count: int) -> Verdict:
    from oculomics.cohort.folds import FOLDS
    from oculomics.cohort.split import MIN_PER_FOLD

    needed = MIN_PER_FOLD * (FOLDS + 1)
    message = (
        f"There are too few {name} for the folds: {count}, where {FOLDS} folds and the test set "
        f"need at least {needed}. Check `outcome`, or add participants."
    )
    return Verdict("cohort", name, "enough", count >= needed, None, message * (count < needed))


def _refuse(
    refusals: Refusals, verdicts: list[Verdict], details: str = "", advice: str = ""
) -> NoReturn:
    failures = "\n  ".join(
        ["The release was refused:", *(v.message for v in verdicts if not v.passed)]
    )
    page = refusals.record(verdicts, refused=True)
    is_drift = all(verdict.passed or verdict.kind == "drift" for verdict in verdicts)
    raise (DriftError if is_drift else BadInputError)(
        "\n".join(filter(None, [failures, advice, f"Data Docs: {page}"])), details=details
    )
