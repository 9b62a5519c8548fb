"""The step that leaves one modality's usable images in the scan cache."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from oculomics.errors import BadInputError
from oculomics.imaging.fundus.options import Grading
from oculomics.release import automorph
from oculomics.release.manifest import Release, read_release
from oculomics.runtime.artifacts import AggregateOut, In, Out, Record, Table
from oculomics.runtime.claims import write_claim
from oculomics.runtime.digests import digest_value
from oculomics.runtime.step import Size, Source, step
from oculomics.studies.intake.steps.scans import (
    RESTORE,
    GrowingCache,
    check_set_aside,
    check_visits,
    tally,
)

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["participant_id", "modality", "eye", "visit", "date", "digest", "pixels", "source"]
MANY_REJECTED = 0.2


@dataclass(frozen=True)
class Selection:
    """Which images are good enough."""

    modality: str
    min_quality: float | None = None
    """Of the release's own score."""
    grading: Grading | None = None
    """With this, the images are photographs to be cropped, graded and segmented."""


@dataclass
class ImageFiles(Source):
    """The release's images, and what AutoMorph made of them."""

    with_automorph: bool

    def release(self) -> Release:
        """Its description."""
        return read_release(self.run.release_file)

    def fingerprint(self) -> object:
        """Only AutoMorph's files, because the validated table holds each image's digest."""
        release = self.release()
        names = automorph.files(release) if self.with_automorph else []
        contents = self.run.workspace.digests.of_present(list(map(release.root.__truediv__, names)))
        return digest_value([names, contents])


@step(image="imaging", size=Size.LARGE)
def prepare_images(
    listed: In[Table],
    files: ImageFiles,
    cache: GrowingCache,
    scans: Out[Table],
    claim: Out[Record],
    counts: AggregateOut[Table],
    notes: AggregateOut[Record],
    *,
    selection: Selection,
    max_set_aside: float,
) -> None:
    """Decode the images of every visit and both eyes, and keep those of good quality."""
    import pandas as pd

    from oculomics.studies.retina.usable import sift_images

    release, modality = files.release(), selection.modality
    images = sift_images(listed.read(), release, cache.open(), selection, cache.run.workspace)
    is_good, is_sound = images["rejection"].isna(), images["fault"].isna()
    if selection.grading:
        tried, order = images, {"usable": is_sound, "of good quality": is_good & is_sound}
        restore, relax = "Restore the files", "Check the photographs, or relax `grading`."
        if release.automorph:
            restore += ", run AutoMorph on every photograph as it is"
            relax = "Check the photographs, or set `automorph` to null in release.yaml."
    else:
        tried, order = images[is_good], {"of good quality": is_good, "usable": is_good & is_sound}
        restore, relax = RESTORE, "Lower `min_quality`, or set it to null."
    warnings = check_set_aside(tried, modality, max_set_aside, restore) if len(tried) else []
    usable = images[is_good & is_sound]
    if usable.empty:
        raise BadInputError(f"{_rejected(images, modality)} None is left. {relax}")
    if (~is_good).mean() > MANY_REJECTED:
        warnings.append(
            f"{_rejected(images, modality)} Poor images come more often from older people and "
            "diseased eyes, so those who are left may not be typical."
        )
    people = images["participant_id"]
    n = [people.nunique(), *(people[is_left].nunique() for is_left in order.values())]
    scans.write(usable[COLUMNS].reset_index(drop=True))
    # Rejected photographs stay in the cache, so that other limits need no decoding.
    write_claim(claim, cache.storage(), images["digest"][images["pixels"].notna()])
    counts.write(pd.DataFrame({"position": [1, 2, 3], "stage": ["with images", *order], "n": n}))
    notes.write({"warnings": [*warnings, *check_visits(usable)]})


def _rejected(images: "pd.DataFrame", modality: str) -> str:
    reasons = images["rejection"].dropna()
    return f"{len(reasons):,} of {len(images):,} {modality} scans were rejected ({tally(reasons)})."
