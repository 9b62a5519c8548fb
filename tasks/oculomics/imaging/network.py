"""Any timm backbone, with a head that knows where in its scan a slice lies."""

import math
from pathlib import Path
from typing import Any

import timm
import torch
from safetensors import SafetensorError
from torch import nn

from oculomics.errors import BadInputError, SetupError
from oculomics.imaging.options import Network, Recipe

HARMONICS = 8


class SliceNetwork(nn.Module):
    """A backbone's pooled features, weighted by position. One harmonic ignores the position."""

    pixel_mean: torch.Tensor
    pixel_sd: torch.Tensor

    def __init__(self, backbone: Any, channels: int, dropout: float, harmonics: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.dropout = nn.Dropout(dropout)
        # One output for each cosine of the position, so neighbouring slices get similar weights.
        self.head = nn.Linear(backbone.head_hidden_size, harmonics)
        nn.init.zeros_(self.head.weight)
        nn.init.zeros_(self.head.bias)
        self.register_buffer("pixel_mean", torch.zeros(1, channels, 1, 1))
        self.register_buffer("pixel_sd", torch.ones(1, channels, 1, 1))

    def forward(self, images: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
        """One float32 logit per image, from pixels of 0 to 255 and positions of 0 to 1."""
        features = self.backbone((images - self.pixel_mean) / self.pixel_sd)
        harmonic = torch.arange(self.head.out_features, device=position.device)
        cosines = torch.cos(math.pi * harmonic * position[:, None]) / (1 + harmonic)
        with torch.autocast(images.device.type, enabled=False):
            logits: torch.Tensor = self.head(self.dropout(features.float())) * cosines
        return logits.sum(dim=1)


def build_network(options: Network, recipe: Recipe, *, per_slice: bool = False) -> SliceNetwork:
    """With random weights."""
    backbone = _backbone(options, recipe)
    # timm's starting weights suit wide networks and long schedules. PyTorch's follow the width.
    for layer in backbone.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.reset_parameters()
    return SliceNetwork(backbone, recipe.shape[3], options.dropout, 1 if per_slice else HARMONICS)


def pretrained_weights(
    options: Network, recipe: Recipe, file: Path | None = None
) -> dict[str, torch.Tensor]:
    """A backbone's, from a file or else from the hub.

    timm leaves at random whatever the weights lack, which shows when they are loaded twice.
    """
    weights, again = (_backbone(options, recipe, True, file).state_dict() for _ in range(2))
    if absent := [name for name in weights if not weights[name].equal(again[name])]:
        raise _unfit(options, recipe, f"they lack {len(absent)} tensors, such as {absent[0]}.")
    return dict(weights)


def try_network(options: Network, recipe: Recipe) -> None:
    """Refuse an architecture that cannot score an image of this size."""
    network, images = build_network(options, recipe).eval(), torch.zeros(2, *recipe.shape[1:])
    try:
        with torch.no_grad():
            network(images.permute(0, 3, 1, 2), torch.zeros(2))
    except (AssertionError, RuntimeError, ValueError) as error:
        raise _unfit(options, recipe, error) from None


def _backbone(
    options: Network, recipe: Recipe, pretrained: bool = False, weights_file: Path | None = None
) -> Any:
    name = options.architecture
    if not timm.is_model(name):
        raise BadInputError(f"timm has no architecture {name}; check its spelling.")
    arguments: dict[str, Any] = {"num_classes": 0, "in_chans": recipe.shape[3]}
    if weights_file:
        arguments["pretrained_cfg_overlay"] = {"file": str(weights_file)}
    try:
        if getattr(timm.get_pretrained_cfg(name), "fixed_input_size", False):
            arguments["img_size"] = recipe.size_px
        return timm.create_model(name, pretrained=pretrained, **arguments | options.overrides)
    except OSError as error:
        raise SetupError(
            f"Cannot get the pretrained weights of {name}. Without a network, put its "
            "model.safetensors in a folder and name that in `weights`."
        ) from error
    except (
        AssertionError,
        KeyError,
        RuntimeError,
        SafetensorError,
        TypeError,
        ValueError,
    ) as error:
        raise _unfit(options, recipe, error) from None


def _unfit(options: Network, recipe: Recipe, error: object) -> BadInputError:
    """The network has seen no data yet, so a library's words are safe to show."""
    return BadInputError(
        f"{options.architecture} does not work with these `weights` and `overrides` at "
        f"{recipe.size_px} pixels: {' '.join(str(error).split())[:300]}"
    )
