"""The gate. Every later step reads these steps' tables, so none can run on a refused release."""

from dataclasses import dataclass
from pathlib import Path

from oculomics.cohort.options import Criterion
from oculomics.errors import BadInputError
from oculomics.release.manifest import read_release
from oculomics.release.request import Request
from oculomics.runtime.artifacts import AggregateOut, In, Out, Record, Table
from oculomics.runtime.digests import digest_value, files_under
from oculomics.runtime.step import Size, Source, step


@dataclass
class ReleaseTables(Source):
    """A release's tables and images, and the workspace's lists of withdrawals."""

    request: Request

    def withdrawal_lists(self) -> list[Path]:
        """The lists in the workspace, which apply to every release."""
        listed = files_under(self.run.workspace.withdrawals)
        return [path for path in listed if not path.name.startswith(".")]

    def fingerprint(self) -> object:
        """The content of every file that is read, and of every scan."""
        release = read_release(self.run.release_file)
        release.require_files(list(self.request.chromosomes))
        scans: list[str] = []
        if self.request.modality:
            from oculomics.release.reader import list_scans

            listed = list_scans(release).query("modality == @self.request.modality")
            scans = sorted(f for f in listed["file"].dropna() if (release.folder / f).is_file())
        files = [
            *release.table_files(),
            *self.withdrawal_lists(),
            *map(release.folder.joinpath, scans),
        ]
        roles = release.model_dump(
            include={"shape", "tables", "image_table", "kinship", "withdrawals"}
        )
        return digest_value([roles, scans, self.run.workspace.digests.of_files(files)])


@step(image="analysis", size=Size.LARGE)
def validate_release(
    release: ReleaseTables,
    participants: Out[Table],
    roster: Out[Table],
    records: Out[Table],
    measures: Out[Table],
    scans: Out[Table],
    kinship: Out[Table],
    has_kinship: AggregateOut[Record],
    notes: AggregateOut[Record],
    *,
    request: Request,
) -> None:
    """Read the release into the canonical tables, and refuse it if any check fails."""
    from oculomics.release.expectations import run_suites
    from oculomics.release.problems import Problem, refusal
    from oculomics.release.reader import read_tables
    from oculomics.release.tables import definitions

    manifest = read_release(release.run.release_file)
    problems: list[Problem] = []
    reading = read_tables(manifest, request, release.withdrawal_lists(), problems)
    checks = run_suites(reading, definitions(request), problems)
    if problems:
        raise refusal(list(dict.fromkeys(problems)))
    tables = reading.tables
    paths = [manifest.folder / file for file in tables["scans"]["file"]]
    scans.write(tables["scans"].assign(digest=release.run.workspace.digests.of_files(paths)))
    participants.write(tables["participants"])
    # The ids alone, so that a corrected value does not import the genotypes again.
    roster.write(tables["participants"][["participant_id"]])
    records.write(tables["records"])
    measures.write(tables["measures"])
    kinship.write(tables["kinship"])
    has_kinship.write(manifest.kinship is not None)
    notes.write(
        {"warnings": reading.warnings, "withdrawn": reading.withdrawn, "checks": len(checks)}
    )


@step(image="analysis")
def find_cases(
    participants: In[Table],
    records: In[Table],
    cases: Out[Table],
    evidence: Out[Table],
    *,
    criteria: tuple[Criterion, ...],
) -> None:
    """Find who has the outcome, and stop early if there are plainly too few."""
    from oculomics.cohort.folds import FOLDS
    from oculomics.cohort.outcome import find_evidence
    from oculomics.cohort.split import MIN_PER_FOLD

    people = participants.read()[["participant_id", "is_case"]]
    found = find_evidence(records.read(), criteria)
    if criteria:
        people["is_case"] = people["participant_id"].isin(found["participant_id"]).astype(float)
    needed = MIN_PER_FOLD * (FOLDS + 1)
    for value, name in ((1, "cases"), (0, "controls")):
        if (count := (people["is_case"] == value).sum()) < needed:
            raise BadInputError(
                f"The release has too few {name} for the folds: {count}, where {FOLDS} folds and "
                f"the test set need at least {needed}. Check `outcome`, or add participants."
            )
    cases.write(people)
    evidence.write(found)
