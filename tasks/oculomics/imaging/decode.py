"""A scan's file to a resized uint8 array."""

import re
import zipfile
import zlib
from pathlib import Path, PurePosixPath

import cv2
import numpy as np

from oculomics.imaging.options import Recipe

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"}
MAX_MEMBER_BYTES = 256 * 2**20

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


class UnusableScanError(Exception):
    """The message is a reason that can be counted, and never names the file."""


def count_slices(path: Path) -> int:
    """How many images a scan has, or 0 if it cannot be opened."""
    if path.suffix.lower() != ".zip":
        return 1
    try:
        with zipfile.ZipFile(path) as archive:
            return len(_slices(archive))
    except (OSError, zipfile.BadZipFile):
        return 0


def decode_scan(path: Path, recipe: Recipe) -> np.ndarray:
    """One image, or a zip of slices in the order of their names' last numbers."""
    try:
        if path.suffix.lower() != ".zip":
            _require_count(1, recipe)
            return _decode(path.read_bytes(), recipe)[None]
        with zipfile.ZipFile(path) as archive:
            members = _slices(archive)
            _require_count(len(members), recipe)
            if max(member.file_size for member in members) > MAX_MEMBER_BYTES:
                raise UnusableScanError("too large")
            return np.stack([_decode(archive.read(members[i]), recipe) for i in recipe.positions])
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, cv2.error):
        raise UnusableScanError("unreadable") from None
    except OSError as error:
        # Possibly transient, so the step must fail, but without the file name that it quotes.
        raise OSError(error.errno, f"Cannot read a scan: {error.strerror}") from None


def _slices(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    def order(member: zipfile.ZipInfo) -> list[int]:
        return [int(n) for n in reversed(re.findall(r"\d+", PurePosixPath(member.filename).stem))]

    def is_image(name: PurePosixPath) -> bool:
        return name.suffix.lower() in IMAGE_SUFFIXES and not name.name.startswith(".")

    return sorted((m for m in archive.infolist() if is_image(PurePosixPath(m.filename))), key=order)


def _require_count(count: int, recipe: Recipe) -> None:
    if count != recipe.slices:
        raise UnusableScanError("wrong number of slices")


def _decode(encoded: bytes, recipe: Recipe) -> np.ndarray:
    mode = cv2.IMREAD_COLOR_RGB if recipe.colour else cv2.IMREAD_GRAYSCALE
    image = cv2.imdecode(np.frombuffer(encoded, np.uint8), mode)
    if image is None:
        raise UnusableScanError("unreadable")
    # Area averaging, because OpenCV's other filters alias when they shrink.
    resized = cv2.resize(image, (recipe.size_px, recipe.size_px), interpolation=cv2.INTER_AREA)
    return resized.reshape(recipe.shape[1:])
