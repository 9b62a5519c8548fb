"""Drawn photographs whose vessels are known, ways to spoil one, and AutoMorph's folder."""

import cv2
import numpy as np
import pandas as pd

from oculomics.release.automorph import CROPS, GRADES, MASKS


def draw(seed=0, frame=(300, 400), centre=(150, 200), radius=140):
    """An RGB image and its vessels. `frame` and `centre` give the row first."""
    rng, vessels = np.random.default_rng(seed), np.zeros(frame, np.uint8)
    along = np.linspace(0, 2 * radius, 50)
    for angle in np.linspace(0, 2 * np.pi, 12, endpoint=False) + rng.uniform(0, 1):
        turned = angle + rng.normal(0, 0.3) * along / radius
        points = np.c_[along * np.cos(turned) - radius / 3, along * np.sin(turned)] + centre[::-1]
        cv2.polylines(vessels, [points.astype(np.int32)], False, 1, 2)
    rows, columns = np.indices(frame)
    inside = np.hypot(rows - centre[0], columns - centre[1]) <= radius
    image = np.where(vessels[..., None], (140, 60, 30), (180, 90, 40))
    image = (image + rng.normal(0, 2, image.shape)) * inside[..., None]
    return image.astype(np.uint8), (vessels > 0) & inside


def spoil(image, fault, amount):
    """Within the field, whose rim stays sharp. A sensor's noise is added afterwards."""
    lit, light = image.max(axis=2, keepdims=True) > 12, image.astype(np.float32)
    if fault == "blur":
        sigma = amount * lit.sum(axis=1).max()
        weight = cv2.GaussianBlur(lit.astype(np.float32), (0, 0), sigma)[..., None]
        light = cv2.GaussianBlur(light * lit, (0, 0), sigma) / np.maximum(weight, 1e-3)
    elif fault == "exposure":
        light *= amount
    elif fault == "shadow":
        light[:, : int(amount * light.shape[1])] *= 0.03
    elif fault == "eyelid":
        light[: int(amount * len(light))] = 190, 130, 110
    light += 1.5 * np.random.default_rng(0).standard_normal(light.shape, np.float32)
    return (light * lit).clip(0, 255).astype(np.uint8)


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    assert cv2.imwrite(str(path), image[..., ::-1] if image.ndim == 3 else image)


def dice(ours, theirs):
    return 2 * (ours & theirs).sum() / (ours.sum() + theirs.sum())


def as_automorph_crops(vessels, centre, radius):
    top, left = (max(each - radius, 0) for each in centre)
    box = vessels[top : top + 2 * radius, left : left + 2 * radius]
    spare = max(box.shape) - np.array(box.shape)
    square = np.pad(box, [(each // 2, each - each // 2) for each in spare])
    return cv2.resize(square * np.uint8(255), (912, 912), interpolation=cv2.INTER_NEAREST)


def write_automorph(folder, grades, masks, centre=(150, 200), radius=140):
    """`grades` has each name's prediction and softmax of `bad`, and `masks` its vessels."""
    names = [f"{name}.png" for name in grades]
    predictions, bad = zip(*grades.values(), strict=True)
    paths = [f"../Results/M0/images/{name}" for name in names]
    for file, table in {
        CROPS: {"Name": names, "centre_w": centre[0], "centre_h": centre[1], "radius": radius},
        GRADES: {"Name": paths[::-1], "softmax_bad": bad[::-1], "Prediction": predictions[::-1]},
    }.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(table).to_csv(folder / file, index=False)
    for name, vessels in masks.items():
        save(folder / MASKS / f"{name}.png", as_automorph_crops(vessels, centre, radius))
