"""How long each step took, how much memory it held, and whether it was cached."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from psycopg2.extensions import connection as Connection
from psycopg2.extras import execute_values


class StepRun(NamedTuple):
    """A row of `reporting.step_runs`."""

    release_id: str | None
    study: str
    run_id: str
    step: str
    launcher: str
    outcome: str
    elapsed_seconds: float
    seconds: float | None
    peak_memory_bytes: int | None
    finished_at: datetime


def store_step_runs(connection: Connection, rows: Sequence[StepRun]) -> None:
    """Add rows. None is ever changed."""
    with connection, connection.cursor() as cursor:
        columns = ", ".join(StepRun._fields)
        execute_values(cursor, f"INSERT INTO reporting.step_runs ({columns}) VALUES %s", rows)
