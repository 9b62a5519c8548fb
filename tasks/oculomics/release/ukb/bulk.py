"""The image files in a project's bulk folders."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from oculomics.release.manifest import Release
from oculomics.release.ukb.fields import IMAGE_FIELDS

IMAGE_NAME = re.compile(r"(\d+)_(\d+)_(\d+)_(\d+)\.(?:png|zip|fda|fds)", re.IGNORECASE)
SCAN = ["participant_id", "modality", "eye", "visit", "repeat"]


def list_scans(release: Release) -> pd.DataFrame:
    """Every scan, with what its name says. One that came in several formats is listed once."""
    rows = [row for name in release.image_folders for row in _images(release.folder, name)]
    scans = pd.DataFrame(sorted(rows), columns=["preference", *SCAN, "file"])
    return scans.drop_duplicates(SCAN).astype({"participant_id": "str"})


def _images(root: Path, name: str) -> Iterator[tuple[int, str, str, str, int, int, str]]:
    preferences = {field: rank for rank, field in enumerate(IMAGE_FIELDS)}
    for folder, _, files in os.walk(root / name, followlinks=True):
        relative = Path(os.path.relpath(folder, root)).as_posix()
        for found in filter(None, map(IMAGE_NAME.fullmatch, files)):
            field, visit, repeat = map(int, found.groups()[1:])
            if field in IMAGE_FIELDS:
                path = f"{relative}/{found[0]}"
                yield preferences[field], found[1], *IMAGE_FIELDS[field], visit, repeat, path
