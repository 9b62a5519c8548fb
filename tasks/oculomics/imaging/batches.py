"""Runs of cached slices as uint8 batches, and their augmentation on the device."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch.nn import functional

from oculomics.imaging.cache import Runs, ScanCache, StagedRun, stored_order
from oculomics.storage import Remote

if TYPE_CHECKING:
    import pandas as pd

STAGED_SLICES = 8


@dataclass(frozen=True)
class Scans:
    """Some cached scans."""

    cache: Runs
    digests: np.ndarray
    mirrored: np.ndarray
    """Right eyes, which are flipped to look like left ones."""
    only: range | None = None
    """The places in each file that may be used, if not all."""

    @classmethod
    def of(cls, table: "pd.DataFrame", cache: Runs) -> Self:
        """Those of a table with `digest` and `eye`."""
        return cls(cache, table["digest"].to_numpy(), table["eye"].isin(["right"]).to_numpy())

    def __len__(self) -> int:
        return len(self.digests)

    @property
    def places(self) -> range:
        """The places in each file that may be used."""
        return self.only or range(self.cache.recipe.shape[0])

    @property
    def slices(self) -> np.ndarray:
        """The slice at each of those places."""
        return stored_order(self.cache.recipe.shape[0])[self.places.start : self.places.stop]

    def subset(self, chosen: np.ndarray) -> Self:
        """The scans under a mask."""
        return replace(self, digests=self.digests[chosen], mirrored=self.mirrored[chosen])

    def starts(self, length: int) -> np.ndarray:
        """Where runs of this length begin, if together they are to cover every slice."""
        return np.array([min(first, self.places.stop - length) for first in self.places[::length]])

    def read(self, chosen: np.ndarray, starts: np.ndarray, length: int) -> tuple[torch.Tensor, ...]:
        """A run from each chosen scan: its images, whether to mirror each, and their positions.

        Images are `images x height x width x channels`. Positions go from 0 to 1.
        """
        count, *shape = self.cache.recipe.shape
        pixels = torch.empty(len(chosen), length, *shape, dtype=torch.uint8)
        self.cache.read_runs(self.digests[chosen], starts, pixels.numpy())
        slices = stored_order(count)[(starts[:, None] + np.arange(length)).ravel()]
        return (
            pixels.flatten(0, 1),
            torch.from_numpy(self.mirrored[chosen].repeat(length)),
            torch.from_numpy((slices + 0.5) / count).float(),
        )

    def single_slices(self, scratch: Path) -> Iterator[Self]:
        """The same scans, a slice at a time. From S3, several are fetched with each request."""
        is_remote = isinstance(self.cache, ScanCache) and isinstance(self.cache.storage, Remote)
        staged = scratch / "staged.npy"
        for first in range(0, len(self.places), STAGED_SLICES):
            run, cache = self.places[first : first + STAGED_SLICES], self.cache
            if is_remote:
                cache = StagedRun.copy(cache, list(self.digests), run, staged)
            yield from (replace(self, cache=cache, only=range(at, at + 1)) for at in run)
        staged.unlink(missing_ok=True)


def in_parts(items: np.ndarray, width: int) -> list[np.ndarray]:
    """In order, with at most this many in each."""
    width = max(width, 1)
    return [items[first : first + width] for first in range(0, len(items), width)]


def as_images(pixels: torch.Tensor, mirrored: torch.Tensor) -> torch.Tensor:
    """`images x channels x height x width` floats from 0 to 255, stored channels-last."""
    turned = torch.where(mirrored[:, None, None, None], pixels.flip(2), pixels)
    return turned.permute(0, 3, 1, 2).float()


def draw_moves(count: int, degrees: float, shift: float, rng: np.random.Generator) -> np.ndarray:
    """`count x 2 x 3` matrices, each a random rotation and shift."""
    angle = rng.uniform(-1, 1, count) * math.radians(degrees)
    x, y = rng.uniform(-2 * shift, 2 * shift, (2, count))
    cos, sin = np.cos(angle), np.sin(angle)
    return np.stack([cos, -sin, x, sin, cos, y], axis=1, dtype=np.float32).reshape(-1, 2, 3)


def move(images: torch.Tensor, moves: torch.Tensor) -> torch.Tensor:
    """Apply each image's own matrix, in one resampling."""
    with torch.autocast(images.device.type, enabled=False):  # Half precision is a pixel out.
        grid = functional.affine_grid(moves, list(images.shape), align_corners=False)
        moved = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    return moved.contiguous(memory_format=torch.channels_last)
