"""Handing results over: tables to Postgres, and the report to its shelf."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from oculomics.files import written_aside
from oculomics.release.manifest import read_release
from oculomics.runtime.artifacts import Folder, In, Table
from oculomics.runtime.digests import digest_file, digest_value
from oculomics.runtime.step import Source, step
from oculomics.runtime.workspace import Workspace

REPORT = "report.html"


def report_path(workspace: Workspace, study: str, release_id: str) -> Path:
    """Where a published release's report is."""
    return workspace.reports / study / f"{release_id}.html"


@dataclass
class Destination(Source):
    """Where a study's readers look."""

    updated_by_step = True
    study: str

    def fingerprint(self) -> object:
        """What they would see now, and the release that they should see."""
        from oculomics.warehouse.database import connect, migrate
        from oculomics.warehouse.publish import current

        release = read_release(self.run.release_file)
        with connect(self.run.workspace.postgres) as connection:
            migrate(connection)
            shown = current(connection, self.study)
        report = report_path(self.run.workspace, self.study, release.release_id)
        return [
            self.study,
            release.release_id,
            repr(shown),
            report.exists() and digest_file(report),
        ]


@step(image="analysis")
def publish_results(
    tables: dict[str, In[Table]], report: In[Folder], destination: Destination
) -> None:
    """Load every view's rows and switch the current release, in one transaction."""
    from oculomics.warehouse.database import connect
    from oculomics.warehouse.publish import Publication, publish

    workspace, study = destination.run.workspace, destination.study
    release = read_release(destination.run.release_file)
    paths = {view: table.path for view, table in tables.items()}
    digest = digest_value(workspace.digests.of_files(list(paths.values())))
    with connect(workspace.postgres) as connection:
        publish(
            connection,
            Publication(study, release.release_id, release.cohort, release.simulated, digest),
            paths,
        )
    with written_aside(report_path(workspace, study, release.release_id)) as aside:
        shutil.copyfile(report.path / REPORT, aside)
