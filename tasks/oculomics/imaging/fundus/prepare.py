"""A photograph's file to what the cache holds of it."""

import math
from dataclasses import dataclass

import numpy as np

from oculomics.imaging.cache import Summary
from oculomics.imaging.decode import read_scan
from oculomics.imaging.fundus.field import Field, Square, find_field, resize
from oculomics.imaging.fundus.quality import measure
from oculomics.imaging.fundus.vessels import WORKING_PX, find_ridges, segment
from oculomics.imaging.ingest import digest_pixels
from oculomics.imaging.options import Recipe
from oculomics.imaging.reading import UnusableScanError, open_image
from oculomics.storage import Location

MIN_PX, MAX_ASPECT = 32, 4
MAX_OFFSET = 0.05
"""Of AutoMorph's centre from ours, as a share of the field's width."""


@dataclass(frozen=True)
class AutomorphMask:
    """AutoMorph's vessels, and the circle of the photograph that it cropped to."""

    file: Location
    row: int
    column: int
    radius: int

    def square(self, height: int, width: int) -> Square:
        """AutoMorph cuts the circle's box at the frame, and centres what is left in a square."""
        top, left = max(self.row - self.radius, 0), max(self.column - self.radius, 0)
        rows, columns = min(height - top, 2 * self.radius), min(width - left, 2 * self.radius)
        side = max(rows, columns)
        return Square(left - (side - columns) // 2, top - (side - rows) // 2, side)

    def coverage(self, field: Field, size_px: int) -> np.ndarray:
        """The mask, put back on the photograph and then cropped as the photograph is."""
        ours, theirs = field.square, self.square(*field.frame)
        centre = ours.top + ours.side / 2, ours.left + ours.side / 2
        if math.dist(centre, (self.row, self.column)) > MAX_OFFSET * ours.side:
            raise UnusableScanError("not where AutoMorph found the field of view")
        try:
            mask = open_image(self.file.read() or b"", colour=False).read(0)
        except UnusableScanError:
            raise UnusableScanError("with an unreadable AutoMorph mask") from None
        if mask.shape[0] != mask.shape[1]:
            raise UnusableScanError("with an AutoMorph mask that is not square")
        placed = resize((mask > mask.max() / 2) * np.uint8(255), theirs.side)
        return Square(ours.left - theirs.left, ours.top - theirs.top, ours.side).crop(
            placed, size_px
        )


def examine(photograph: np.ndarray, field: Field) -> tuple[np.ndarray, dict[str, float]]:
    """Which pixels of an RGB image's square are vessel, and the measures of its quality."""
    size_px = min(field.square.side, WORKING_PX)
    crop, inside = field.square.crop(photograph, size_px), field.inside(size_px)
    ridges, noise = find_ridges(crop, inside)
    return segment(ridges, noise, inside), measure(crop, inside, ridges, noise)


def prepare_photograph(
    file: Location, recipe: Recipe, given: AutomorphMask | None = None
) -> tuple[np.ndarray, Summary]:
    """`1 x size x size x 4`. The colours are the same whoever found the vessels."""
    with file.borrow() as path:
        (photograph,), source = read_scan(path, recipe, lambda image: image, allow_blank=True)
    if min(photograph.shape[:2]) < max(MIN_PX, max(photograph.shape[:2]) / MAX_ASPECT):
        raise UnusableScanError("too small or narrow for a photograph")
    if photograph.ndim == 2:
        photograph = np.dstack([photograph] * 3)
    field, size_px = find_field(photograph), recipe.size_px
    if given:
        coverage, measures = given.coverage(field, size_px), None
    else:
        vessels, measures = examine(photograph, field)
        coverage = resize(vessels * np.uint8(255), size_px)
    # The camera's notch and any lettering lie outside the field.
    colours = field.square.crop(photograph, size_px) * field.inside(size_px)[..., None]
    summary = Summary(source, digest_pixels(colours), [], measures)
    return np.dstack([colours, coverage])[None], summary
