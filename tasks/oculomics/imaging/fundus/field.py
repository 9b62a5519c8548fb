"""Finding a photograph's round field of view, and cropping to the square around it."""

from dataclasses import dataclass

import cv2
import numpy as np

SEARCH_PX = 256
ABOVE_BORDER = 6
"""Grey levels by which the field outshines the border, at the least."""
BRIGHTEST_BORDER = 40
TRIALS, REFITS, ON_CIRCLE_PX = 128, 3, 1.2
MIN_ARC = 0.2
"""The share of a circle's rim that must be seen."""


@dataclass(frozen=True)
class Square:
    """In a photograph's pixels. It may reach past the edges."""

    left: int
    top: int
    side: int

    def crop(self, image: np.ndarray, size_px: int) -> np.ndarray:
        """This part of an image, resized, and black where the image ends."""
        (height, width), left, top = image.shape[:2], self.left, self.top
        part = image[max(top, 0) : max(top + self.side, 0), max(left, 0) : max(left + self.side, 0)]
        beyond = -top, top + self.side - height, -left, left + self.side - width
        above, below, before, after = (max(pixels, 0) for pixels in beyond)
        whole = cv2.copyMakeBorder(part, above, below, before, after, cv2.BORDER_CONSTANT)
        return resize(whole, size_px)


@dataclass(frozen=True)
class Field:
    """The part of a photograph that shows the retina."""

    square: Square
    is_round: bool
    """Otherwise no rim was found, and the field is the whole frame."""
    frame: tuple[int, int]
    """The photograph's height and width."""

    def inside(self, size_px: int) -> np.ndarray:
        """Which pixels of the crop are in it."""
        along = (np.arange(size_px, dtype=np.float32) + 0.5) / size_px
        rows, columns = (
            (at > 0) & (at < length)
            for start, length in zip((self.square.top, self.square.left), self.frame, strict=True)
            for at in [start + along * self.square.side]
        )
        inside: np.ndarray = rows[:, None] & columns
        if self.is_round:
            inside &= np.square(along - 0.5)[:, None] + np.square(along - 0.5) < 0.25
        return inside


def resize(square: np.ndarray, size_px: int) -> np.ndarray:
    """By area averaging when it shrinks."""
    method = cv2.INTER_AREA if size_px < len(square) else cv2.INTER_LINEAR
    return cv2.resize(square, (size_px, size_px), interpolation=method)


def find_field(photograph: np.ndarray) -> Field:
    """The circle that most of the lit area's outline lies on, in an RGB image.

    A shadow, a camera's notch or a frame that cuts the circle therefore moves nothing.
    """
    height, width = photograph.shape[:2]
    stride = max(1, round(min(height, width) / SEARCH_PX))
    start = stride // 2
    lit = np.maximum.reduce([photograph[start::stride, start::stride, c] for c in range(3)])
    if rough := _fit_circle(_outline(lit), max(lit.shape)):
        x, y, radius = _fit_circle(_steepest(lit, *rough), max(lit.shape)) or rough
        radius *= stride
        left, top = (round(centre * stride + start + 0.5 - radius) for centre in (x, y))
        return Field(Square(left, top, round(2 * radius)), True, (height, width))
    side = max(height, width)
    return Field(Square((width - side) // 2, (height - side) // 2, side), False, (height, width))


def _outline(brightness: np.ndarray) -> np.ndarray:
    """`points x 2` around the largest lit area, without those on the frame's edge."""
    brightness = cv2.medianBlur(brightness, 3)
    border = np.median(brightness[[0, 0, -1, -1], [0, -1, 0, -1]])
    if border > BRIGHTEST_BORDER:
        return np.empty((0, 2))
    level = border + max(ABOVE_BORDER, 0.12 * float(np.percentile(brightness[::4, ::4], 75)))
    lit = (brightness > level).view(np.uint8)
    contours, _ = cv2.findContours(lit, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    points = max(contours, key=len, default=np.empty((0, 2))).reshape(-1, 2)
    last = np.array(lit.shape[::-1]) - 1
    return np.asarray(points[((points > 0) & (points < last)).all(axis=1)], float)


def _steepest(brightness: np.ndarray, x: float, y: float, radius: float) -> np.ndarray:
    """Where the light falls fastest on each ray near a circle, as a field glows beyond its rim."""
    angles = np.arange(0, 2 * np.pi, 1 / radius)[:, None]
    steps = np.arange(0.9 * radius - 1, radius + 3, 0.5)
    rays = np.stack([x + steps * np.cos(angles), y + steps * np.sin(angles)], -1).astype(np.float32)
    light = cv2.remap(
        brightness, rays[..., 0], rays[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    ).astype(int)
    fall = light[:, :-2] - light[:, 2:]
    points = rays[np.arange(len(rays)), fall.argmax(axis=1) + 1]
    return np.asarray(points[fall.max(axis=1) > ABOVE_BORDER / 2], float)


def _fit_circle(points: np.ndarray, frame_px: int) -> tuple[float, float, float] | None:
    """RANSAC, then least squares on the points that agree, in `x² + y² = 2ax + 2by + c`."""
    if len(points) < 3:
        return None
    design, target = np.c_[2 * points, np.ones(len(points))], np.square(points).sum(axis=1)
    triples = np.random.default_rng(0).integers(len(points), size=(TRIALS, 3))
    triples = triples[np.abs(np.linalg.det(design[triples])) > 1]
    fits = np.linalg.solve(design[triples], target[triples, None])[..., 0]
    radii = np.sqrt(fits[:, 2] + np.square(fits[:, :2]).sum(axis=1))[:, None]
    distances = np.hypot(points[:, 0] - fits[:, :1], points[:, 1] - fits[:, 1:2])
    agree = (np.abs(distances - radii) < ON_CIRCLE_PX) & (radii > frame_px / 5)
    agree &= radii < 0.75 * frame_px
    if not agree.any():
        return None
    best = agree[agree.sum(axis=1).argmax()]
    for _ in range(REFITS):
        x, y, c = np.linalg.lstsq(design[best], target[best])[0]
        radius = float(np.sqrt(c + x**2 + y**2))
        best = np.abs(np.hypot(points[:, 0] - x, points[:, 1] - y) - radius) < ON_CIRCLE_PX
    return (float(x), float(y), radius) if best.sum() > MIN_ARC * 2 * np.pi * radius else None
