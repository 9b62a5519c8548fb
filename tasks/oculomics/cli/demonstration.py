"""The demo's release and study, kept in the workspace."""

import shutil
from pathlib import Path

from oculomics.cli.display import console
from oculomics.cli.lines import show_progress_lines
from oculomics.errors import BadInputError
from oculomics.runtime.workspace import Workspace
from oculomics.simulation.options import Simulation

DEMO = Simulation(participants=8_000, variants=4_000, scans=2_000, seed=1)


def prepare(kind: str) -> tuple[Path, Path]:
    """The study's file and the release's, simulated and written if they are not there yet."""
    workspace = Workspace.from_environment().open()
    if workspace.real_data_marker.exists():
        raise BadInputError(
            f"{workspace.root} holds real data, and the demo would put made-up results among them. "
            "Set OCULOMICS_WORKSPACE to another folder."
        )
    home = workspace.folder("demo")
    study_file = home / ("study.yaml" if kind == "risk" else f"study-{kind}.yaml")
    release_file, data = home / "release.yaml", home / "demo"
    if not (study_file.exists() and release_file.exists()):
        from oculomics.cli.describing import initialise
        from oculomics.simulation.release import simulate

        if not release_file.exists():
            shutil.rmtree(data, ignore_errors=True)
            show_progress_lines()
            console.print(f"Simulating {DEMO.participants:,} people")
            simulate(data, DEMO)
        initialise(data, study_file, kind, quick=True, cohort="demo")
    return study_file, release_file
