"""Writing files so that no reader ever sees half of one, and finding the files we ship."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PARTIAL = ".partial"
FORMULA = r"[=@\t\r]|[-+].*[^0-9.]"
"""How text begins if a spreadsheet would run it."""


@contextmanager
def written_aside(path: Path, *, overwrite: bool = True) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` once the block ends without error.

    Without `overwrite`, the first of several racing writers wins and the rest get FileExistsError.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    aside = path.with_name(f".{secrets.token_hex(8)}{PARTIAL}")
    try:
        yield aside
        flush(aside)
        if overwrite:
            aside.replace(path)
        else:
            os.link(aside, path)
    finally:
        aside.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Wait until a file's content would survive a power cut."""
    with path.open("rb") as file:
        os.fsync(file.fileno())


def shipped(folder: str) -> Path:
    """`sql` or `dags`: inside the package in a wheel, beside `tasks/` in a checkout."""
    package = Path(__file__).parent
    in_wheel = package / "shipped" / folder
    return in_wheel if in_wheel.is_dir() else package.parents[1] / folder
