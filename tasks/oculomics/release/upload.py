"""Copying a release to where a scheduler watches for it."""

import logging
import posixpath
from concurrent.futures import ThreadPoolExecutor

from oculomics.documents import to_yaml
from oculomics.errors import BadInputError
from oculomics.release import automorph
from oculomics.release.manifest import FILE_NAME, Release
from oculomics.release.reader import check_files, list_scans
from oculomics.storage import Location

FILES_AT_ONCE, PROGRESS_EVERY = 16, 1_000

log = logging.getLogger(__name__)


def upload(release: Release, destination: Location) -> int:
    """Copy the files that a release names, and then its description. Return how many there were."""
    if (destination / FILE_NAME).exists():
        raise BadInputError(f"{destination} already holds a release. Give each its own folder.")
    check_files(release, (), [])
    parts = set(release.parts(range(1, 23))) - {*release.image_folders}
    names = sorted(parts | {*list_scans(release)["file"].dropna(), *automorph.files(release)})
    for faulty, fault, remedy in (
        ([n for n in names if _escapes(n)], "lie outside its folder", "Move or link them into it."),
        (_absent(release, names), "are missing", "Restore them, or run `oculomics init` again."),
    ):
        if faulty:
            message = f"{len(faulty):,} of the release's files {fault}. {remedy}"
            raise BadInputError(message, details="\n".join(faulty))

    there = destination.listing()

    def copy(name: str) -> None:
        ours, theirs = (release.root / name).stamp(), there.get(name)
        if ours and theirs and ours.size == theirs.size and ours.modified < theirs.modified:
            return  # An interrupted upload got this far.
        with (release.root / name).borrow() as path:
            (destination / name).put(path)

    with ThreadPoolExecutor(FILES_AT_ONCE) as pool:
        for done, _ in enumerate(pool.map(copy, names), 1):
            if done % PROGRESS_EVERY == 0:
                log.info("Copied %d of %d files", done, len(names))
    (destination / FILE_NAME).write(to_yaml(release.model_copy(update={"folder": "."})).encode())
    return len(names)


def _escapes(name: str) -> bool:
    return posixpath.normpath(name).partition("/")[0] in ("", "..")


def _absent(release: Release, names: list[str]) -> list[str]:
    absent = [name for name, held in zip(names, release.holds(names), strict=True) if not held]
    return absent + [name for name in release.image_folders if not (release.root / name).exists()]
