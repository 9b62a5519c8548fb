"""Grad-CAM (Selvaraju et al. 2017), for timm's convolutional networks and transformers alike."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from oculomics.imaging.batches import Scans, as_images
from oculomics.imaging.network import SliceNetwork
from oculomics.imaging.scorer import Scorer

MIN_SIDE = 4
AT_ONCE = 8


def explain(
    scorers: Sequence[Scorer], scans: Scans, slices: np.ndarray
) -> tuple[np.ndarray, np.ndarray | None]:
    """One slice of each scan, and the scorers' mean map of it, whose peak is 1.

    Neither is mirrored. There are no maps if the network has no stage to draw them from.
    """
    starts = scans.slices.argsort()[slices]
    pixels, mirrored, position = scans.read(np.arange(len(scans)), starts, 1)
    images, heat = as_images(pixels, mirrored), torch.zeros(pixels.shape[:3])
    if not (stage := find_stage(scorers[0].load(slices[0]).backbone.eval(), images[:1])):
        return pixels.numpy(), None
    for scorer in scorers:
        by_network = slices * scorer.per_slice
        for number in np.unique(by_network):
            network = scorer.load(number)
            for rows in torch.split(
                torch.from_numpy(np.flatnonzero(by_network == number)), AT_ONCE
            ):
                heat[rows] += peak_of_one(grad_cam(network, stage, images[rows], position[rows]))
    heat = torch.where(mirrored[:, None, None], heat.flip(2), heat)
    return pixels.numpy(), peak_of_one(heat).numpy()


def peak_of_one(heat: torch.Tensor) -> torch.Tensor:
    """Each map over its own highest value."""
    return heat / heat.amax(dim=(1, 2), keepdim=True).clamp(min=1e-30)


def find_stage(backbone: Any, images: torch.Tensor) -> str | None:
    """The deepest stage whose map is not tiny, and which the output depends on.

    A transformer that reads only its class token does not depend on its last block's patches.
    """
    for stage in reversed(_stages(backbone)):
        with Watch(backbone, stage) as watch:
            features = backbone(images)
        if watch.output.ndim not in (3, 4):
            continue
        # Any mixture will do but their sum, which a final normalisation holds constant.
        _, gradient = watch.against(features @ torch.linspace(-1, 1, features.shape[1]))
        if gradient.shape[-1] >= MIN_SIDE and gradient.any():
            return stage
    return None


def grad_cam(
    network: SliceNetwork, stage: str, images: torch.Tensor, position: torch.Tensor
) -> torch.Tensor:
    """`images x height x width`: where each image raises its logit, on no particular scale."""
    with Watch(network.backbone, stage) as watch:
        logits = network.eval()(images, position)
    return class_map(*watch.against(logits), images.shape[2:])


def class_map(
    activation: torch.Tensor, gradient: torch.Tensor, size: torch.Size, *, by_cell: bool = False
) -> torch.Tensor:
    """Grad-CAM, or `by_cell` Layer-CAM (Jiang et al. 2021), where each cell has its own weights."""
    weights = gradient.relu() if by_cell else gradient.mean(dim=(2, 3), keepdim=True)
    heat = (activation * weights).sum(dim=1, keepdim=True)
    return functional.interpolate(heat.relu(), size, mode="bilinear")[:, 0]


def _stages(backbone: Any) -> list[str]:
    listed = getattr(backbone, "feature_info", ())
    return [stage["module"] for stage in getattr(listed, "info", listed)]


class Watch:
    """Keeps a stage's output during a forward pass."""

    def __init__(self, backbone: Any, stage: str) -> None:
        self.output = torch.empty(0)
        self.module = backbone.get_submodule(stage)
        self.is_channels_last = getattr(backbone, "output_fmt", "") == "NHWC"

    def __enter__(self) -> "Watch":
        def keep(_module: object, _inputs: object, output: Any) -> None:
            self.output = output[0] if isinstance(output, list | tuple) else output

        self.hook = self.module.register_forward_hook(keep)
        return self

    def __exit__(self, *_: object) -> None:
        self.hook.remove()

    def against(self, values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """The output and the values' gradient there, as `images x channels x height x width`."""
        (gradient,) = torch.autograd.grad(values.sum(), self.output, materialize_grads=True)
        return self._as_map(self.output.detach()), self._as_map(gradient)

    def _as_map(self, tensor: torch.Tensor) -> torch.Tensor:
        if tensor.ndim == 3:  # Any class tokens come before the square of patches.
            side = math.isqrt(tensor.shape[1])
            return tensor[:, -side * side :].transpose(1, 2).reshape(len(tensor), -1, side, side)
        return tensor.permute(0, 3, 1, 2) if self.is_channels_last else tensor
