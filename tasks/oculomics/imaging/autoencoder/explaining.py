"""What each embedding encodes: where the encoder looks for it, and what the decoder makes of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch

from oculomics.imaging.autoencoder.images import batches
from oculomics.imaging.autoencoder.network import Autoencoder
from oculomics.imaging.batches import Scans
from oculomics.imaging.gradcam import Watch, class_map, peak_of_one

STAGE = 3
REACH_SD = 4


@dataclass(frozen=True)
class Explanation:
    """Of one dimension. Images are `channels x height x width`, and maps peak at 1."""

    image: np.ndarray
    grad_cam: np.ndarray
    layer_cam: np.ndarray
    made: np.ndarray
    """The image's own reconstruction."""
    lowered: np.ndarray
    raised: np.ndarray


def explain(
    network: Autoencoder, scans: Scans, latent: np.ndarray, device: torch.device
) -> Iterator[Explanation]:
    """Each dimension in turn, on the scan whose row of `latent` is nearest its mean there."""
    nearest = np.abs(latent - latent.mean(axis=0)).argmin(axis=0)
    references = replace(scans, digests=scans.digests[nearest], mirrored=scans.mirrored[nearest])
    reach = torch.tensor(REACH_SD * latent.std(axis=0), dtype=torch.float32, device=device)
    axes, done = torch.eye(len(reach), device=device), 0
    stage = f"stages.{min(STAGE, len(network.stages)) - 1}"
    for images in batches(references, device):
        own = axes[done : (done := done + len(images))]
        # In evaluation no image affects another, so one backward pass serves all their dimensions.
        with Watch(network.eval(), stage) as watch:
            encoded = network.encode(images)
        seen = watch.against(encoded * own)
        maps = [peak_of_one(class_map(*seen, images.shape[2:], by_cell=b)) for b in (False, True)]
        with torch.no_grad():
            made = [network.decode(encoded + sign * reach * own) for sign in (0, -1, 1)]
        parts = [each.cpu().numpy() for each in (images, *maps, *made)]
        yield from (Explanation(*each) for each in zip(*parts, strict=True))
