"""The commands. Each imports its work late, so that `--help` is instant."""

import atexit
import gc
import os
import sys
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from oculomics.cli import associating, genetics, heritability
from oculomics.errors import BadInputError, RunError, SetupError, safe_message

# Rich tracebacks print local variables, which here hold participants' data.
app = typer.Typer(
    help="Disease risk scores from a biobank's genotypes, retinal images and health records.",
    pretty_exceptions_enable=False,
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
)
app.add_typer(genetics.app)
app.add_typer(associating.app)
app.add_typer(heritability.app)


class StudyKind(StrEnum):
    """The studies that can be run."""

    RISK = "risk"
    EMBEDDINGS = "embeddings"


Mode = Annotated[Literal["retrain", "score"] | None, Option(help="Overrides the study file's.")]
Kind = Annotated[StudyKind, Option("--study", help="Which study.")]
StudyFile = Annotated[Path, Argument(metavar="STUDY.yaml")]
ReleaseFile = Annotated[str, Argument(metavar="RELEASE.yaml", help="A path, or s3://bucket/key.")]


@app.command()
def demo(study: Kind = StudyKind.RISK) -> None:
    """Simulate a small release, run a study on it, and print the results."""
    from oculomics.cli import demonstration, running

    running.run_study(*demonstration.prepare(study))


@app.command()
def simulate(
    folder: Path,
    participants: Annotated[int, Option(help="People in the release.")] = 8_000,
    variants: Annotated[int, Option(help="Genotyped variants, or 0 for none.")] = 4_000,
    scans: Annotated[int | None, Option(help="People imaged. [default: a quarter]")] = None,
    seed: Annotated[int, Option(help="The same seed gives the same release.")] = 1,
    chromosomes: Annotated[int, Option(help="Autosomes that the variants lie on.")] = 4,
    case_share: Annotated[float, Option(help="Share of people with glaucoma.")] = 0.3,
    slices: Annotated[int, Option(help="B-scans in a volume; 128 in life.")] = 8,
    width_px: Annotated[int, Option(help="Width of a B-scan; 512 in life.")] = 64,
    scan_format: Annotated[str, Option(help="zip, fds or fda.")] = "zip",
) -> None:
    """Write a made-up release in UK Biobank's formats, with its truth beside it."""
    from oculomics.cli.lines import show_progress_lines
    from oculomics.simulation import release
    from oculomics.simulation.options import Simulation

    imaged = participants // 4 if scans is None else scans
    options = Simulation(
        participants, variants, imaged, seed, chromosomes, case_share, slices, width_px, scan_format
    )
    show_progress_lines()
    release.simulate(folder, options)
    print(f"Wrote a simulated release to {folder}. Next: oculomics init {folder} --quick")


@app.command()
def init(
    folder: str,
    study: Kind = StudyKind.RISK,
    quick: Annotated[
        bool, Option("--quick", help="Settings for minutes, with no download.")
    ] = False,
    outcome: Annotated[
        str | None, Option(help="The outcome's column, or a shipped disease such as H35.")
    ] = None,
) -> None:
    """Inspect a data folder, and write ./release.yaml and ./study.yaml."""
    from oculomics.cli.describing import initialise

    if "://" in folder:
        raise BadInputError("init reads a folder. Run it on one, and then `oculomics upload`.")
    study_file, release_file = initialise(
        Path(folder), Path("study.yaml"), study, quick=quick, outcome=outcome
    )
    print(f"Read both files, then: oculomics run {study_file} {release_file}")


@app.command()
def validate(
    release: ReleaseFile,
    study: Annotated[Path | None, Option(help="Check what this study file needs.")] = None,
) -> None:
    """Check a release's files and tables, without fitting anything."""
    from oculomics.cli import running

    running.validate_release(study, release)


@app.command()
def upload(
    release: ReleaseFile,
    destination: Annotated[str, Argument(help="A new folder, or s3://bucket/prefix.")],
) -> None:
    """Copy a release to where Airflow watches for it, with release.yaml last."""
    from oculomics.cli.lines import show_progress_lines
    from oculomics.release import upload as uploading
    from oculomics.release.manifest import FILE_NAME, read_release
    from oculomics.storage import locate

    show_progress_lines()
    count = uploading.upload(read_release(locate(release)), locate(destination))
    print(f"Copied {count:,} files, and then {locate(destination) / FILE_NAME}")


@app.command()
def run(
    study: StudyFile,
    release: ReleaseFile,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say which steps would run.")] = False,
    refresh: Mode = None,
) -> None:
    """Run a study on a release, and publish the results. Finished steps are reused."""
    from oculomics.cli import running

    (running.preview_study if dry_run else running.run_study)(study, release, refresh)


@app.command()
def step(
    study: StudyFile,
    release: ReleaseFile,
    node: Annotated[str, Argument(help="A step's id, as `run --dry-run` lists them.")],
    run_id: Annotated[str, Option(help="The run whose earlier steps this one reads.")] = "",
    image: Annotated[str, Option(help="The container image that this runs in.")] = "",
    refresh: Mode = None,
) -> None:
    """Run one step. This is what each of Airflow's tasks calls."""
    from oculomics.cli import running

    running.run_step(study, release, node, run_id, image, refresh)


@app.command()
def predict(
    data: Annotated[str, Argument(help="A data folder, or a release.yaml.")],
    out: Annotated[Path, Option(help="A .tsv, .csv or .parquet file.")] = Path("scores.tsv"),
    study: Annotated[str | None, Option(help="Its name. [default: the only one]")] = None,
    version: Annotated[str | None, Option(help="[default: the current one]")] = None,
    features: Annotated[
        str | None, Option(help="One model for all, such as prs+ids. [default: each one's best]")
    ] = None,
    outcome: Annotated[str | None, Option(help="Its column. [default: the study's]")] = None,
    cohort: Annotated[
        str | None, Option(help="Whose ids these are. Only the training cohort's can be trainees.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace earlier scores.")] = False,
) -> None:
    """Score a cohort or one person with a frozen model version, and evaluate it if labelled."""
    from oculomics.cli import predicting

    predicting.predict(
        data, out, study=study, version=version, features=features, outcome=outcome,
        cohort=cohort, overwrite=overwrite,
    )  # fmt: skip


@app.command()
def query(sql: str) -> None:
    """Run read-only SQL on the results, and write CSV to standard output."""
    from oculomics.runtime.workspace import Workspace
    from oculomics.warehouse.database import connect
    from oculomics.warehouse.query import require_results, write_csv

    require_results(private := Workspace.from_environment().postgres)
    with connect(private) as connection:
        write_csv(connection, sql, sys.stdout)


@app.command()
def report() -> None:
    """Print the path of each study's newest report."""
    from oculomics.runtime.workspace import Workspace

    workspace = Workspace.from_environment()
    by_age = sorted(workspace.reports.listing().items(), key=lambda file: file[1].modified)
    newest = {Path(name).parts[0]: name for name, _ in by_age if len(Path(name).parts) == 2}
    if not newest:
        raise BadInputError(f"{workspace.root} holds no report. Run a study there first.")
    for study in sorted(newest):
        print(workspace.reports / newest[study])


@app.command()
def export(
    folder: Annotated[str, Argument(help="A new or empty folder.")],
    study: Annotated[str | None, Option(help="A study's name. [default: each]")] = None,
    release: Annotated[str | None, Option(help="A release's id. [default: current]")] = None,
) -> None:
    """Write the aggregates, report and model card, with small counts withheld."""
    from oculomics.cli import exporting

    exporting.export(folder, study, release)


@app.command()
def withdraw(
    file: Annotated[
        str | None, Argument(help="One id to a line. Without it, the purge alone is repeated.")
    ] = None,
    run_id: Annotated[str, Option(hidden=True)] = "",
) -> None:
    """Keep people out of every later run, and purge them from the workspace and Postgres."""
    from oculomics.cli import withdrawing

    withdrawing.withdraw(file, run_id)


@app.command()
def tidy(
    keep_releases: Annotated[int, Option(min=1, help="Of each study, the last published.")] = 3,
    keep_days: Annotated[float, Option(min=1, help="Anything as recent as this stays.")] = 30,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
) -> None:
    """Remove the results and decoded scans that no kept release uses."""
    from oculomics.runtime import housekeeping
    from oculomics.runtime.workspace import Workspace

    workspace = Workspace.from_environment().open()
    print(housekeeping.tidy(workspace, keep_releases, keep_days, dry_run=dry_run))


@app.command()
def doctor(
    install: Annotated[bool, Option("--install", help="Install what is missing.")] = False,
) -> None:
    """Check that this machine has plink2 and Postgres, and say how to get them."""
    from oculomics.cli.machine import check_programs

    check_programs(install=install)


@app.command()
def airflow(port: Annotated[int, Option(help="The UI's port, on loopback.")] = 8080) -> None:
    """Start a trial Airflow, with the demo's release ready to trigger."""
    from oculomics.airflow.trial import serve
    from oculomics.cli import demonstration
    from oculomics.runtime.workspace import Workspace

    study_file, release_file = demonstration.prepare(StudyKind.RISK)
    serve(Workspace.from_environment(), study_file.parent, release_file, port)


def main() -> None:
    """Exit with 2 for bad input, which a scheduler must not retry, and 1 for other failures."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # The libraries bring a million objects that never die, and scanning them again takes seconds.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="oculomics")
    except BadInputError as error:
        print(f"Error: {error}", file=sys.stderr)
        if error.details:
            _keep_restricted(error.details)
        sys.exit(2)
    except (SetupError, RunError) as error:
        sys.exit(f"Error: {error}")
    except Exception as error:
        import traceback

        # A library's message may quote an id, a value or an image's name. The stack cannot.
        traceback.print_tb(error.__traceback__)
        print(f"Error: {safe_message(error)}", file=sys.stderr)
        _keep_restricted(traceback.format_exc())
        sys.exit(1)


def _keep_restricted(details: str) -> None:
    from oculomics.runtime.workspace import Workspace

    with suppress(OSError, SetupError, BadInputError):
        path = Workspace.from_environment().open().keep_restricted(details)
        print(f"Details, which may identify participants: {path}", file=sys.stderr)
