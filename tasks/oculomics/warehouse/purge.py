"""Removing people from every release, and from what Postgres keeps of deleted rows."""

from collections.abc import Collection

import psycopg2
from psycopg2 import sql
from psycopg2.extensions import connection as Connection
from psycopg2.extensions import cursor as Cursor

from oculomics.errors import RunError
from oculomics.warehouse.database import WRITER_LOCK

TABLES = """
SELECT c.oid::regclass::text FROM pg_class c JOIN pg_attribute a ON a.attrelid = c.oid
WHERE c.relnamespace = 'restricted'::regnamespace AND c.relkind = 'r'
    AND a.attname = 'participant_id'
"""
PATIENCE = "10min"


def purge_rows(
    connection: Connection, people: Collection[str], lists: str, *, is_private: bool
) -> int:
    """Delete their rows, rewrite the tables without them, and return how many there were.

    `lists` names this purge in `reporting.withdrawals`, which keeps count if it is repeated.
    """
    try:
        with connection, connection.cursor() as cursor:
            # Whoever publishes after this lock is released finds that the lists have changed.
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [WRITER_LOCK])
            cursor.execute(TABLES)
            tables, rows = [sql.SQL(name) for (name,) in cursor.fetchall()], 0
            for table in tables:
                delete = sql.SQL(
                    "DELETE FROM {} WHERE participant_id IN (SELECT unnest(%s::text[]))"
                )
                cursor.execute(delete.format(table), [list(people)])
                rows += cursor.rowcount
            cursor.execute(
                """INSERT INTO reporting.withdrawals AS w VALUES (%s, %s, %s)
                ON CONFLICT (lists) DO UPDATE SET n_rows = w.n_rows + excluded.n_rows""",
                [lists, len(people), rows],
            )
        connection.autocommit = True
        with connection.cursor() as cursor:
            _await_older_readers(cursor)
            for table in tables:
                cursor.execute(sql.SQL("VACUUM (FULL, ANALYZE) {}").format(table))
            if is_private:
                _drop_statistics(cursor)
                _drop_log(cursor)
    except psycopg2.Error as error:
        # The server's message may quote the statement, and so the ids.
        raise RunError(
            f"Postgres stopped the purge ({type(error).__name__}). Run it again."
        ) from None
    return rows


def finish_purge(connection: Connection, lists: str) -> None:
    """Record that nothing of these people is left."""
    with connection, connection.cursor() as cursor:
        cursor.execute(
            "UPDATE reporting.withdrawals SET finished_at = now() WHERE lists = %s", [lists]
        )


def _await_older_readers(cursor: Cursor) -> None:
    """A rewrite keeps any deleted row that an open transaction could still see."""
    cursor.execute("SET statement_timeout = %s", [PATIENCE])
    cursor.execute(
        """DO $$ DECLARE deleted xid := pg_current_xact_id()::xid; BEGIN
        WHILE EXISTS (SELECT FROM pg_stat_activity WHERE datname = current_database()
            AND pid <> pg_backend_pid() AND age(backend_xmin) > age(deleted))
        LOOP PERFORM pg_sleep(0.2), pg_stat_clear_snapshot(); END LOOP; END $$"""
    )
    cursor.execute("RESET statement_timeout")


def _drop_statistics(cursor: Cursor) -> None:
    """They hold sample ids, which analysing an emptied table would leave."""
    cursor.execute(
        """DELETE FROM pg_statistic s USING pg_class c WHERE c.oid = s.starelid
        AND c.relnamespace = 'restricted'::regnamespace AND c.reltuples = 0"""
    )
    _await_older_readers(cursor)
    cursor.execute("VACUUM FULL pg_statistic")


def _drop_log(cursor: Cursor) -> None:
    """Move past every file of the write-ahead log, including those that were renamed for reuse."""
    files = "FROM pg_ls_waldir() WHERE name ~ '^[0-9A-F]{24}$'"
    cursor.execute("ALTER SYSTEM SET wal_recycle = off")
    cursor.execute("SELECT pg_reload_conf()")
    cursor.execute("CHECKPOINT")
    cursor.execute(f"SELECT max(name) {files}")
    ((last,),) = cursor.fetchall()
    while True:
        cursor.execute("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal()")
        cursor.execute("CHECKPOINT")
        cursor.execute(f"SELECT count(*) {files} AND name <= %s", [last])
        if cursor.fetchall() == [(0,)]:
            break
    cursor.execute("ALTER SYSTEM RESET wal_recycle")
    cursor.execute("SELECT pg_reload_conf()")
