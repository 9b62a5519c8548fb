"""Ophthalmic DICOM: a photograph, or a tomogram whose frames are its slices."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

import numpy as np
import pydicom
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.utils import pixel_array

from oculomics.imaging.reading import Scan, UnusableScanError, check_size

TAGS = [
    *("Rows", "Columns", "NumberOfFrames", "BitsStored", "PixelRepresentation"),
    *("PhotometricInterpretation", "Manufacturer", "ManufacturerModelName"),
]

logging.getLogger("pydicom").disabled = True


def open_dicom(file: BinaryIO) -> Scan:
    """Only the frames asked for are decoded, and no tag about the patient is kept."""
    with _as_unreadable():
        header = pydicom.dcmread(file, stop_before_pixels=True, specific_tags=list(TAGS))
        width, height, bits = int(header.Columns), int(header.Rows), int(header.BitsStored)
        frames = int(header.get("NumberOfFrames") or 1)
        syntax = header.file_meta.TransferSyntaxUID
        has_decoder = get_decoder(syntax).is_available
    if not has_decoder:
        raise UnusableScanError(f"in {syntax.name}, for which python-gdcm must be installed")
    check_size(width, height, frames)
    if header.get("PhotometricInterpretation") == "PALETTE COLOR" or bits > 16:
        raise UnusableScanError("of an unsupported pixel type")

    def read(index: int) -> np.ndarray:
        with _as_unreadable():
            file.seek(0)
            frame = pixel_array(file, index=index).astype(np.int32)
        frame += 2 ** (bits - 1) if header.get("PixelRepresentation") else 0
        if header.get("PhotometricInterpretation") == "MONOCHROME1":
            frame = 2**bits - 1 - frame
        return frame.astype(np.uint16)

    device = f"{header.get('Manufacturer', '')} {header.get('ManufacturerModelName', '')}"
    return Scan("DICOM", frames, read, device, bits)


@contextmanager
def _as_unreadable() -> Iterator[None]:
    """Pydicom meets a damaged file with almost any kind of exception."""
    try:
        yield
    except Exception as error:
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise UnusableScanError("unreadable") from None
