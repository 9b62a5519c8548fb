"""Users' tables as columns of text: CSV, TSV or Parquet, as people really save them."""

import csv
import gzip
import itertools
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from oculomics.errors import BadInputError
from oculomics.release.request import tidy

SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".csv.gz", ".tsv.gz", ".parquet")
PREAMBLE_LINES = 20
MAX_LINE = 16_000_000
BLANKS = pa.array(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "."])
NOT_UTF8 = "is not UTF-8 text. Save it as CSV UTF-8."


@dataclass(frozen=True)
class Header:
    """Where a table's header is, and its tidied names."""

    path: Path
    names: list[str]
    id_column: str
    delimiter: str = ","
    lines: int = 0


def find_header(path: Path, is_id: Callable[[str], object]) -> Header | None:
    """The first line that has an id column. The delimiter is whichever sets that column apart."""
    try:
        if path.suffix.lower() == ".parquet":
            candidates = [(pyarrow.parquet.read_schema(path).names, ",", 0)]
        else:
            opener = gzip.open if path.suffix == ".gz" else open
            with opener(path, "rt", encoding="utf-8-sig") as file:
                lines = [file.readline(MAX_LINE) for _ in range(PREAMBLE_LINES)]
            candidates = [
                (next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)), delimiter, n)
                for (n, line), delimiter in itertools.product(enumerate(lines, 1), ",;\t| ")
                if line and (delimiter != " " or not re.search("[,;\t|]", line))
            ]
    except UnicodeDecodeError:
        raise BadInputError(f"{path.name} {NOT_UTF8}") from None
    except (OSError, EOFError, csv.Error, pa.ArrowException) as error:
        raise _unreadable(path, error) from None
    # A one-column line matches under any delimiter, and may be a title.
    for cells, delimiter, line in sorted(candidates, key=lambda found: len(found[0]) < 2):
        names = [tidy(cell) for cell in cells]
        if id_column := next(filter(is_id, names), None):
            return Header(path, names, id_column, delimiter, line)
    return None


def require_header(path: Path, is_id: Callable[[str], object], expected: str) -> Header:
    """As `find_header`, for a file that has to be a table."""
    if header := find_header(path, is_id):
        return header
    raise BadInputError(
        f"{path.name} has no column {expected} in its first {PREAMBLE_LINES} lines. Add a header."
    )


def read_columns(header: Header, wanted: Callable[[str], object]) -> pa.Table:
    """The id and the wanted columns as trimmed text, with blanks null and blank rows dropped."""
    names = [name for name in header.names if name == header.id_column or (name and wanted(name))]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise BadInputError(
            f"{header.path.name} has more than one column named {', '.join(repeated)}. "
            "Rename or remove the extra ones."
        )
    try:
        read = _read_parquet if header.path.suffix.lower() == ".parquet" else _read_text
        table = read(header, names)
    except (OSError, pa.ArrowException) as error:
        raise _unreadable(header.path, error) from None
    columns = {}
    filled = pa.repeat(False, len(table))
    for name in names:
        text = pc.utf8_trim_whitespace(table[name])
        table = table.drop_columns(name)
        columns[name] = pc.if_else(pc.is_in(text, BLANKS), None, text)
        filled = pc.or_(filled, pc.is_valid(columns[name]))
    table = pa.table(columns)
    return table if pc.all(filled).as_py() else table.filter(filled)


def _read_text(header: Header, names: list[str]) -> pa.Table:
    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.strip(f'" \t{header.delimiter}') else "skip"

    return pyarrow.csv.read_csv(
        header.path,
        pyarrow.csv.ReadOptions(
            skip_rows=header.lines, column_names=header.names, block_size=2**24
        ),
        pyarrow.csv.ParseOptions(
            delimiter=header.delimiter, newlines_in_values=True, invalid_row_handler=skip_if_blank
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=names, column_types=dict.fromkeys(names, pa.string())
        ),
    )


def _read_parquet(header: Header, names: list[str]) -> pa.Table:
    stored = dict(zip(header.names, pyarrow.parquet.read_schema(header.path).names, strict=True))
    table = pyarrow.parquet.read_table(header.path, columns=[stored[name] for name in names])
    columns = [
        pc.binary_join(column.cast(pa.list_(pa.string())), "|")
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type)
        else column.cast(pa.string())
        for column in table.columns
    ]
    return pa.table(columns, names=names)


def _unreadable(path: Path, error: Exception) -> BadInputError:
    # Arrow quotes the offending row, so its own words go to the restricted file.
    if "UTF8" in str(error):
        fault = NOT_UTF8
    elif found := re.search(r"Expected (\d+) columns, got (\d+)", str(error)):
        fault = (
            f"has a row of {found[2]} cells under a header of {found[1]}. "
            "Quote cells that hold the delimiter, and remove notes below the table."
        )
    elif "Empty CSV" in str(error) or "Could not skip initial" in str(error):
        fault = "has no rows under its header. Export it again."
    else:
        fault = "cannot be read as a table. Check that it is whole and readable."
    return BadInputError(f"{path.name} {fault}", details=str(error))
