"""A read-only query's answer as CSV."""

import csv
import re
from typing import TextIO

import psycopg2
from psycopg2.extensions import connection as Connection

from oculomics.errors import BadInputError
from oculomics.files import FORMULA


def write_csv(connection: Connection, query: str, out: TextIO) -> None:
    """Text that a spreadsheet would run as a formula is written after an apostrophe."""
    connection.set_session(readonly=True)
    with connection.cursor() as cursor:
        try:
            cursor.execute(query)
        except psycopg2.Error as error:
            hint = ""
            if isinstance(error, psycopg2.errors.UndefinedTable):
                hint = " The views exist once a study has been run in this workspace or database."
            raise BadInputError(
                f"The query failed: {error.diag.message_primary or error}.{hint}"
            ) from None
        if cursor.description:
            writer = csv.writer(out, lineterminator="\n")
            writer.writerow(_inert(column.name) for column in cursor.description)
            writer.writerows(map(_inert, row) for row in cursor)


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(FORMULA, cell) else cell
