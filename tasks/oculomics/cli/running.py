"""The commands that run steps."""

from dataclasses import replace
from pathlib import Path

from oculomics.cli import display
from oculomics.errors import BadInputError
from oculomics.release.manifest import read_release
from oculomics.runtime import local
from oculomics.runtime.artifacts import Record
from oculomics.runtime.execute import execute
from oculomics.runtime.plan import Plan
from oculomics.runtime.step import Run
from oculomics.runtime.store import Store
from oculomics.runtime.workspace import Workspace, unique_name
from oculomics.studies.intake.plan import add_validation
from oculomics.studies.intake.steps.publish import report_path, restricted_path
from oculomics.studies.intake.steps.verdicts import validation_page
from oculomics.studies.loading import load_study


def run_study(study_file: Path, release_file: Path) -> None:
    """Walk the plan, then print the headline figures and where the report is."""
    study, plan = load_study(study_file)
    run = _begin(study_file, release_file, unique_name())
    for program in {program for node in plan.nodes.values() for program in node.step.programs}:
        program.version()
    outcomes = display.follow(list(plan.nodes), local.walk(plan, run))
    outputs = {n: stored for o in outcomes.values() for n, stored in o.manifest.outputs.items()}
    store, release = Store(run.workspace), read_release(release_file)
    display.show_results(store.path(outputs["model_metrics"]), store.path(outputs["warnings"]))
    if release.simulated:
        print("These figures come from simulated data.")
    cached = sum(outcome.cached for outcome in outcomes.values())
    print(f"{len(outcomes) - cached} steps ran, and {cached} were cached.")
    for page in restricted_path(run.workspace, study.name, release.release_id).glob("*.html"):
        print(f"Restricted, as it shows participants: {page}")
    print(f"Report: {report_path(run.workspace, study.name, release.release_id)}")


def preview_study(study_file: Path, release_file: Path) -> None:
    """List the steps. One that `waits` reads a step that would run, so its key is not yet known."""
    _, plan = load_study(study_file)
    run = Run(unique_name(), Workspace.from_environment().open(), study_file, release_file)
    for node, state in local.preview(plan, run):
        print(f"{state:<10} {node.id}")


def run_step(study_file: Path, release_file: Path, node_id: str, run_id: str) -> None:
    """Bring one node up to date."""
    _, plan = load_study(study_file)
    if node_id not in plan.nodes:
        raise BadInputError(
            f"The study has no step {node_id}. `oculomics run --dry-run` lists them."
        )
    node, run = plan.nodes[node_id], _begin(study_file, release_file, run_id)
    display.follow([node_id], ((each, execute(each, run)) for each in [node]))


def validate_release(study_file: Path | None, release_file: Path) -> None:
    """Run the gate alone, for a study file or else for the study that `init` would write."""
    release = read_release(release_file)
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
    run = _begin(study_file or release_file, release_file, unique_name())
    outcomes = display.follow(list(plan.nodes), local.walk(plan, run))
    notes = Record(
        Store(run.workspace).path(outcomes[accepted.id].manifest.outputs["notes"])
    ).read()
    for warning in notes["warnings"]:
        print(f"Warning: {warning}")
    print(f"The release passed validation, in {notes['checks']} checks.")
    print(f"Data Docs: {validation_page(run.workspace, study.name, release.release_id)}")


def _begin(study_file: Path, release_file: Path, run_id: str) -> Run:
    release = read_release(release_file)
    workspace = Workspace.from_environment().open()
    if not release.simulated:
        workspace.real_data_marker.touch()
    run = Run(run_id, workspace, study_file.absolute(), release_file.absolute())
    return run if run_id else replace(run, id=run.definition())
