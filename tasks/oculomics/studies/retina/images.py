"""Which retinal images a study uses, and the node that prepares them."""

from dataclasses import dataclass
from typing import Literal

from oculomics.documents import Document
from oculomics.imaging.fundus.options import Grading, PhotographRecipe, Share
from oculomics.imaging.options import CentralSlice
from oculomics.runtime.plan import Node, Plan
from oculomics.studies.intake.steps.scans import DecodedScans, GrowingCache
from oculomics.studies.retina.preparation import ImageFiles, Selection, prepare_images


class OctImages(Document):
    """The central slice of each good OCT scan."""

    modality: Literal["oct"] = "oct"
    """Which of the release's images these are."""
    min_quality: float | None = 40
    """Scans are used only if their quality is known, and at least this. Null uses them all."""
    max_set_aside: Share = 0.05
    """The run stops if more than this share of the good scans are unreadable, blank or short."""
    recipe: CentralSlice = CentralSlice()

    @property
    def selection(self) -> Selection:
        """What `usable.sift_images` needs."""
        return Selection(self.modality, min_quality=self.min_quality)


class FundusImages(Document):
    """Each photograph that is not rejected, cropped to its field of view, with its vessels."""

    modality: Literal["fundus"] = "fundus"
    """Which of the release's images these are."""
    max_set_aside: Share = 0.05
    """The run stops if more than this share are unreadable, or were left out of AutoMorph's run."""
    recipe: PhotographRecipe = PhotographRecipe()
    grading: Grading = Grading()

    @property
    def selection(self) -> Selection:
        """What `usable.sift_images` needs."""
        return Selection(self.modality, grading=self.grading)


@dataclass(frozen=True)
class Images:
    """The node whose `scans` lists the usable images, and the cache that holds them."""

    node: Node
    cache: DecodedScans


def add_images(
    plan: Plan, name: Literal["oct", "fundus"], options: OctImages | FundusImages, tables: Node
) -> Images:
    """Prepare one modality's images. `tables` is the node that validates the release."""
    node = plan.add(
        prepare_images,
        at=name,
        listed=tables["scans"],
        files=ImageFiles(with_automorph=isinstance(options, FundusImages)),
        cache=GrowingCache(options.recipe),
        selection=options.selection,
        max_set_aside=options.max_set_aside,
    )
    return Images(node, DecodedScans(options.recipe))
