"""Small caches of drawn scans, and networks to train on them."""

import numpy as np
import torch

from oculomics.imaging.batches import Scans
from oculomics.imaging.cache import ScanCache, Summary
from oculomics.imaging.classifying import LabelledScans
from oculomics.imaging.network import build_network
from oculomics.imaging.options import Recipe, Training
from oculomics.storage import locate
from oculomics.studies.risk.propose import QUICK_NETWORK

CPU = torch.device("cpu")


def noise(scans, slices, top=256, size=32):
    shape = scans, slices, size, size, 1
    return np.random.default_rng(0).integers(top, size=shape, dtype=np.uint8)


def cached(location, volumes, mirrored=False):
    recipe = Recipe(volumes.shape[2], slices=volumes.shape[1])
    cache = ScanCache(locate(str(location)), recipe)
    names = np.array([f"{number:04d}" for number in range(len(volumes))])
    for name, volume in zip(names, volumes, strict=True):
        cache.put(name, volume, Summary("drawn", name, []))
    return Scans(cache, names, np.broadcast_to(mirrored, len(names)))


def labelled(scans, is_case, **options):
    """Every fifth scan is left for testing, and the one after it validates."""
    part = np.arange(len(scans)) % 5
    options = Training(**{"learning_rate": 2e-3, "rotation_degrees": 0} | options)
    return LabelledScans(scans, is_case, *map(np.flatnonzero, (part > 1, part == 1)), options, 0)


def fresh(scans, network=QUICK_NETWORK):
    torch.manual_seed(0)
    return build_network(network, scans.cache.recipe)


PAPERS_NINE = [
    {"architecture": name, "weights": "random", "overrides": overrides}
    for name, overrides in {
        "convnext_atto": {"depths": [1, 1, 1, 1], "dims": [16, 32, 48, 64], "ls_init_value": 1},
        "resnet18": {"channels": [16, 16, 32, 32]},
        "resnet50": {"layers": [1, 1, 1, 1], "channels": [8, 8, 16, 16]},
        "densenet121": {"block_config": [1, 1, 1, 1], "growth_rate": 8},
        "swin_tiny_patch4_window7_224": {"embed_dim": 24, "depths": [1, 1, 1, 1], "window_size": 4},
        "vit_tiny_patch16_224": {"depth": 2, "embed_dim": 48},
        "deit_tiny_distilled_patch16_224": {"depth": 2, "embed_dim": 48},
        "xcit_nano_12_p16_224": {"depth": 2, "embed_dim": 32, "cls_attn_layers": 1},
        "pit_ti_224": {"depth": [1, 1, 1], "base_dims": [8, 8, 8]},
    }.items()
]
"""Each of the paper's architectures, narrowed and shortened."""
