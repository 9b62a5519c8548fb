"""Where the verdicts on a release are kept: in Postgres, and on a page beside the report."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass
from typing import TYPE_CHECKING, Any

from oculomics.release.manifest import read_release
from oculomics.release.problems import Verdict
from oculomics.release.request import Request
from oculomics.runtime.digests import digest_value
from oculomics.runtime.step import Source
from oculomics.runtime.workspace import Workspace
from oculomics.storage import Location

if TYPE_CHECKING:
    from psycopg2.extensions import connection as Connection


def validation_page(workspace: Workspace, study: str, release_id: str) -> Location:
    """Where a release's Data Docs are."""
    return workspace.reports / study / "validation" / f"{release_id}.html"


@dataclass
class Refusals(Source):
    """For a step that stores verdicts only when it is about to fail."""

    study: str
    request: Request

    def fingerprint(self) -> object:
        """Nothing, since a step that succeeds neither reads nor writes here."""
        return None

    def record(self, verdicts: Sequence[Verdict], *, refused: bool) -> Location:
        """Store the verdicts, and return their page."""
        from oculomics.release.expectations import data_docs
        from oculomics.release.tables import definitions
        from oculomics.report.page import render_template
        from oculomics.warehouse.validation import store_verdicts

        release = read_release(self.run.release_file)
        with self._connection() as connection:
            store_verdicts(connection, self.study, release.release_id, list(map(astuple, verdicts)))
        html = render_template(
            "validation.html",
            study=self.study,
            release_id=release.release_id,
            simulated=release.simulated,
            refused=refused,
            failures=[verdict.message for verdict in verdicts if not verdict.passed],
            changes=[v.message for v in verdicts if v.passed and v.kind == "drift"],
            data_docs=data_docs(verdicts, definitions(self.request)),
        )
        page = validation_page(self.run.workspace, self.study, release.release_id)
        page.write(html.encode())
        return page

    def _connection(self) -> AbstractContextManager["Connection"]:
        from oculomics.warehouse.database import connect_migrated

        return connect_migrated(self.run.workspace.postgres)


class History(Refusals):
    """For the step that compares a release with the previous one, and stores every verdict."""

    updated_by_step = True

    def read(self) -> tuple[list[tuple[Any, ...]], list[tuple[Any, ...]]]:
        """The previous release's profile, and the verdicts now stored for this one."""
        from oculomics.warehouse.validation import previous_profile, stored_verdicts

        release = read_release(self.run.release_file)
        with self._connection() as connection:
            return (
                previous_profile(connection, self.study, release.cohort, release.release_id),
                stored_verdicts(connection, self.study, release.release_id),
            )

    def fingerprint(self) -> object:
        """Both of those, and whether the page is there."""
        release_id = read_release(self.run.release_file).release_id
        page = validation_page(self.run.workspace, self.study, release_id)
        return digest_value([self.study, release_id, self.read(), page.exists()])
