"""What every reader of scan files has in common."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import kornia_rs
import numpy as np
from PIL import Image

MAX_PIXELS = 50_000_000
MAX_SLICES = 4_096
MAX_IMAGE_BYTES = 256 * 2**20
FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "JPEG2000")

cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
# These warnings quote the files' own tags, and our limits are stricter than Pillow's.
warnings.filterwarnings("ignore", module=r"(PIL|pydicom)\..*")


class UnusableScanError(Exception):
    """The message is a reason that can be counted, and never names the file."""


@dataclass(frozen=True)
class Scan:
    """An open file, from which single slices can be read."""

    kind: str
    slices: int
    read: Callable[[int], np.ndarray]
    """A slice as uint8 or uint16, either `height x width` or RGB."""
    device: str = ""
    bits: int | None = None
    """How many the file says that its pixels use."""


def check_size(width: int, height: int, slices: int = 1, size_bytes: int = 0) -> None:
    """Refuse from a header what would exhaust memory if it were decoded."""
    for amount, limit, what in (
        (width * height, MAX_PIXELS, "pixels in an image"),
        (slices, MAX_SLICES, "slices or archive members"),
        (size_bytes, MAX_IMAGE_BYTES, "bytes in an image"),
    ):
        if amount > limit:
            raise UnusableScanError(f"over the limit of {limit:,} {what}")


def open_image(encoded: bytes, *, colour: bool) -> Scan:
    """An image file's content. A TIFF of several pages is a volume."""
    try:
        header = Image.open(io.BytesIO(encoded), formats=FORMATS)
        pages = getattr(header, "n_frames", 1) if header.format == "TIFF" else 1
    except Image.DecompressionBombError:
        check_size(MAX_PIXELS + 1, 1)
        raise
    except (OSError, SyntaxError, ValueError, TypeError):
        raise UnusableScanError("unreadable") from None
    check_size(*header.size, pages)
    buffer = np.frombuffer(encoded, np.uint8)
    mode = cv2.IMREAD_ANYDEPTH | (cv2.IMREAD_COLOR_RGB if colour else cv2.IMREAD_GRAYSCALE)

    def read(page: int) -> np.ndarray:
        if (
            header.format == "PNG"
            and (plain := _plain_png(encoded, header.size, colour)) is not None
        ):
            return plain
        if pages == 1:
            image = cv2.imdecode(buffer, mode)
        else:
            header.seek(page)
            check_size(*header.size)
            image = next(iter(cv2.imdecodemulti(buffer, mode, None, (page, page + 1))[1]), None)
        if image is None:
            raise UnusableScanError("unreadable")
        return image

    return Scan(str(header.format), pages, read)


def _plain_png(encoded: bytes, size: tuple[int, int], colour: bool) -> np.ndarray | None:
    """8-bit grey or RGB, as is wanted, which kornia decodes three times as fast as OpenCV."""
    depth_and_kind = b"\x08\x02" if colour else b"\x08\x00"
    if encoded[24:26] != depth_and_kind or b"eXIf" in encoded or b"acTL" in encoded:
        return None
    try:
        image = kornia_rs.io.decode_image_png_u8(encoded, size[::-1], "rgb" if colour else "mono")
    except Exception:  # It raises nothing narrower.
        raise UnusableScanError("unreadable") from None
    return np.asarray(image if colour else image[..., 0])
