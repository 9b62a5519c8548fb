"""Handing results over: tables to Postgres, and the report to its shelf."""

from dataclasses import dataclass

from oculomics.release.manifest import read_release
from oculomics.runtime.artifacts import Folder, In, Table
from oculomics.runtime.digests import digest_value
from oculomics.runtime.step import Source, step
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Location
from oculomics.storage.local import digest_file

REPORT = "report.html"


def report_path(workspace: Workspace, study: str, release_id: str) -> Location:
    """Where a published release's report is."""
    return workspace.reports / study / f"{release_id}.html"


def restricted_path(workspace: Workspace, study: str, release_id: str) -> Location:
    """The folder for its pages that show participants."""
    return workspace.restricted / study / release_id


class ReleaseName(Source):
    """What the release calls itself."""

    def fingerprint(self) -> tuple[str, bool]:
        """Its id, and whether it is simulated."""
        release = read_release(self.run.release_file)
        return release.release_id, release.simulated


@dataclass
class Destination(Source):
    """Where a study's readers look."""

    updated_by_step = True
    study: str

    def fingerprint(self) -> object:
        """What they would see now, and the release that they should see."""
        from oculomics.warehouse.database import connect_migrated
        from oculomics.warehouse.publish import current

        release = read_release(self.run.release_file)
        with connect_migrated(self.run.workspace.postgres) as connection:
            shown = current(connection, self.study)
        workspace = self.run.workspace
        report = report_path(workspace, self.study, release.release_id)
        return [
            self.study,
            release.release_id,
            repr(shown),
            workspace.digests.of_tree(report),
            workspace.digests.of_tree(restricted_path(workspace, self.study, release.release_id)),
        ]

    def forget_withdrawn(self) -> None:
        """Pages that show people may have been copied after the purge."""
        release_id = read_release(self.run.release_file).release_id
        (shelf := restricted_path(self.run.workspace, self.study, release_id)).remove()
        shelf.expunge()


@step(image="analysis")
def publish_results(
    tables: dict[str, In[Table]],
    report: In[Folder],
    restricted: In[Folder] | None,
    destination: Destination,
) -> None:
    """Load every view's rows and switch the current release, in one transaction."""
    from oculomics.warehouse.database import connect
    from oculomics.warehouse.publish import Publication, publish

    workspace, study = destination.run.workspace, destination.study
    release = read_release(destination.run.release_file)
    about = destination.run.require_latest(study, release.release_id)
    paths = {view: table.path for view, table in tables.items()}
    digest = digest_value(list(map(digest_file, paths.values())))
    with connect(workspace.postgres) as connection:
        publish(
            connection,
            Publication(study, release.release_id, release.cohort, release.simulated, digest),
            paths,
            destination.run.require_unchanged,
        )
    (workspace.published / study).write(about.model_dump_json().encode())
    report_path(workspace, study, release.release_id).put(report.path / REPORT)
    (shelf := restricted_path(workspace, study, release.release_id)).remove()
    if restricted:
        workspace.open_restricted()
        shelf.put(restricted.path)
