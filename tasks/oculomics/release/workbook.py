"""Excel workbooks as rows of text."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook

from oculomics.errors import BadInputError

MAX_UNPACKED_BYTES = 1_000_000_000


def sheets(path: Path) -> Iterator[list[list[str]]]:
    """Each sheet's rows. Whole numbers lose Excel's decimal point, and dates become YYYY-MM-DD."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise BadInputError(
                    f"{path.name} unpacks to over the limit of {MAX_UNPACKED_BYTES:,} bytes for a "
                    "workbook. Save it as CSV."
                )
        with CalamineWorkbook.from_path(path) as workbook:
            for name in workbook.sheet_names:
                rows = workbook.get_sheet_by_name(name, load_merged_cells=False).to_python()
                yield [list(map(_text, row)) for row in rows]
    except (zipfile.BadZipFile, CalamineError) as error:
        raise BadInputError(
            f"{path.name} is not a whole, unprotected xlsx workbook. Save it again, or as CSV.",
            details=str(error),
        ) from None


def _text(cell: object) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)
