"""Publishing a release's results, all at once or not at all."""

import io
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import psycopg2
from psycopg2 import sql
from psycopg2.extensions import connection as Connection
from psycopg2.extensions import cursor as Cursor

from oculomics.ahead import map_ahead
from oculomics.errors import BadInputError, RunError
from oculomics.warehouse.database import WRITER_LOCK

ROWS_PER_COPY = 200_000
KEYS = "release_id", "study"
THIS_RELEASE = sql.SQL("study = %(study)s AND release_id = %(release_id)s")


@dataclass(frozen=True)
class Publication:
    """What is published, as `reporting.releases` records it."""

    study: str
    release_id: str
    cohort: str
    is_simulated: bool
    digest: str


def current(connection: Connection, study: str) -> Publication | None:
    """The study's current release."""
    with connection, connection.cursor() as cursor:
        return _current(cursor, study)


def check_replaceable(previous: Publication | None, *, is_simulated: bool) -> None:
    """Made-up results must never become what a real study's readers see."""
    if previous and is_simulated and not previous.is_simulated:
        raise BadInputError(
            f"The study {previous.study} has real results, and a simulated release would replace "
            "them. Use another database, or give the study another `name`."
        )


def publish(
    connection: Connection,
    publication: Publication,
    tables: Mapping[str, Path],
    check: Callable[[], None] = lambda: None,
) -> None:
    """Load each view's Parquet file, audit the counts, and make this release the current one.

    `check` may refuse, at a moment when nobody else can publish or purge.
    """
    names = asdict(publication)
    try:
        with connection, connection.cursor() as cursor:
            cursor.execute("SELECT pg_advisory_xact_lock(%s)", [WRITER_LOCK])
            check()
            previous = _current(cursor, publication.study)
            check_replaceable(previous, is_simulated=publication.is_simulated)
            for view, path in tables.items():
                _load(cursor, publication, view, path)
            cursor.execute(
                """UPDATE reporting.releases SET is_current = false WHERE study = %(study)s;
                INSERT INTO reporting.releases
                    (study, release_id, cohort, is_current, is_simulated, digest)
                VALUES (%(study)s, %(release_id)s, %(cohort)s, true, %(is_simulated)s,
                    %(digest)s)
                ON CONFLICT (study, release_id) DO UPDATE SET is_current = true,
                    cohort = %(cohort)s, is_simulated = %(is_simulated)s, digest = %(digest)s,
                    published_at = now()""",
                names,
            )
    except psycopg2.Error as error:
        # The server's message quotes the row that it refused.
        raise RunError(
            f"Postgres refused the results ({type(error).__name__}, in "
            f"{error.diag.table_name or 'an unnamed table'}). Nothing was published."
        ) from None


def _current(cursor: Cursor, study: str) -> Publication | None:
    cursor.execute(
        "SELECT study, release_id, cohort, is_simulated, digest FROM reporting.releases "
        "WHERE study = %s AND is_current",
        [study],
    )
    row = cursor.fetchone()
    return Publication(*row) if row else None


def _load(cursor: Cursor, publication: Publication, view: str, path: Path) -> None:
    # Late, because finding that a release is already published needs no Arrow.
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    table, names = sql.Identifier(*f"{view}_history".split(".")), asdict(publication)
    cursor.execute(sql.SQL("DELETE FROM {} WHERE {}").format(table, THIS_RELEASE), names)
    file = pyarrow.parquet.ParquetFile(path)
    columns = sql.SQL(", ").join(map(sql.Identifier, [*file.schema_arrow.names, *KEYS]))
    copy, loaded = sql.SQL("COPY {} ({}) FROM STDIN (FORMAT csv)").format(table, columns), 0

    def as_csv(rows: pa.RecordBatch) -> io.BytesIO:
        for column in KEYS:
            rows = rows.append_column(column, pa.repeat(names[column], len(rows)))
        text = io.BytesIO()
        pyarrow.csv.write_csv(rows, text, pyarrow.csv.WriteOptions(include_header=False))
        text.seek(0)
        return text

    for text in map_ahead(as_csv, file.iter_batches(ROWS_PER_COPY), threads=1):
        cursor.copy_expert(copy, text, size=2**20)
        loaded += cursor.rowcount
    if loaded != file.metadata.num_rows:
        raise RunError(
            f"{view} took {loaded:,} rows of {file.metadata.num_rows:,}. Nothing was published."
        )
