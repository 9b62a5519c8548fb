"""Decoded scans, one file each, named by the digest of the scan's own file.

A file is a header of JSON, then uint8 slices. They are stored in an order in which any run of them
is spread through the scan, so one read gives a fair sample.
"""

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from oculomics.errors import RunError
from oculomics.imaging.options import Recipe
from oculomics.storage import Location

HEADER_BYTES, HEADERS_AT_ONCE = 4096, 1000
GOLDEN_RATIO = (1 + 5**0.5) / 2


def stored_order(slices: int) -> np.ndarray:
    """Which slice is at each place in a file."""
    return ((0.5 + np.arange(slices) * GOLDEN_RATIO) % 1).argsort().argsort()


@dataclass(frozen=True)
class Summary:
    """What is known of a scan without reading its slices."""

    source: str
    pixels: str
    """A digest that finds the same image in different files."""
    thumbnail: list[float]
    quality: dict[str, float] | None = None
    """What the built-in grader measured of a photograph."""


class Runs(Protocol):
    """Where slices are read from."""

    @property
    def recipe(self) -> Recipe:
        """How they were decoded."""

    def read_runs(self, digests: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
        """Fill `scans x run x height x width x channels`, from each scan's place in `starts`."""


@dataclass(frozen=True)
class ScanCache:
    """The scans decoded under one recipe."""

    storage: Location
    recipe: Recipe

    def summaries(self, digests: Sequence[str]) -> dict[str, Summary]:
        """Of the scans that are here, and whole."""
        found = {}
        for first in range(0, len(digests), HEADERS_AT_ONCE):
            headers = {d: bytearray(HEADER_BYTES) for d in digests[first : first + HEADERS_AT_ONCE]}
            sizes = self.storage.read_parts(
                [(file_name(d), 0, memoryview(h)) for d, h in headers.items()]
            )
            for (digest, header), size in zip(headers.items(), sizes, strict=True):
                with suppress(ValueError):
                    if size == self._file_bytes:
                        found[digest] = Summary(**json.loads(header))
        return found

    def put(self, digest: str, pixels: np.ndarray, summary: Summary) -> None:
        """Add a scan, whose slices are in their natural order."""
        known = {name: value for name, value in asdict(summary).items() if value is not None}
        header = json.dumps(known).encode().ljust(HEADER_BYTES)
        slices = np.ascontiguousarray(pixels[stored_order(len(pixels))])
        (self.storage / file_name(digest)).write(header + slices.data)

    def read_runs(self, digests: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
        """With one read for each scan."""
        size = math.prod(self.recipe.shape[1:])
        parts = [
            (file_name(digest), HEADER_BYTES + int(start) * size, run.data)
            for digest, start, run in zip(digests, starts, out, strict=True)
        ]
        if {*self.storage.read_parts(parts)} - {self._file_bytes}:
            raise RunError("A decoded scan is missing or cut short. Start a new run to restore it.")

    @property
    def _file_bytes(self) -> int:
        return HEADER_BYTES + math.prod(self.recipe.shape)


@dataclass(frozen=True)
class StagedRun:
    """One run of some scans, copied to a local file so that its slices can be read singly."""

    recipe: Recipe
    path: Path
    first: int
    rows: dict[str, int]

    @classmethod
    def copy(cls, source: Runs, digests: Sequence[str], places: range, path: Path) -> "StagedRun":
        """With one read for each scan."""
        distinct = np.unique(digests)
        shape = len(distinct), len(places), *source.recipe.shape[1:]
        out = np.lib.format.open_memmap(path, "w+", np.uint8, shape)
        source.read_runs(distinct, np.full(len(distinct), places.start), out)
        return cls(source.recipe, path, places.start, {d: row for row, d in enumerate(distinct)})

    def read_runs(self, digests: np.ndarray, starts: np.ndarray, out: np.ndarray) -> None:
        """From within the run that was copied."""
        held = np.load(self.path, mmap_mode="r")
        for digest, start, run in zip(digests, starts - self.first, out, strict=True):
            run[:] = held[self.rows[digest], start : start + len(run)]


def file_name(digest: str) -> str:
    """Where a scan lies in its cache."""
    return f"{digest[:2]}/{digest}.scan"
