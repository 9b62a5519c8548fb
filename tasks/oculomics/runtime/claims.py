"""What a step used of the scan cache, in a form that housekeeping reads with no library."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from oculomics.runtime.artifacts import Record
from oculomics.storage import Location

CLAIM = "claim"
"""The name of the output that holds one."""


def write_claim(claim: Record, folder: Location, digests: Iterable[str]) -> None:
    """Of these scans' files in one of the cache's folders."""
    claim.write({PurePosixPath(str(folder)).name: sorted({*digests})})


def claimed(claim: Record) -> set[tuple[str, str]]:
    """Each folder and digest."""
    return {(folder, digest) for folder, digests in claim.read().items() for digest in digests}


def as_claimed(name: str) -> tuple[str, str]:
    """The same of a file, from its name in the cache."""
    return (path := PurePosixPath(name)).parts[0], path.stem
