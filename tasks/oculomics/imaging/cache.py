"""Decoded scans, one array file each, named by the digest of the scan's own file."""

import math
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from oculomics.files import written_aside
from oculomics.imaging.options import Recipe


@dataclass(frozen=True)
class ScanCache:
    """The scans decoded under one recipe."""

    folder: Path
    recipe: Recipe

    def path(self, digest: str) -> Path:
        """Where a scan is, or would be."""
        return self.folder / digest[:2] / f"{digest}.scan"

    def get(self, digest: str) -> tuple[np.ndarray, str] | None:
        """A whole scan and the description of its source, or None if it is absent or cut short."""
        try:
            with self.path(digest).open("rb") as file:
                source = file.readline().decode().strip()
                return np.load(file), source
        except (FileNotFoundError, ValueError, EOFError):
            return None

    def put(self, digest: str, pixels: np.ndarray, source: str) -> None:
        """Add a scan, as a line of text and then a NumPy array."""
        with written_aside(self.path(digest)) as aside, aside.open("wb") as file:
            file.write(f"{source}\n".encode())
            np.save(file, pixels)

    def read_slices(self, digest: str, slices: np.ndarray, out: np.ndarray) -> None:
        """Fill `out` with some slices of a scan, reading nothing else."""
        count, size = self.recipe.shape[0], math.prod(self.recipe.shape[1:])
        descriptor = os.open(f"{self.folder}/{digest[:2]}/{digest}.scan", os.O_RDONLY)
        try:
            header = os.fstat(descriptor).st_size - count * size
            for image, index in zip(out, slices, strict=True):
                os.preadv(descriptor, [image.data], header + int(index) * size)
        finally:
            os.close(descriptor)
