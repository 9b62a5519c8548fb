"""Users' tables as columns of text: CSV, TSV, Parquet or xlsx, as people really save them."""

import csv
import gzip
import itertools
import re
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from oculomics.errors import BadInputError
from oculomics.release import workbook
from oculomics.release.request import tidy
from oculomics.release.values import Text, plain_ids

TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
SUFFIXES = (*TEXT_SUFFIXES, *(f"{suffix}.gz" for suffix in TEXT_SUFFIXES), ".parquet", ".xlsx")
GZIPPED = ".gz", ".bgz"
PREAMBLE_LINES = 40
BLOCK_BYTES = 2**24
"""Also the longest that a line may be."""
BLANKS = pa.array(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", ".", "[]"])
ROW_NUMBERS = re.compile(r"__index_level_\d+__|Unnamed: \d+|\.\.\.1")
"""What pandas and R call the row labels that they save beside a table."""
NOT_UTF8 = "is not UTF-8 text. Save it as CSV UTF-8."
DAMAGE = OSError, EOFError, csv.Error, zlib.error, pa.ArrowException

Sieve = Callable[[Text], Any]
"""From ids as they are written, to whether each row is kept."""


@dataclass(frozen=True)
class Header:
    """Where a table's header is, and its tidied names."""

    path: Path
    names: list[str]
    id_column: str
    delimiter: str = ","
    lines: int = 0
    body: list[list[str]] = field(default_factory=list, repr=False)
    """A workbook's rows, since it cannot be read in part."""
    written: list[str] = field(default_factory=list, repr=False)

    def as_written(self, name: str) -> str:
        """A column's name before it was tidied."""
        return self.written[self.names.index(name)].strip()


def find_header(path: Path, is_id: Callable[[str], object]) -> Header | None:
    """The first line that has an id column. The delimiter is whichever sets that column apart."""

    def first(candidates: Iterable[tuple[list[str], str, int]]) -> Header | None:
        # A one-column line matches under any delimiter, and may be a title.
        for cells, delimiter, line in sorted(candidates, key=lambda found: len(found[0]) < 2):
            names = ["" if ROW_NUMBERS.fullmatch(cell) else tidy(cell) for cell in cells]
            if id_column := next(filter(is_id, names), None):
                return Header(path, names, id_column, delimiter, line, written=cells)
        return None

    try:
        if path.suffix.lower() == ".parquet":
            return first([(pyarrow.parquet.read_schema(path).names, ",", 0)])
        if path.suffix.lower() != ".xlsx":
            return first(_split_lines(path))
        found = []
        for rows in workbook.sheets(path):
            if header := first((row, ",", n) for n, row in enumerate(rows[:PREAMBLE_LINES], 1)):
                header.body.extend(rows[header.lines :])
                found.append(header)
    except FileNotFoundError:
        raise BadInputError(f"{path} does not exist.") from None
    except DAMAGE as error:
        raise _unreadable(path, error) from None
    if len(found) > 1:
        raise BadInputError(f"{path.name} has {len(found)} sheets with an id column. Keep one.")
    return found[0] if found else None


def _split_lines(path: Path) -> Iterator[tuple[list[str], str, int]]:
    with _opener(path)(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        lines = [file.readline(BLOCK_BYTES) for _ in range(PREAMBLE_LINES)]
    for (number, line), delimiter in itertools.product(enumerate(lines, 1), ",;\t| "):
        # Under the wrong delimiter a wide line is one cell, which is longer than csv accepts.
        is_wide = len(line) > 1_000 and line.count(delimiter) < len(line) // 1_000
        if line and not is_wide and (delimiter != " " or not re.search("[,;\t|]", line)):
            cells = csv.reader(
                [line.replace("\0", "?")], delimiter=delimiter, skipinitialspace=True
            )
            yield next(cells), delimiter, number


def require_header(path: Path, is_id: Callable[[str], object], expected: str) -> Header:
    """As `find_header`, for a file that has to be a table."""
    if header := find_header(path, is_id):
        return header
    raise BadInputError(
        f"{path.name} has no column {expected} in its first {PREAMBLE_LINES} lines, or is not "
        "UTF-8 text. Add a header, and save it as CSV UTF-8."
    )


def read_columns(
    header: Header, wanted: Callable[[str], object], only: Iterable[str] | None = None
) -> dict[str, Text]:
    """The id and the wanted columns as trimmed text, with blanks null and blank rows dropped.

    With `only`, other people's rows are dropped as they are read, and so take no memory.
    """
    names = [name for name in header.names if name == header.id_column or (name and wanted(name))]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise BadInputError(
            f"{header.path.name} has more than one column named {', '.join(repeated)}. "
            "Rename or remove the extra ones."
        )
    read = {".parquet": _read_parquet, ".xlsx": _read_workbook}
    try:
        columns = read.get(header.path.suffix.lower(), _read_text)(header, names, _sieve(only))
    except DAMAGE as error:
        raise _unreadable(header.path, error) from None

    def trim(name: str) -> None:
        text = pc.utf8_trim_whitespace(columns[name].combine_chunks())
        is_blank = pc.is_in(text, BLANKS)
        columns[name] = pc.if_else(is_blank, None, text) if is_blank.true_count else text

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(trim, names))
    columns[header.id_column] = plain_ids(columns[header.id_column])
    if columns[header.id_column].null_count:
        filled = pc.is_valid(columns[header.id_column])
        for column in columns.values():
            filled = pc.or_(filled, pc.is_valid(column))
        for name, column in columns.items():
            columns[name] = column.filter(filled)
    return columns


def _sieve(only: Iterable[str] | None) -> Sieve | None:
    if only is None:
        return None
    # Whether a final .0 is part of an id is not known until all are read.
    endings = pa.array([who + end for who in only for end in ("", ".0", ",0")], pa.string())
    return lambda ids: pc.is_in(pc.utf8_trim_whitespace(ids), endings)


def _read_text(header: Header, names: list[str], sieve: Sieve | None) -> dict[str, Text]:
    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        return "error" if row.text.strip(f'" \t{header.delimiter}') else "skip"

    compression = "gzip" if header.path.suffix.lower() in GZIPPED else None
    with pa.input_stream(header.path, compression) as stream:
        if header.delimiter == " " and _is_aligned(header):
            lines = (b" ".join(line.split()) for line in stream.read().splitlines())
            stream = pa.BufferReader(b"\n".join([*lines, b""]))
            header = replace(
                header, names=header.names[: len(header.names) - (not header.written[-1])]
            )
        options = (
            pyarrow.csv.ReadOptions(
                skip_rows=header.lines,
                column_names=header.names,
                block_size=BLOCK_BYTES,
                # A thread that still holds the handler when Python exits aborts the process.
                use_threads=header.path.stat().st_size > 2**20,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=header.delimiter,
                newlines_in_values=True,
                invalid_row_handler=skip_if_blank,
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=names, column_types=dict.fromkeys(names, pa.string())
            ),
        )
        if sieve:
            reader, kept, rows = pyarrow.csv.open_csv(stream, *options), [], 0
            for batch in reader:
                kept.append(batch.filter(sieve(batch[header.id_column])))
                rows += len(batch)
            table = pa.Table.from_batches(kept, reader.schema)
        else:
            rows = len(table := pyarrow.csv.read_csv(stream, *options))
    _check_quotes(header, rows)
    return dict(zip(names, table.columns, strict=True))


def _is_aligned(header: Header) -> bool:
    """Whether runs of white space part the columns, as in plink 1.9's tables."""
    with _opener(header.path)(header.path, "rb") as file:
        lines = itertools.islice(file, max(header.lines - 1, 0), header.lines + PREAMBLE_LINES)
        rows = [line.rstrip(b"\r\n") for line in lines if line.strip()]
    # In a table with blank cells, the rows would come out of different lengths.
    is_padded = any(row.split() != row.split(b" ") for row in rows)
    return is_padded and len({len(row.split()) for row in rows}) == 1


def _check_quotes(header: Header, rows: int) -> None:
    """Arrow lets a stray quote swallow the rows after it. The slower, strict parser objects."""

    def blocks() -> Iterator[bytes]:
        with _opener(header.path)(header.path, "rb") as file:
            yield from iter(lambda: file.read(2**20), b"")

    if not any(b'"' in block for block in blocks()):
        return
    if sum(block.count(b"\n") for block in blocks()) < header.lines + rows + 1:
        return
    with _opener(header.path)(header.path, "rt", encoding="utf-8", errors="replace") as text:
        body = itertools.islice(text, header.lines, None)
        try:
            for _ in csv.reader(body, delimiter=header.delimiter, strict=True):
                pass
        except csv.Error:
            raise BadInputError(
                f"{header.path.name} has a cell that opens a quote and does not close it, which "
                "would hide the rows below. Remove the quote, or save the file again as CSV."
            ) from None


def _opener(path: Path) -> Callable[..., IO[Any]]:
    return gzip.open if path.suffix.lower() in GZIPPED else open


def _read_parquet(header: Header, names: list[str], sieve: Sieve | None) -> dict[str, Text]:
    def as_text(column: Text) -> Text:
        if pa.types.is_list(column.type) or pa.types.is_large_list(column.type):
            lists = column.combine_chunks()
            items = as_text(lists.values).fill_null("")
            joined = pc.binary_join(type(lists).from_arrays(lists.offsets, items), "|")
            return pa.chunked_array([joined])
        return column.cast(pa.string())

    file = pyarrow.parquet.ParquetFile(header.path)
    stored = dict(zip(header.names, file.schema_arrow.names, strict=True))

    def read(name: str) -> Text:
        return file.read([stored[name]])[stored[name]]

    if not sieve:
        return {name: as_text(read(name)) for name in names}
    is_kept = sieve(as_text(read(header.id_column)))
    return {name: as_text(read(name).filter(is_kept)) for name in names}


def _read_workbook(header: Header, names: list[str], sieve: Sieve | None) -> dict[str, Text]:
    indices = {name: header.names.index(name) for name in names}
    table = pa.table(
        {
            name: pa.array([row[i] for row in header.body], pa.string())
            for name, i in indices.items()
        }
    )
    table = table.filter(sieve(table[header.id_column])) if sieve else table
    return dict(zip(names, table.columns, strict=True))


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
