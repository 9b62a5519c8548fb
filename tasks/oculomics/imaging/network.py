"""One network for every slice position."""

import math
from pathlib import Path
from typing import Any

import timm
import torch
from torch import nn

from oculomics.errors import BadInputError, SetupError
from oculomics.imaging.options import Network

HARMONICS = 8


class SliceNetwork(nn.Module):
    """A backbone's pooled features, weighted according to where in the scan the slice lies."""

    pixel_mean: torch.Tensor
    pixel_sd: torch.Tensor

    def __init__(self, backbone: Any, channels: int, dropout: float) -> None:
        super().__init__()
        self.backbone = backbone
        self.dropout = nn.Dropout(dropout)
        # One output for each cosine of the position, so neighbouring slices get similar weights.
        self.head = nn.Linear(backbone.head_hidden_size, HARMONICS)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("pixel_mean", torch.zeros(1, channels, 1, 1))
        self.register_buffer("pixel_sd", torch.ones(1, channels, 1, 1))

    def forward(self, images: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
        """One logit per image, from pixels of 0 to 255 and positions of 0 to 1."""
        features = self.backbone((images - self.pixel_mean) / self.pixel_sd)
        harmonic = torch.arange(HARMONICS, device=position.device)
        cosines = torch.cos(math.pi * harmonic * position[:, None]) / (1 + harmonic)
        logits: torch.Tensor = (self.head(self.dropout(features)) * cosines).sum(dim=1)
        return logits


def build_network(
    options: Network, channels: int, *, pretrained: bool, weights_file: Path | None = None
) -> SliceNetwork:
    """Pretrained weights come from `weights_file`, or else from the hub."""
    if not timm.is_model(options.architecture):
        raise BadInputError(f"timm has no architecture {options.architecture}; check its spelling.")
    arguments: dict[str, Any] = {"num_classes": 0, "in_chans": channels, **options.overrides}
    if weights_file:
        arguments["pretrained_cfg_overlay"] = {"file": str(weights_file)}
    try:
        backbone = timm.create_model(options.architecture, pretrained=pretrained, **arguments)
    except OSError as error:
        raise SetupError(
            f"Cannot get the pretrained weights of {options.architecture}. Without a network, put "
            "its model.safetensors in a folder and name that in `imaging.network.weights`."
        ) from error
    if not pretrained:
        # timm's starting weights suit wide networks and long schedules. PyTorch's follow the width.
        for layer in backbone.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                layer.reset_parameters()
    return SliceNetwork(backbone, channels, options.dropout)
