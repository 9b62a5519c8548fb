"""The commands that run steps."""

import signal
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from oculomics.cli import display
from oculomics.errors import BadInputError
from oculomics.release.manifest import read_release
from oculomics.runtime import local
from oculomics.runtime.artifacts import Record
from oculomics.runtime.execute import execute
from oculomics.runtime.keys import report_toolchain
from oculomics.runtime.plan import Node, Plan
from oculomics.runtime.receipts import Failure, Receipt
from oculomics.runtime.step import Run
from oculomics.runtime.store import Store
from oculomics.runtime.workspace import Workspace, unique_name
from oculomics.storage import Location, locate
from oculomics.studies.intake.plan import add_validation
from oculomics.studies.intake.settings import Refresh
from oculomics.studies.intake.steps.publish import report_path, restricted_path
from oculomics.studies.intake.steps.verdicts import validation_page
from oculomics.studies.loading import load_study
from oculomics.studies.runs import StepLog, begin_run
from oculomics.warehouse.database import serving

ReleaseFile = str | Path | Location


def run_study(study_file: Path, release_file: ReleaseFile, refresh: Refresh | None = None) -> None:
    """Walk the plan, then print the headline figures and where the report is."""
    study, plan = load_study(study_file, refresh)
    begin_run(run := _run(study_file, release_file), study.name)
    for program in {program for node in plan.nodes.values() for program in node.step.programs}:
        program.version()
    with serving(run.workspace.postgres):  # Or each step that uses it would start and stop it.
        outcomes = display.follow(list(plan.nodes), _logged_walk(plan, run, study.name))
    outputs = {name: stored for o in outcomes.values() for name, stored in o.outputs.items()}
    store, release = Store(run.workspace), read_release(run.release_file)
    if "model_metrics" in outputs:
        display.show_aucs(store.path(outputs["model_metrics"]))
    else:
        print(*Record(store.path(outputs["headlines"])).read(), sep="\n")
    display.show_warnings(store.path(outputs["warnings"]))
    if release.simulated:
        print("These figures come from simulated data.")
    cached = sum(outcome.cached for outcome in outcomes.values())
    print(f"{len(outcomes) - cached} steps ran, and {cached} were cached.")
    shelf = restricted_path(run.workspace, study.name, release.release_id)
    for name in (name for name in shelf.names() if name.endswith(".html")):
        print(f"Restricted, as it shows participants: {shelf / name}")
    print(f"Report: {report_path(run.workspace, study.name, release.release_id)}")


def preview_study(
    study_file: Path, release_file: ReleaseFile, refresh: Refresh | None = None
) -> None:
    """List the steps. One that `waits` reads a step that would run, so its key is not yet known."""
    study, plan = load_study(study_file, refresh)
    (run := _run(study_file, release_file)).workspace.open()
    for node, state, why in local.preview(plan, run, study.name):
        print(f"{state:<10} {node.id}{f' ({why})' * bool(why)}")


def run_step(
    study_file: Path,
    release_file: ReleaseFile,
    node_id: str,
    run_id: str,
    image: str,
    refresh: Refresh | None,
) -> None:
    """Bring one node up to date, and leave word of any failure for the scheduler."""
    # The first process in a container ignores any signal that it does not handle.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("Error: The step was told to stop."))
    study, plan = load_study(study_file, refresh)
    run = _run(study_file, release_file)
    begin_run(run := replace(run, id=run_id or run.definition()), study.name)
    if not (node := plan.nodes.get(node_id)):
        raise BadInputError(
            f"The study has no step {node_id}. `oculomics run --dry-run` lists them."
        )
    with run.receipts.noting_failure(node_id):
        if image:
            report_toolchain(node.step, image, run.workspace)
        display.follow([node_id], ((each, execute(each, run)) for each in [node]))


def validate_release(study_file: Path | None, release_file: ReleaseFile) -> None:
    """Run the gate alone, for a study file or else for the study that `init` would write."""
    release = read_release(locate(release_file))
    if study_file:
        study, _ = load_study(study_file)
    else:
        from oculomics.release.reader import check_files
        from oculomics.studies.intake.survey import survey
        from oculomics.studies.risk.propose import propose

        check_files(release, (), [])
        study = propose(survey(release, None), quick=False)
    plan = Plan()
    _, accepted = add_validation(plan, study)
    begin_run(run := _run(study_file or Path(), release_file), study.name)
    outcomes = display.follow(list(plan.nodes), local.walk(plan, run))
    notes = Record(Store(run.workspace).path(outcomes[accepted.id].outputs["notes"])).read()
    for warning in notes["warnings"]:
        print(f"Warning: {warning}")
    print(f"The release passed validation, in {notes['checks']} checks.")
    print(f"Data Docs: {validation_page(run.workspace, study.name, release.release_id)}")


def _run(study_file: Path, release_file: ReleaseFile) -> Run:
    workspace = Workspace.from_environment()
    return Run(unique_name(), workspace, study_file.absolute(), locate(release_file))


def _logged_walk(plan: Plan, run: Run, study: str) -> Iterator[tuple[Node, Receipt]]:
    log, rows, started = StepLog(run, study, "local"), [], time.monotonic()
    try:
        for node, receipt in local.walk(plan, run):
            rows.append(log.row(node.id, receipt, time.monotonic() - started))
            yield node, receipt
            started = time.monotonic()
    except Exception as error:
        failed = list(plan.nodes)[len(rows)]
        rows.append(log.row(failed, Failure.of(error), time.monotonic() - started))
        raise
    finally:
        log.store(rows)
