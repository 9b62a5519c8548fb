"""Cached scans as an autoencoder sees them: one grey or colour image each, and perhaps vessels."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import torch

from oculomics.imaging.batches import Scans, as_images, in_parts
from oculomics.training import devices
from oculomics.training.devices import Batch

COLOURS = 3
"""A channel after these is each pixel's coverage by vessels."""
PIXELS_AT_ONCE, MIN_AT_ONCE = 2**17, 16
LUMA = 0.2989, 0.587, 0.114


def read(scans: Scans, chosen: np.ndarray) -> Batch:
    """Their uint8 pixels, and whether to mirror each."""
    return scans.read(chosen, np.zeros(len(chosen), int), 1)[:2]


def at_once(size_px: int) -> int:
    """Images in a batch that is not for training."""
    return max(PIXELS_AT_ONCE // size_px**2, MIN_AT_ONCE)


def batches(scans: Scans, device: torch.device) -> Iterator[torch.Tensor]:
    """Every image in order, from 0 to 1 and without its vessels. Right eyes are mirrored."""
    parts = in_parts(np.arange(len(scans)), at_once(scans.cache.recipe.shape[1]))
    for pixels, mirrored in devices.loaded((partial(read, scans, p) for p in parts), device):
        yield as_images(pixels[..., :COLOURS], mirrored) / 255


def mean_image(scans: Scans, device: torch.device) -> torch.Tensor:
    """`channels x height x width`."""
    total = torch.zeros((), device=device)
    for images in batches(scans, device):
        total = total + images.sum(dim=0)
    return total / len(scans)


def recolour(images: torch.Tensor, factors: torch.Tensor) -> torch.Tensor:
    """Scale each image's brightness, contrast and saturation by its row of `images x 3` factors."""
    brightness, contrast, saturation = factors.T[..., None, None, None]
    images = (images * brightness).clamp(0, 1)
    images = _grey(images).mean(dim=(2, 3), keepdim=True).lerp(images, contrast).clamp(0, 1)
    return _grey(images).lerp(images, saturation).clamp(0, 1)


def _grey(images: torch.Tensor) -> torch.Tensor:
    if images.shape[1] == 1:
        return images
    red, green, blue = images[:, :1], images[:, 1:2], images[:, 2:]
    return LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue
