"""What some networks made of each scan, so that they need not see it again.

A file is named as the decoded scan's is. It holds a SHA-256, and then float32 logits by whether the
scan was mirrored, network and slice. Those that were never wanted are NaN.
"""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from oculomics.imaging.cache import file_name
from oculomics.storage import Location

CHECK_BYTES, WRITERS = 32, 16


@dataclass(frozen=True)
class LogitCache:
    """The logits of one set of networks."""

    storage: Location
    networks: int
    slices: int

    def blank(self, scans: int) -> np.ndarray:
        """`scans x mirrored x networks x slices`, with nothing known."""
        return np.full((scans, 2, self.networks, self.slices), np.nan, "<f4")

    def read(self, digests: Sequence[str]) -> np.ndarray:
        """As `blank`, with what is known. A damaged file counts as none."""
        logits = self.blank(len(digests))
        contents = [bytearray(CHECK_BYTES + own.nbytes) for own in logits]
        self.storage.read_parts(
            [(file_name(d), 0, memoryview(c)) for d, c in zip(digests, contents, strict=True)]
        )
        for digest, content, own in zip(digests, contents, logits, strict=True):
            if content == _sealed(digest, bytes(content[CHECK_BYTES:])):
                own.flat = np.frombuffer(content, own.dtype, offset=CHECK_BYTES)
        return logits

    def write(self, digests: Sequence[str], logits: np.ndarray) -> None:
        """Replace these scans' files."""

        def write_one(digest: str, own: np.ndarray) -> None:
            (self.storage / file_name(digest)).write(_sealed(digest, own.tobytes()))

        with ThreadPoolExecutor(WRITERS) as pool:
            list(pool.map(write_one, digests, logits))


def _sealed(digest: str, values: bytes) -> bytes:
    return hashlib.sha256(digest.encode() + values).digest() + values
