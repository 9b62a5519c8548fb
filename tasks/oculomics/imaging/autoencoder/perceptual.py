"""The perceptual loss: squared differences at the fourth ReLU of VGG16."""

from pathlib import Path

import timm
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn
from torch.nn import functional

from oculomics.errors import BadInputError, SetupError
from oculomics.training.checkpoints import Tensors

HUB_NAME = "timm/vgg16.tv_in1k"
CONVOLUTIONS = {0: (64, 3), 2: (64, 64), 5: (128, 64), 7: (128, 128)}
"""Channels out and in, by place among VGG16's `features`."""
POOLED_AFTER = 2


def vgg16_weights(file: Path | None = None) -> dict[str, torch.Tensor]:
    """Of the four convolutions, from a file or else from the hub."""
    shapes: dict[str, tuple[int, ...]]
    shapes = {f"features.{n}.weight": (*shape, 3, 3) for n, shape in CONVOLUTIONS.items()}
    shapes |= {f"features.{n}.bias": shape[:1] for n, shape in CONVOLUTIONS.items()}
    try:
        found = load_file(file) if file else timm.models.load_state_dict_from_hf(HUB_NAME)
    except SafetensorError:
        found = {}
    except OSError as error:
        raise SetupError(
            f"Cannot get the weights of {HUB_NAME}. Without a network, put its model.safetensors "
            "in a folder and name that in `training.vgg16`, or set `perceptual_weight` to 0."
        ) from error
    if any(name not in found or found[name].shape != shape for name, shape in shapes.items()):
        raise BadInputError(f"`training.vgg16` must hold the model.safetensors of {HUB_NAME}.")
    return {name: found[name].float() for name in shapes}


class Perceptual(nn.Module):
    """Its weights are buffers that are not saved, so they are neither trained nor checkpointed."""

    def __init__(self, weights: Tensors) -> None:
        super().__init__()
        tensors = {name.replace(".", "_"): tensor for name, tensor in weights.items()}
        tensors["mean"] = torch.tensor(timm.data.IMAGENET_DEFAULT_MEAN)[:, None, None]
        tensors["sd"] = torch.tensor(timm.data.IMAGENET_DEFAULT_STD)[:, None, None]
        for name, tensor in tensors.items():
            self.register_buffer(name, tensor, persistent=False)

    def forward(self, made: torch.Tensor, images: torch.Tensor) -> torch.Tensor:
        """Each image's loss. A grey image counts as three equal colours."""
        return (self._features(made) - self._features(images)).square().mean(dim=(1, 2, 3))

    def _features(self, images: torch.Tensor) -> torch.Tensor:
        features = (images - self.get_buffer("mean")) / self.get_buffer("sd")
        for n in CONVOLUTIONS:
            weight, bias = (self.get_buffer(f"features_{n}_{part}") for part in ("weight", "bias"))
            features = functional.conv2d(features, weight, bias, padding=1).relu()
            if n == POOLED_AFTER:
                features = functional.max_pool2d(features, 2)
        return features.float()
