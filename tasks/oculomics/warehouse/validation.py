"""Verdicts on releases, refused ones included, and the profiles that releases are compared by."""

from collections.abc import Sequence
from typing import Any

from psycopg2.extensions import connection as Connection
from psycopg2.extras import execute_values

from oculomics.warehouse.database import WRITER_LOCK
from oculomics.warehouse.releases import previous

COLUMNS = "kind, subject, rule, passed, n_failed, message, n"


def store_verdicts(
    connection: Connection, study: str, release_id: str, verdicts: Sequence[tuple[object, ...]]
) -> None:
    """Replace a release's verdicts with these, whose fields are `COLUMNS`."""
    with connection, connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [WRITER_LOCK])
        cursor.execute(
            "DELETE FROM reporting.validation_results WHERE study = %s AND release_id = %s",
            [study, release_id],
        )
        execute_values(
            cursor,
            f"INSERT INTO reporting.validation_results (study, release_id, {COLUMNS}) VALUES %s",
            [(study, release_id, *verdict) for verdict in verdicts],
        )


def stored_verdicts(connection: Connection, study: str, release_id: str) -> list[tuple[Any, ...]]:
    """What `store_verdicts` last stored."""
    with connection, connection.cursor() as cursor:
        cursor.execute(
            f"SELECT {COLUMNS} FROM reporting.validation_results "
            "WHERE study = %s AND release_id = %s ORDER BY 1, 2, 3, 6",
            [study, release_id],
        )
        return cursor.fetchall()


def previous_profile(
    connection: Connection, study: str, cohort: str, release_id: str
) -> list[tuple[Any, ...]]:
    """The profile of the cohort's previous release, or nothing if this is its first."""
    with connection, connection.cursor() as cursor:
        if not (release := previous(cursor, study, cohort, release_id)):
            return []
        cursor.execute(
            """SELECT subject, statistic, value, n FROM reporting.release_profile_history
            WHERE study = %s AND release_id = %s ORDER BY 1, 2""",
            [study, release.release_id],
        )
        return cursor.fetchall()
