"""Labelled sheets of images, which are `channels x height x width` and from 0 to 1."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, ImageFont

from oculomics.imaging.autoencoder.explaining import REACH_SD, Explanation

MIN_TILE_PX, LABEL_PX, GAP_PX = 128, 16, 2
HEAT_OPACITY = 0.55

Tile = tuple[str, np.ndarray]


def sheet(rows: Sequence[Sequence[Tile]]) -> Image.Image:
    """Each image under its label."""
    side, font = max(rows[0][0][1].shape[-1], MIN_TILE_PX), ImageFont.load_default(LABEL_PX - 5)
    across, down = side + GAP_PX, side + LABEL_PX
    page = Image.new("RGB", (len(rows[0]) * across - GAP_PX, len(rows) * down), "white")
    for row, tiles in enumerate(rows):
        for column, (label, image) in enumerate(tiles):
            pixels = np.broadcast_to(image, (3, *image.shape[1:])).transpose(1, 2, 0)
            tile = Image.fromarray((255 * pixels).round().astype(np.uint8)).resize((side, side))
            page.paste(tile, (column * across, row * down + LABEL_PX))
            ImageDraw.Draw(page).text((column * across + 2, row * down + 1), label, "black", font)
    return page


def strip(name: str, found: Explanation) -> Image.Image:
    """One embedding's reference image, its two maps, its traversal and what that changes.

    A grey image's change is absolute. A colour image's is signed for each channel, about mid-grey.
    Both ends share a scale, and each label gives its largest change, as a share of white.
    """
    ends = {f"-{REACH_SD} SD": found.lowered, f"+{REACH_SD} SD": found.raised}
    changes = {label: image - found.made for label, image in ends.items()}
    peak = max(1e-6, *(np.abs(change).max() for change in changes.values()))
    tiles = [
        (name, found.image),
        ("Grad-CAM", _overlaid(found.image, found.grad_cam)),
        ("Layer-CAM", _overlaid(found.image, found.layer_cam)),
        *ends.items(),
    ]
    for label, change in changes.items():
        shown = np.abs(change) / peak if len(change) == 1 else 0.5 + change / (2 * peak)
        tiles.append((f"{label}: change to {np.abs(change).max():.0%}", shown))
    return sheet([tiles])


def _overlaid(image: np.ndarray, heat: np.ndarray) -> np.ndarray:
    colours = colormaps["inferno"](heat)[..., :3].transpose(2, 0, 1)
    mixed: np.ndarray = HEAT_OPACITY * colours + (1 - HEAT_OPACITY) * image.mean(axis=0)
    return mixed
