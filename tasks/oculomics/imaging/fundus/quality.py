"""The built-in grader. It measures a photograph once, and limits are applied afterwards."""

from collections.abc import Mapping

import cv2
import numpy as np

from oculomics.imaging.fundus.options import Grading
from oculomics.imaging.fundus.vessels import trace

DARK_BELOW, GLARE_ABOVE = 32, 245
"""Of the brightest channel, and of green: red saturates in many a good photograph."""
PLAIN_RIDGE = 0.011
"""Fixed, where the segmenter's threshold follows the photograph's contrast."""
REACH = 0.08
"""Of the field's width."""


def measure(
    crop: np.ndarray, inside: np.ndarray, ridges: np.ndarray, noise: float
) -> dict[str, float]:
    """The shares of the field that are `dark`, in `glare`, and within `vessel_reach`.

    Blur, haze and anything in the way all hide vessels, so the last stands for each of them.
    """
    no_vessel = ~trace(ridges, max(PLAIN_RIDGE, noise))
    distance = cv2.distanceTransform(no_vessel.view(np.uint8), cv2.DIST_L2, 3)
    parts = {
        "dark": np.maximum.reduce(cv2.split(crop)) < DARK_BELOW,
        "glare": crop[..., 1] > GLARE_ABOVE,
        "vessel_reach": distance < REACH * len(crop),
    }
    return {name: round(float(part[inside].mean()), 4) for name, part in parts.items()}


def rejection(measures: Mapping[str, float], limits: Grading) -> str | None:
    """Why a photograph is rejected, in words that follow a count, or None if it is not."""
    if measures["dark"] > limits.max_dark:
        return "too dark"
    if measures["glare"] > limits.max_glare:
        return "over-exposed"
    if measures["vessel_reach"] < limits.min_vessel_reach:
        return "blurred or obscured"
    return None
