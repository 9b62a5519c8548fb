"""Finding the releases that have landed in a folder or under an S3 prefix."""

import hashlib
from collections.abc import Callable, Iterator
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


def landings(root: Location, digests: Callable[[list[Location]], list[str]]) -> list[Landing]:
    """Oldest first. `digests` should remember, since an old release may have been archived."""
    if isinstance(root, Local) and not root.exists():
        raise SetupError(f"{root} is not a folder. Mount it, or correct `watch.location`.")
    found = dict(_below(root, DEPTH))
    return sorted(
        Landing(modified, str(file), hashlib.sha256(f"{file} {digest}".encode()).hexdigest()[:16])
        for (file, modified), digest in zip(found.items(), digests(list(found)), strict=True)
    )


def _below(folder: Location, depth: int) -> Iterator[tuple[Location, float]]:
    """What lies inside a release is never listed, as that may be a million files."""
    if stamp := (folder / FILE_NAME).stamp():
        yield folder / FILE_NAME, stamp.modified
    if depth == DEPTH or (depth and not stamp):
        for name in folder.folders():
            if name != "lost+found" and not name.startswith("."):
                yield from _below(folder / name, depth - 1)
