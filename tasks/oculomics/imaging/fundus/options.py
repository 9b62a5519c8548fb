"""What a study may set about photographs that are cropped, graded and segmented."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

from oculomics.imaging.options import Recipe
from oculomics.limits import Limits

Share = Annotated[float, Limits(ge=0, le=1)]


@dataclass(frozen=True)
class PhotographRecipe(Recipe):
    """The square around the field of view: red, green, blue, and the share that is vessel."""

    # Raise the number whenever a crop, a mask or a measure of quality would come out otherwise.
    processing: ClassVar[tuple[str, ...]] = ("fundus 1",)

    colour: Literal[True] = True
    """A photograph is always in colour."""
    slices: Annotated[int, Limits(ge=1, le=1)] = 1
    """A photograph is one image."""

    @property
    def shape(self) -> tuple[int, int, int, int]:
        """The last channel is 0 where there is no vessel, and 255 where there is nothing else."""
        return 1, self.size_px, self.size_px, 4


@dataclass(frozen=True)
class Grading:
    """The built-in grader's limits, as shares of the field of view. AutoMorph's grades prevail."""

    max_dark: Share = 0.5
    """A photograph is rejected if more than this is nearly black."""
    max_glare: Share = 0.5
    """Or if more than this is washed out."""
    min_vessel_reach: Share = 0.2
    """Or if less than this lies near a vessel that can be made out."""
