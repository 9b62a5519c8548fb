"""A drawn scan in each of the formats that UK Biobank supplies. Photographs are blue first."""

import io
import struct
import zipfile

import cv2
import numpy as np
from PIL import Image

from oculomics.imaging import topcon

DEVICE = b"3D OCT-1000"


def as_png(image: np.ndarray) -> bytes:
    """One image."""
    return cv2.imencode(".png", image)[1].tobytes()


def as_zip(volume: np.ndarray, serial: int) -> bytes:
    """Slices as PNGs, with numbers that are not padded."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for index, image in enumerate(volume):
            archive.writestr(zipfile.ZipInfo(f"image{serial}_{index}.png"), as_png(image))
    return buffer.getvalue()


def as_fds(volume: np.ndarray, photo: np.ndarray, eye: str) -> bytes:
    """Raw 16-bit slices and a raw photograph."""
    slices, height, width = volume.shape
    pixels = (volume.astype("<u2") * 257).tobytes()
    scan = topcon.RAW_VOLUME.pack(2, width, height, 16, slices, 0, len(pixels)) + pixels
    picture = topcon.RAW_PHOTO.pack(*photo.shape[1::-1], 24, 1, 1, photo.size) + photo.tobytes()
    return _topcon(b"FDS", eye, {b"@IMG_SCAN_03": scan, b"@IMG_OBS": picture})


def as_fda(volume: np.ndarray, photo: np.ndarray, eye: str) -> bytes:
    """Slices and a photograph as JPEG 2000, here without loss."""
    slices, height, width = volume.shape
    scan = topcon.CODED_VOLUME.pack(2, 0, 0, width, height, slices, 0)
    scan += b"".join(topcon.SIZE.pack(len(image)) + image for image in map(_jpeg2000, volume))
    coded = _jpeg2000(photo)
    picture = topcon.CODED_PHOTO.pack(*photo.shape[1::-1], 24, 1, b"", len(coded)) + coded
    return _topcon(b"FDA", eye, {b"@IMG_JPEG": scan, b"@IMG_FUNDUS": picture})


def _jpeg2000(image: np.ndarray) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "JPEG2000", no_jp2=True, num_resolutions=4)
    return buffer.getvalue()


def _topcon(kind: bytes, eye: str, images: dict[bytes, bytes]) -> bytes:
    chunks = {
        b"@HW_INFO_03": DEVICE.ljust(100, b"\0"),
        b"@CAPTURE_INFO_02": struct.pack(
            "<BBI100s6H", eye == "left", 2, 0, b"", 2010, 1, 1, 0, 0, 0
        ),
        **images,
    }
    body = (bytes([len(n)]) + n + topcon.SIZE.pack(len(data)) + data for n, data in chunks.items())
    return topcon.HEADER.pack(b"FOCT", kind, 2, 1000) + b"".join(body) + b"\0"
