"""uint8 slices from the cache to a device, read ahead and augmented there in batches."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch.nn import functional

from oculomics.imaging.cache import ScanCache

READ_AHEAD = 4


@dataclass(frozen=True)
class Scans:
    """Some cached scans."""

    cache: ScanCache
    digests: np.ndarray
    mirrored: np.ndarray
    """Right eyes, which are flipped to look like left ones."""

    def __len__(self) -> int:
        return len(self.digests)

    def subset(self, chosen: np.ndarray) -> Self:
        """The scans under a mask."""
        return type(self)(self.cache, self.digests[chosen], self.mirrored[chosen])


@dataclass(frozen=True)
class Batch:
    """Slices, grouped by scan."""

    images: torch.Tensor
    """`images x channels x height x width`, from 0 to 255, stored channels-last."""
    position: torch.Tensor
    """Each image's place in its scan, from 0 to 1."""
    scan: np.ndarray
    """Each image's index in `Scans`."""


def batches(
    scans: Scans, order: np.ndarray, slices: np.ndarray, images_per_batch: int, device: torch.device
) -> Iterator[Batch]:
    """Visit the scans in `order`, taking row i of `slices` from the i-th one visited."""
    shape, per_scan = scans.cache.recipe.shape, slices.shape[1]
    # Of equal size, since a last batch of one would upset batch normalisation.
    count = min(len(order), -(-len(order) * per_scan // images_per_batch))
    parts = np.array_split(np.arange(len(order)), count)

    def read(part: np.ndarray) -> tuple[torch.Tensor, np.ndarray, np.ndarray]:
        chosen, wanted = order[part], slices[part]
        size = len(chosen), per_scan, *shape[1:]
        pixels = torch.empty(size, dtype=torch.uint8, pin_memory=device.type == "cuda")
        for out, scan, indices in zip(pixels.numpy(), chosen, wanted, strict=True):
            scans.cache.read_slices(scans.digests[scan], indices, out)
        return pixels.flatten(0, 1), np.repeat(chosen, per_scan), wanted.ravel()

    # On a CPU, reading in the background only takes a core from the network.
    ahead = 0 if device.type == "cpu" else READ_AHEAD
    with ThreadPoolExecutor(READ_AHEAD) as pool:
        pending = [pool.submit(read, part) for part in parts[:ahead]]
        for number, part in enumerate(parts):
            if ahead and number + ahead < len(parts):
                pending.append(pool.submit(read, parts[number + ahead]))
            pixels, scan, index = pending.pop(0).result() if ahead else read(part)
            pixels = pixels.to(device, non_blocking=True)
            flip = torch.as_tensor(scans.mirrored[scan], device=device)[:, None, None, None]
            images = torch.where(flip, pixels.flip(2), pixels).permute(0, 3, 1, 2).float()
            position = torch.as_tensor((index + 0.5) / shape[0], dtype=torch.float32, device=device)
            yield Batch(images, position, scan)


def augment(
    images: torch.Tensor, degrees: float, shift: float, rng: np.random.Generator
) -> torch.Tensor:
    """Rotate and shift each image by its own random amount, in one resampling."""
    if degrees == shift == 0:
        return images
    angle = rng.uniform(-1, 1, len(images)) * math.radians(degrees)
    x, y = rng.uniform(-2 * shift, 2 * shift, (2, len(images)))
    cos, sin = np.cos(angle), np.sin(angle)
    matrices = np.stack([cos, -sin, x, sin, cos, y], axis=1).reshape(-1, 2, 3)
    theta = torch.as_tensor(matrices, dtype=images.dtype, device=images.device)
    grid = functional.affine_grid(theta, list(images.shape), align_corners=False)
    moved = functional.grid_sample(images, grid, padding_mode="border", align_corners=False)
    return moved.contiguous(memory_format=torch.channels_last)
