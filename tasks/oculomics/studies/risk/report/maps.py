"""The restricted page of Grad-CAM maps."""

import base64
import io

import numpy as np
import pandas as pd
from PIL import Image

from oculomics.report.page import Figure, Page, Section

SHOWN_PX = 224


def compose(scans: pd.DataFrame, architecture: str) -> Page:
    """A row has `participant_id`, `is_case`, `eye`, `slice`, `ids`, `image` and `heat`."""
    figures = [
        Figure(
            _side_by_side(row["image"], row["heat"]),
            f"{row['participant_id']}, {'a case' if row['is_case'] else 'a control'}: "
            f"{row['eye'] + ' eye, ' if pd.notna(row['eye']) else ''}slice {row['slice']}, "
            f"IDS {row['ids']:+.2f} in log odds.",
        )
        for row in scans.dropna(subset="heat").to_dict("records")
    ]
    finding = (
        f"Grad-CAM of {architecture}, averaged over the five folds, for the test people with the "
        "highest IDS. Each is shown on the slice that scored highest."
    )
    if not figures:
        finding = f"{architecture} has no stage of at least 4 by 4 cells at this size of image."
    return Page(
        "Where the IDS looks",
        [finding],
        [
            "This page shows participants. Keep it inside the secure environment.",
            "Each map is scaled to its own peak. It shows what raises the score, not a lesion.",
        ],
        [Section("Maps", "Each slice as the network saw it, and with its map.", figures)],
    )


def _side_by_side(image: np.ndarray, heat: np.ndarray) -> str:
    plain, level = np.broadcast_to(image, (*heat.shape, 3)), heat[..., None]
    grey = plain.mean(axis=2, keepdims=True)
    marked = grey + 0.6 * level * (np.array([255, 0, 0]) + level * [0, 220, 0] - grey)
    both = Image.fromarray(np.hstack([plain, marked]).astype(np.uint8))
    both.resize((2 * SHOWN_PX, SHOWN_PX)).save(buffer := io.BytesIO(), "JPEG", quality=90)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
