"""Connecting to the results database, and keeping its schema current."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path

import psycopg2
from psycopg2.extensions import connection as Connection

from oculomics.errors import BadInputError, SetupError
from oculomics.files import shipped
from oculomics.warehouse.server import private_server

URL_VARIABLE = "OCULOMICS_DATABASE_URL"
WRITER_LOCK = 0x6F63756C
"""An advisory lock, held by whoever migrates or publishes."""


def serving(private_folder: Path | None) -> AbstractContextManager[str]:
    """`OCULOMICS_DATABASE_URL`, or else the private server in this folder, up for a whole block."""
    if url := os.environ.get(URL_VARIABLE):
        return nullcontext(url)
    if not private_folder:
        raise BadInputError(f"A workspace on S3 cannot hold a database. Set {URL_VARIABLE}.")
    return private_server(private_folder)


@contextmanager
def connect_migrated(private_folder: Path | None) -> Iterator[Connection]:
    """`connect`, with the schema brought up to date."""
    with connect(private_folder) as connection:
        migrate(connection)
        yield connection


@contextmanager
def connect(private_folder: Path | None) -> Iterator[Connection]:
    """The database that `serving` gives."""
    with serving(private_folder) as dsn:
        try:
            connection = psycopg2.connect(dsn, connect_timeout=30, client_encoding="UTF8")
        except psycopg2.ProgrammingError:
            # The driver's message would quote the password.
            raise BadInputError(
                f"{URL_VARIABLE} must look like postgresql://user@host/name."
            ) from None
        except psycopg2.OperationalError as error:
            raise SetupError(f"Cannot reach Postgres: {str(error).strip()}") from None
        with closing(connection):
            try:
                yield connection
            except (psycopg2.OperationalError, psycopg2.InterfaceError) as error:
                raise SetupError(
                    f"Postgres stopped answering ({type(error).__name__}). Run this again."
                ) from None


def migrate(connection: Connection) -> None:
    """Apply, in one transaction, the numbered files in `sql/` that this database has not had."""
    scripts = sorted(shipped("sql").glob("[0-9]*.sql"))
    with connection, connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_xact_lock(%s)", [WRITER_LOCK])
        cursor.execute("SELECT to_regclass('reporting.migrations') IS NULL")
        if cursor.fetchall()[0][0]:
            cursor.execute(
                "CREATE SCHEMA IF NOT EXISTS reporting; CREATE TABLE reporting.migrations "
                "(name text PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now())"
            )
        cursor.execute("SELECT name FROM reporting.migrations")
        applied = {name for (name,) in cursor}
        if newer := applied - {script.name for script in scripts}:
            raise BadInputError(f"The database has had migration {max(newer)}. Upgrade oculomics.")
        for script in (script for script in scripts if script.name not in applied):
            try:
                cursor.execute(script.read_text(encoding="utf-8"))
            except psycopg2.errors.InsufficientPrivilege as error:
                raise SetupError(
                    f"Postgres refused {script.name}: {error.diag.message_primary}. Have its "
                    "administrator create the roles oculomics_reporting and oculomics_restricted."
                ) from None
            cursor.execute("INSERT INTO reporting.migrations (name) VALUES (%s)", [script.name])
