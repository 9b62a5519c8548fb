"""Finding the releases that have landed in a folder or under an S3 prefix."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass

from oculomics.errors import SetupError
from oculomics.release.manifest import FILE_NAME
from oculomics.storage import Local, Location

DEPTH = 2


@dataclass(frozen=True, order=True)
class Landing:
    """One `release.yaml`."""

    modified: float
    file: str
    id: str
    """Of its place and content, so an edited one is new and one that is copied again is not."""


def landings(root: Location) -> list[Landing]:
    """Oldest first. What lies inside a release is never listed, as that may be a million files."""
    if isinstance(root, Local) and not root.exists():
        raise SetupError(f"{root} is not a folder. Mount it, or correct `watch.location`.")
    return sorted(_below(root, DEPTH))


def _below(folder: Location, depth: int) -> Iterator[Landing]:
    file = folder / FILE_NAME
    if stamp := file.stamp():
        name = hashlib.sha256(f"{file} {file.digest(stamp)}".encode()).hexdigest()[:16]
        yield Landing(stamp.modified, str(file), name)
    if depth == DEPTH or (depth and not stamp):
        for name in folder.folders():
            yield from _below(folder / name, depth - 1)
