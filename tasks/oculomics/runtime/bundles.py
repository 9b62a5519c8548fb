"""Named tables in one folder, for a step whose tables depend on the study."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from oculomics.runtime.artifacts import Record, Table

if TYPE_CHECKING:
    import pandas as pd

NAMES = "names.json"
"""The files are numbered, because a name may hold a user's text."""

T = TypeVar("T")


def write(folder: Path, tables: "Mapping[str, Table | pd.DataFrame]") -> None:
    """Store frames, and copy tables that are already stored."""
    folder.mkdir(exist_ok=True)
    Record(folder / NAMES).write(list(tables))
    for target, table in zip(read(folder).values(), tables.values(), strict=True):
        if isinstance(table, Table):
            shutil.copyfile(table.path, target.path)
        else:
            target.write(table)


def read(folder: Path, prefix: str = "") -> dict[str, Table]:
    """The tables whose names begin with a prefix, by the rest of their names."""
    return {
        name.removeprefix(prefix): Table(folder / f"{number}.parquet")
        for number, name in enumerate(Record(folder / NAMES).read())
        if name.startswith(prefix)
    }


def under(prefix: str, tables: Mapping[str, T]) -> dict[str, T]:
    """The same tables, named for `read` to find by a prefix."""
    return {prefix + name: table for name, table in tables.items()}


def frame(table: "Table | pd.DataFrame") -> "pd.DataFrame":
    """Its content, whether or not it is stored."""
    return table.read() if isinstance(table, Table) else table
