"""A scan's file, in any format, to a resized uint8 array."""

import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import BinaryIO

import cv2
import numpy as np

from oculomics.imaging.options import Recipe
from oculomics.imaging.reading import Scan, UnusableScanError, check_size, open_image
from oculomics.imaging.topcon import open_topcon

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp"}
MAX_FILE_BYTES = 2**31
MIN_GREY_RANGE = 8


def count_slices(path: Path, *, colour: bool) -> int:
    """How many images a scan has, or 0 if it cannot be opened."""
    try:
        with _opened(path, colour) as scan:
            return scan.slices
    except (OSError, UnusableScanError):
        return 0


def decode_scan(path: Path, recipe: Recipe) -> tuple[np.ndarray, str]:
    """The recipe's slices, and a description of their source: format, device, size and depth."""
    return read_scan(path, recipe, lambda image: _resize(image, recipe), allow_blank=False)


def read_scan(
    path: Path, recipe: Recipe, shrink: Callable[[np.ndarray], np.ndarray], *, allow_blank: bool
) -> tuple[np.ndarray, str]:
    """The same, with each slice passed through `shrink` in place of the recipe's resizing."""
    with _opened(path, recipe.colour) as scan:
        if scan.slices != recipe.slices:
            raise UnusableScanError("with the wrong number of slices")
        resized, formats, brightest = [], set(), 0
        for image in map(scan.read, recipe.positions):
            if image.dtype not in (np.uint8, np.uint16) or not image.size:
                raise UnusableScanError("of an unsupported pixel type")
            formats.add((image.shape[1], image.shape[0], image.itemsize))
            brightest = max(brightest, int(image.max()) if image.itemsize > 1 else 0)
            resized.append(shrink(image))
    if len(formats) > 1:
        raise UnusableScanError("with slices of different sizes")
    ((width, height, depth),) = formats
    pixels, bits = np.stack(resized), 8
    if depth > 1:
        # 16-bit files often hold 8 or 12 bits. A true 16-bit image is never that dark.
        bits = scan.bits or next(bits for bits in (8, 12, 16) if brightest < 2**bits)
        white = recipe.white_level or 2**bits - 1
        pixels = np.rint(np.minimum(pixels * np.float32(255 / white), 255)).astype(np.uint8)
    if not allow_blank and np.ptp(pixels) < MIN_GREY_RANGE:
        raise UnusableScanError("blank" if depth == 1 else "blank, or too dim for `white_level`")
    device = re.sub(r"[^\w .-]", "", scan.device).strip()[:40]
    parts = [scan.kind, device, f"{width} x {height} px", f"{bits}-bit"]
    return pixels, ", ".join(filter(None, parts))


@contextmanager
def _opened(path: Path, colour: bool) -> Iterator[Scan]:
    """The format goes by the file's first bytes, since DICOM files often have no suffix."""
    try:
        with path.open("rb") as file:
            start = file.read(132)
            file.seek(0)
            if start.startswith(b"PK"):
                yield _open_zip(file, colour)
            elif start.startswith(b"FOCT"):
                yield open_topcon(file, photograph=colour)
            elif start[128:] == b"DICM":
                from oculomics.imaging.dicom import open_dicom

                yield open_dicom(file)
            elif path.stat().st_size > MAX_FILE_BYTES:
                raise UnusableScanError(f"over the limit of {MAX_FILE_BYTES:,} bytes in a file")
            else:
                yield open_image(file.read(), colour=colour)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError, cv2.error):
        raise UnusableScanError("unreadable") from None


def _open_zip(file: BinaryIO, colour: bool) -> Scan:
    """Slices go by the last number in their names. Members are read in memory, never extracted."""

    def order(member: zipfile.ZipInfo) -> list[int]:
        numbers = re.findall(r"\d{1,18}", PurePosixPath(member.filename).stem)
        return [int(number) for number in reversed(numbers)]

    def is_image(member: zipfile.ZipInfo) -> bool:
        name = PurePosixPath(member.filename)
        return name.suffix.lower() in IMAGE_SUFFIXES and not name.name.startswith(".")

    archive = zipfile.ZipFile(file)
    check_size(1, 1, len(archive.infolist()))
    members = sorted(filter(is_image, archive.infolist()), key=order)
    for member in members:
        check_size(1, 1, size_bytes=member.file_size)
        if member.header_offset < 0:
            raise UnusableScanError("unreadable")
    return Scan(
        "zip", len(members), lambda i: open_image(archive.read(members[i]), colour=colour).read(0)
    )


def _resize(image: np.ndarray, recipe: Recipe) -> np.ndarray:
    # Area averaging, because OpenCV's other filters alias when they shrink.
    small = cv2.resize(image, (recipe.size_px, recipe.size_px), interpolation=cv2.INTER_AREA)
    if recipe.colour != (small.ndim == 3):
        small = cv2.cvtColor(small, cv2.COLOR_GRAY2RGB if recipe.colour else cv2.COLOR_RGB2GRAY)
    return small.reshape(recipe.shape[1:])
