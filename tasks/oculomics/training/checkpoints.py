"""Tensors and a few facts in one safetensors file, which is either whole or ignored."""

import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file

from oculomics.files import written_aside

Tensors = Mapping[str, torch.Tensor]


def save_weights(tensors: Tensors, path: Path, metadata: dict[str, str] | None = None) -> None:
    """From any device and memory format."""
    with written_aside(path) as aside:
        save_file({name: _plain(tensor) for name, tensor in tensors.items()}, aside, metadata)


def save_checkpoint(groups: Mapping[str, Tensors], facts: Mapping[str, Any], path: Path) -> None:
    """Replace the checkpoint at a path."""
    flat = {f"{group}/{n}": _plain(t) for group, own in groups.items() for n, t in own.items()}
    text = json.dumps(facts)
    save_weights(flat, path, {"facts": text, "checksum": _checksum(flat, text)})


def load_checkpoint(path: Path) -> tuple[dict[str, dict[str, torch.Tensor]], dict[str, Any]] | None:
    """What was saved, or None if it is absent or damaged."""
    try:
        with safe_open(path, "pt") as file:
            flat, about = (
                {name: file.get_tensor(name) for name in file.offset_keys()},
                file.metadata(),
            )
        if about["checksum"] != _checksum(flat, about["facts"]):
            return None
    except (FileNotFoundError, SafetensorError, KeyError, TypeError):
        return None
    groups: dict[str, dict[str, torch.Tensor]] = {}
    for key, tensor in flat.items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    return groups, json.loads(about["facts"])


def _plain(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to("cpu", memory_format=torch.contiguous_format, copy=True)


def _checksum(tensors: Tensors, text: str) -> str:
    total = zlib.crc32((text + "".join(sorted(tensors))).encode())
    for name in sorted(tensors):
        total = zlib.crc32(tensors[name].reshape(-1).view(torch.uint8).numpy().data, total)
    return str(total)
