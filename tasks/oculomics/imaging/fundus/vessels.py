"""Vessels, as long dark ridges in the green channel. Lengths are for a field 512 px across."""

import cv2
import numpy as np

WORKING_PX = 512
"""A larger field is shrunk to this. A smaller one is never enlarged."""
SCALES_PX, FINEST_PX = (0.8, 1.6), 0.7
BACKGROUND_PX, RIM_PX, EDGE_PX, MIN_LENGTH_PX = 25, 4, 9, 20
PEDESTAL = 16
"""Grey levels added before dividing by the background, so that a dark image gains no contrast."""
BLOB_PENALTY = 0.5
WEAK, STRONG = 0.4, 0.64
"""The two thresholds, as shares of the 97th percentile of the photograph's ridges."""
FAINTEST, NOISE_MULTIPLE = 0.007, 0.5
"""Floors under the weak one, so that a photograph with no vessels is given none."""


def find_ridges(crop: np.ndarray, inside: np.ndarray) -> tuple[np.ndarray, float]:
    """How like a vessel each pixel of an RGB crop is, and the level below which that is noise.

    It is the Hessian's larger eigenvalue, less a share of the other, at the better of two scales.
    The green channel is first divided by its local mean, so exposure and vignetting cancel.
    """
    scale = len(crop) / WORKING_PX
    depth = cv2.distanceTransform(np.pad(inside, 1).view(np.uint8), cv2.DIST_L2, 3)[1:-1, 1:-1]
    core = (depth > max(RIM_PX * scale, 2)).astype(np.float32)
    green = (crop[..., 1] + np.float32(PEDESTAL)) * core
    window = (max(round(BACKGROUND_PX * scale), 9) | 1,) * 2
    background = cv2.blur(green, window) / np.maximum(cv2.blur(core, window), 1e-3)
    # Dividing by a shadow's own level would turn its noise into vessels.
    floor = np.median(green[::4, ::4][inside[::4, ::4]])
    contrast = (green - background) * core / np.maximum(background, max(floor, PEDESTAL))
    ridges = np.zeros_like(contrast)
    for sigma in {max(each * scale, FINEST_PX) for each in SCALES_PX}:
        smooth = cv2.GaussianBlur(contrast, (0, 0), sigma)
        xx, yy, xy = (cv2.Sobel(smooth, -1, *axes, ksize=1) for axes in ((2, 0), (0, 2), (1, 1)))
        mean, spread = (xx + yy) / 2, cv2.magnitude((xx - yy) / 2, xy / 4)
        ridges = np.maximum(ridges, sigma * (mean + spread - BLOB_PENALTY * np.abs(mean - spread)))
    # This kernel cancels smooth shading and straight rows, and multiplies white noise by 6.
    rough = np.abs(cv2.Sobel(contrast, -1, 2, 2)[::3, ::3][core[::3, ::3] > 0])
    noise = float(np.median(rough)) / 0.6745 / 6 if rough.size else 0.0
    # Light that fades towards the rim makes a ridge of the core's own edge.
    return ridges * (depth > max(EDGE_PX * scale, 3)), NOISE_MULTIPLE * noise


def trace(ridges: np.ndarray, weak: float) -> np.ndarray:
    """The long connected runs of pixels above a threshold, that are well above it somewhere."""
    count, labels, boxes, _ = cv2.connectedComponentsWithStats((ridges > weak).view(np.uint8))
    is_strong = np.bincount(labels[ridges > weak * STRONG / WEAK], minlength=count) > 0
    is_long = boxes[:, 2:4].max(axis=1) >= max(MIN_LENGTH_PX * len(ridges) / WORKING_PX, 10)
    return np.asarray((is_strong & is_long)[labels])


def segment(ridges: np.ndarray, noise: float, inside: np.ndarray) -> np.ndarray:
    """Which pixels are vessel."""
    usual = WEAK * float(np.percentile(ridges[inside][::3], 97))
    return trace(ridges, max(usual, FAINTEST, noise))
