"""Finding a published release, and reading its results back."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from psycopg2 import sql
from psycopg2.extensions import connection as Connection
from psycopg2.extensions import cursor as Cursor

from oculomics.warehouse.publish import Publication

if TYPE_CHECKING:
    import pandas as pd

PUBLICATIONS = "SELECT study, release_id, cohort, is_simulated, digest FROM reporting.releases"
ARROW_TYPES = {16: "bool", 20: "int64", 21: "int64", 23: "int64", 701: "float64"}
"""By Postgres's ids of its types. Any other is read as text."""


@contextmanager
def snapshot(connection: Connection) -> Iterator[Cursor]:
    """A cursor that sees nothing of what is published after its first query."""
    with connection, connection.cursor() as cursor:
        cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        yield cursor


def published(cursor: Cursor, study: str | None, release_id: str | None) -> list[Publication]:
    """The named release, or else the current one, of one study or of each."""
    cursor.execute(
        f"""{PUBLICATIONS} WHERE coalesce(study = %s, true)
        AND coalesce(release_id = %s, is_current) ORDER BY study""",
        [study, release_id],
    )
    return [Publication(*row) for row in cursor]


def previous(cursor: Cursor, study: str, cohort: str, release_id: str) -> Publication | None:
    """The cohort's release that was first published just before this one.

    Running an old release again therefore compares it with the same one as before.
    """
    cursor.execute(
        f"""{PUBLICATIONS}
        WHERE study = %(study)s AND cohort = %(cohort)s AND first_published_at < coalesce(
            (SELECT first_published_at FROM reporting.releases
             WHERE study = %(study)s AND release_id = %(release_id)s), 'infinity')
        ORDER BY first_published_at DESC LIMIT 1""",
        {"study": study, "cohort": cohort, "release_id": release_id},
    )
    row = cursor.fetchone()
    return Publication(*row) if row else None


def aggregate_views(cursor: Cursor) -> list[str]:
    """The names in `reporting` that have rows for each release."""
    cursor.execute(
        """SELECT viewname FROM pg_views WHERE schemaname = 'reporting'
        AND to_regclass(format('reporting.%I', viewname || '_history')) IS NOT NULL ORDER BY 1"""
    )
    return [name for (name,) in cursor]


def read_view(cursor: Cursor, view: str, release: Publication, **equal: str) -> "pd.DataFrame":
    """A release's rows, without `study` and `release_id`. They pass through no file."""
    import pyarrow.csv

    named = {"study": release.study, "release_id": release.release_id}
    table = sql.Identifier(*f"{view}_history".split("."))
    cursor.execute(sql.SQL("SELECT * FROM {} LIMIT 0").format(table))
    types = {
        column.name: ARROW_TYPES.get(column.type_code, "string")
        for column in cursor.description or ()
        if column.name not in named
    }
    conditions = (
        sql.SQL("{} = {}").format(sql.Identifier(name), sql.Literal(value))
        for name, value in (named | equal).items()
    )
    copy = sql.SQL("COPY (SELECT {} FROM {} WHERE {}) TO STDOUT (FORMAT csv, HEADER)").format(
        sql.SQL(", ").join(map(sql.Identifier, types)), table, sql.SQL(" AND ").join(conditions)
    )
    cursor.copy_expert(copy, text := io.BytesIO())
    text.seek(0)
    options = pyarrow.csv.ConvertOptions(
        column_types=types,
        null_values=[""],
        true_values=["t"],
        false_values=["f"],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    parsing = pyarrow.csv.ParseOptions(newlines_in_values=True)
    frame: pd.DataFrame = pyarrow.csv.read_csv(text, None, parsing, options).to_pandas()
    return frame
