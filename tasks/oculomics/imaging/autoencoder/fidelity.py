"""How like its image a reconstruction is. Both are batches of square images, from 0 to 1."""

from collections.abc import Callable

import numpy as np
import torch

from oculomics.imaging.autoencoder.images import batches
from oculomics.imaging.batches import Scans

RADIUS, SIGMA = 5, 1.5
C1, C2 = 0.01**2, 0.03**2
MAX_PSNR = 100

Reconstruct = Callable[[torch.Tensor], torch.Tensor]


def ssim(made: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
    """Structural similarity with the Gaussian window of Wang et al. (2004), over all channels."""
    x, y = made.double(), images.double()  # A variance here is a small difference of squares.
    mx, my, xx, yy, xy = map(_local_mean, (x, y, x * x, y * y, x * y))
    luminance = (2 * mx * my + C1) / (mx**2 + my**2 + C1)
    structure = (2 * (xy - mx * my) + C2) / (xx - mx**2 + yy - my**2 + C2)
    return (luminance * structure).mean(dim=(1, 2, 3))


def _local_mean(images: torch.Tensor) -> torch.Tensor:
    """Wherever the whole window fits, as a product with one banded matrix on each side."""
    places = torch.arange(images.shape[-1], dtype=images.dtype, device=images.device)
    apart = (places[RADIUS:-RADIUS, None] - places).abs()
    window = (-(apart**2) / (2 * SIGMA**2)).masked_fill(apart > RADIUS, -torch.inf).softmax(dim=1)
    return window @ images @ window.T


def psnr(made: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
    """Peak signal-to-noise ratio in decibels, capped so that an exact copy has a mean."""
    error = (made - images).square().mean(dim=(1, 2, 3))
    return (-10 * error.log10()).clamp(max=MAX_PSNR)


def l1(made: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
    """Mean absolute error, with no weight on vessels."""
    return (made - images).abs().mean(dim=(1, 2, 3))


METRICS = {"ssim": ssim, "psnr": psnr, "l1": l1}


@torch.no_grad()
def measure(reconstruct: Reconstruct, scans: Scans, device: torch.device) -> dict[str, np.ndarray]:
    """Each metric of each scan."""
    found: dict[str, list[float]] = {name: [] for name in METRICS}
    for images in batches(scans, device):
        pair = reconstruct(images).cpu(), images.cpu()  # MPS has no float64.
        for name, metric in METRICS.items():
            found[name] += metric(*pair).tolist()
    return {name: np.array(values) for name, values in found.items()}
