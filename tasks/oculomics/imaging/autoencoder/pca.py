"""Principal components of the pixels: the linear baseline that an autoencoder should beat."""

from dataclasses import dataclass

import torch

from oculomics.imaging.autoencoder.images import batches, mean_image
from oculomics.imaging.batches import Scans

PASSES = 4
SPARE = 32
"""Further directions, which make the wanted ones converge sooner."""


@dataclass(frozen=True)
class Components:
    """A mean image, and `pixels x components` orthonormal directions."""

    mean: torch.Tensor
    axes: torch.Tensor

    def __call__(self, images: torch.Tensor) -> torch.Tensor:
        """Their reconstructions."""
        scores = (images.flatten(1) - self.mean) @ self.axes
        return (scores @ self.axes.T + self.mean).clamp(0, 1).view(images.shape)


def fit_components(scans: Scans, count: int, seed: int, device: torch.device) -> Components:
    """By subspace iteration (Halko et al. 2011), which holds one batch of images at a time."""
    mean, generator = mean_image(scans, device).flatten(), torch.Generator().manual_seed(seed)
    product = torch.randn(len(mean), min(count + SPARE, len(scans)), generator=generator).to(device)
    for _ in range(PASSES):
        basis = torch.linalg.qr(product.cpu()).Q.to(device)
        product = torch.zeros_like(basis)
        for images in batches(scans, device):
            centred = images.flatten(1) - mean
            product.addmm_(centred.T, centred @ basis)
    axes = torch.linalg.svd(product.cpu(), full_matrices=False).U
    return Components(mean, axes[:, : min(count, len(scans) - 1)].to(device))
