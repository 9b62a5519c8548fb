"""Results as CSV."""

import csv
import os
import re
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TextIO

import psycopg2
from psycopg2.extensions import connection as Connection

from oculomics.errors import BadInputError
from oculomics.files import FORMULA
from oculomics.warehouse.database import URL_VARIABLE


def require_results(private: Path | None) -> None:
    """Refuse to make a private database only to read from it."""
    if private and not (os.environ.get(URL_VARIABLE) or private.exists()):
        raise BadInputError(f"{private.parent} holds no results. Run a study there first.")


def write_csv(connection: Connection, query: str, out: TextIO) -> None:
    """A read-only query's answer."""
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
            write_rows([column.name for column in cursor.description], cursor, out)


def write_rows(header: Iterable[str], rows: Iterable[Iterable[object]], out: TextIO) -> None:
    """Text that a spreadsheet would run as a formula is written after an apostrophe."""
    # The writer quotes only the line breaks that it ends lines with, and a bare carriage return
    # would start a new row, with a cell that nothing has checked.
    writer = csv.writer(_Lines(out), lineterminator="\r\n")
    writer.writerows(map(_inert, row) for row in chain([header], rows))


class _Lines:
    def __init__(self, out: TextIO) -> None:
        self._out = out

    def write(self, row: str) -> None:
        self._out.write(row.removesuffix("\r\n") + "\n")


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(FORMULA, cell, re.S) else cell
