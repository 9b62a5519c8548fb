"""The image files in a project's bulk folders."""

import posixpath
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from oculomics.release import automorph
from oculomics.release.manifest import Release
from oculomics.release.ukb.fields import IMAGE_FIELDS

if TYPE_CHECKING:
    import pandas as pd

IMAGE_NAME = re.compile(r"(\d+)_(\d+)_(\d+)_(\d+)\.(?:png|zip|fda|fds)", re.IGNORECASE)

Scan = tuple[str, str, str, int, int]
SCAN = ["participant_id", "modality", "eye", "visit", "repeat"]


def scan_files(release: Release) -> dict[Scan, str]:
    """Every scan's file, by what its name says. Of several formats, one is chosen."""
    chosen: dict[Scan, str] = {}
    for _, scan, file in sorted(
        r for name in release.image_folders for r in _images(release, name)
    ):
        chosen.setdefault(scan, file)
    return chosen


def list_scans(release: Release) -> "pd.DataFrame":
    """The same, as a table."""
    import pandas as pd  # A scheduler, which has no pandas, lists the files too.

    rows = [(*scan, file) for scan, file in scan_files(release).items()]
    return pd.DataFrame(rows, columns=[*SCAN, "file"]).astype({"participant_id": "str"})


def _images(release: Release, folder: str) -> Iterator[tuple[int, Scan, str]]:
    preferences = {field: rank for rank, field in enumerate(IMAGE_FIELDS)}
    for name in (release.root / folder).names():
        if found := IMAGE_NAME.fullmatch(posixpath.basename(name)):
            field, visit, repeat = map(int, found.groups()[1:])
            if field in IMAGE_FIELDS and not automorph.OUTPUT.search(f"{folder}/{name}"):
                scan = found[1], *IMAGE_FIELDS[field], visit, repeat
                yield preferences[field], scan, posixpath.normpath(f"{folder}/{name}")
