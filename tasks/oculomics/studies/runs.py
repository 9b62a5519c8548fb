"""Beginning a run, and recording its steps. Both front ends do each in the same way."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from oculomics.errors import BadInputError, SetupError
from oculomics.release.manifest import read_release
from oculomics.runtime.receipts import Failure, Receipt
from oculomics.runtime.step import Run

if TYPE_CHECKING:
    from oculomics.warehouse.steps import StepRun

log = logging.getLogger(__name__)


def begin_run(run: Run, study: str) -> None:
    """Check the workspace and the release's description, and note what the run is of."""
    release = read_release(run.release_file)
    run.workspace.open()
    if not (release.simulated or run.workspace.real_data_marker.exists()):
        run.workspace.real_data_marker.write(b"")
    run.require_latest(study, release.release_id)


@dataclass(frozen=True)
class StepLog:
    """Where one run's attempts are recorded."""

    run: Run
    study: str
    launcher: str

    def row(self, node_id: str, ending: Receipt | Failure, elapsed_seconds: float) -> "StepRun":
        """An attempt that has just ended."""
        from oculomics.warehouse.steps import StepRun

        work: tuple[float | None, int | None] = None, None
        if isinstance(ending, Failure):
            outcome = "refused" if ending.is_bad_input else "failed"
        elif ending.cached:
            outcome = "cached"
        else:
            outcome, work = "ran", (ending.seconds, ending.peak_memory_bytes)
        names = self.study, self.run.id, node_id, self.launcher, outcome
        return StepRun(None, *names, elapsed_seconds, *work, datetime.now(UTC))

    def store(self, rows: Sequence["StepRun"]) -> None:
        """A result is worth more than its timing, so a failure here is only logged."""
        import psycopg2

        from oculomics.warehouse.database import connect_migrated
        from oculomics.warehouse.steps import store_step_runs

        with suppress(BadInputError, SetupError):
            release_id = read_release(self.run.release_file).release_id
            rows = [row._replace(release_id=release_id) for row in rows]
        try:
            with connect_migrated(self.run.workspace.postgres) as connection:
                store_step_runs(connection, rows)
        except (BadInputError, SetupError, psycopg2.Error, OSError) as error:
            log.warning("The steps' times were not recorded: %s", error)
