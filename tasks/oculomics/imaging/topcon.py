"""Topcon's FDS and FDA files: a short header, then named chunks.

Only the slices asked for are read. The chunk that holds the patient's name never is.
"""

import os
import struct
from collections.abc import Callable
from typing import BinaryIO

import numpy as np

from oculomics.imaging.reading import Scan, UnusableScanError, check_size, open_image

HEADER = struct.Struct("<4s3sII")
"""The mark `FOCT`, the kind of file, and a version."""
RAW_VOLUME = struct.Struct("<BIIIIBI")
"""Scan mode, width, height, bits, slices, format and bytes; then 16-bit rows."""
CODED_VOLUME = struct.Struct("<BIIIIII")
"""Scan mode, two unknowns, width, height, slices and an unknown; then sized JPEG 2000 images."""
RAW_PHOTO = struct.Struct("<IIIIBI")
"""Width, height, bits, images, format and bytes; then blue, green and red for each pixel."""
CODED_PHOTO = struct.Struct("<IIII4sI")
"""The same, followed by one coded image whose first channel is blue."""
SIZE = struct.Struct("<I")
MAX_CHUNKS = 1_000

Slices = tuple[int, Callable[[int], np.ndarray]]


class _Chunk:
    def __init__(self, file: BinaryIO, start: int, size: int) -> None:
        self.file, self.start, self.size = file, start, size

    def read(self, offset: int, length: int) -> bytes:
        if offset + length > self.size:
            raise UnusableScanError("cut short or damaged")
        check_size(1, 1, size_bytes=length)
        return os.pread(self.file.fileno(), length, self.start + offset)

    def unpack(self, layout: struct.Struct, offset: int = 0) -> tuple[int, ...]:
        return layout.unpack(self.read(offset, layout.size))


def open_topcon(file: BinaryIO, *, photograph: bool) -> Scan:
    """The file's OCT volume, or its fundus photograph."""
    whole = _Chunk(file, 0, os.fstat(file.fileno()).st_size)
    mark, kind, *_ = HEADER.unpack(whole.read(0, HEADER.size))
    if mark != b"FOCT":
        raise UnusableScanError("unreadable")
    chunks = _list_chunks(whole)
    hardware = next((chunk for name, chunk in chunks.items() if name.startswith(b"@HW_INFO")), None)
    device = "Topcon " + (
        hardware.read(0, 16).partition(b"\0")[0].decode("latin-1") if hardware else ""
    )
    readers = (
        {b"@IMG_OBS": _raw_photo, b"@IMG_FUNDUS": _coded_photo}
        if photograph
        else {
            b"@IMG_SCAN_03": _raw_volume,
            b"@IMG_JPEG": _coded_volume,
            b"@IMG_MOT_COMP_03": _raw_volume,
        }
    )
    for name, reader in readers.items():
        if name in chunks:
            slices, read = reader(chunks[name])
            return Scan("FDS" if kind == b"FDS" else "FDA", slices, read, device, bits=16)
    raise UnusableScanError(f"without {'a photograph' if photograph else 'an OCT volume'}")


def _list_chunks(whole: _Chunk) -> dict[bytes, _Chunk]:
    chunks: dict[bytes, _Chunk] = {}
    offset = HEADER.size
    for _ in range(MAX_CHUNKS):
        if not (length := whole.read(offset, 1)[0]):
            return chunks
        (size,) = whole.unpack(SIZE, offset + 1 + length)
        start = offset + 1 + length + SIZE.size
        chunks.setdefault(whole.read(offset + 1, length), _Chunk(whole.file, start, size))
        offset = start + size
    raise UnusableScanError("cut short or damaged")


def _raw_volume(chunk: _Chunk) -> Slices:
    _, width, height, _, slices, *_ = chunk.unpack(RAW_VOLUME)
    check_size(width, height, slices)
    size = 2 * width * height
    if not 0 < size * slices <= chunk.size - RAW_VOLUME.size:
        raise UnusableScanError("cut short or damaged")

    def read(index: int) -> np.ndarray:
        pixels = chunk.read(RAW_VOLUME.size + index * size, size)
        return np.frombuffer(pixels, "<u2").reshape(height, width)

    return slices, read


def _coded_volume(chunk: _Chunk) -> Slices:
    slices = chunk.unpack(CODED_VOLUME)[5]
    check_size(1, 1, slices)
    spans, offset = [], CODED_VOLUME.size
    for _ in range(slices):
        (size,) = chunk.unpack(SIZE, offset)
        spans.append((offset + SIZE.size, size))
        offset += SIZE.size + size
    return slices, lambda index: open_image(chunk.read(*spans[index]), colour=False).read(0)


def _raw_photo(chunk: _Chunk) -> Slices:
    width, height, *_ = chunk.unpack(RAW_PHOTO)
    check_size(width, height)
    pixels = np.frombuffer(chunk.read(RAW_PHOTO.size, 3 * width * height), np.uint8)
    return 1, lambda _: pixels.reshape(height, width, 3)[..., ::-1]


def _coded_photo(chunk: _Chunk) -> Slices:
    encoded = chunk.read(CODED_PHOTO.size, chunk.unpack(CODED_PHOTO)[5])
    return 1, lambda _: open_image(encoded, colour=True).read(0)[..., ::-1]
